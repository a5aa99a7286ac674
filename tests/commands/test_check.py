"""tpurr check: damage is named, and what is sound can be copied."""

import shutil
from pathlib import Path

import pytest
from support.places import TRACES
from support.tables import column, edit

SHIPPED = TRACES / "flax-mlp.trace"
LAST_LAUNCH = "(SELECT max(seq) FROM entries WHERE kind = 'launch')"


@pytest.fixture
def trace(tmp_path):
    return Path(shutil.copy(SHIPPED, tmp_path / "given.trace"))


def test_an_edited_trace_is_copied_up_to_the_edit(tpurr, trace):
    (seq,) = column(trace, f"SELECT {LAST_LAUNCH}")
    (before,) = column(trace, f"SELECT count(*) FROM entries WHERE seq < {seq}")
    edit(trace, f"UPDATE entries SET core = 7 WHERE seq = {seq}")
    (report,) = tpurr.json("check", trace.name, "-o", "sound.trace", status=1)["traces"]
    assert report["faults"] == [f"damaged: row {seq} of entries fails its checksum"]
    assert report["salvaged"] == {"path": "sound.trace", "entries": before, "lost_payloads": 0}
    assert f"sound, incomplete, {before} entries" in tpurr("check", "sound.trace").stdout
    tpurr("replay", "sound.trace", "--verify")


def test_a_truncated_trace_gives_a_sound_copy(tpurr, trace):
    trace.write_bytes(trace.read_bytes()[:-20000])
    assert "damaged" in tpurr("check", trace.name, "-o", "sound.trace", status=1).stdout
    tpurr("check", "sound.trace")


def test_the_copy_replaces_a_file_only_on_request_and_never_its_source(tpurr, trace):
    (trace.parent / "taken").write_text("precious")
    assert "--force" in tpurr("check", trace.name, "-o", "taken", status=2).stderr
    assert (trace.parent / "taken").read_text() == "precious"
    tpurr("check", trace.name, "-o", "taken", "--force")
    assert tpurr.info("taken")["ops"] == tpurr.info(trace.name)["ops"]
    (trace.parent / "link").symlink_to(trace)
    assert (
        "the trace itself" in tpurr("check", trace.name, "-o", "link", "--force", status=2).stderr
    )
    assert trace.read_bytes() == SHIPPED.read_bytes()


@pytest.mark.parametrize("name", [":memory:", "file:a?mode=rw", "a b'\"#%41.\u00e9", "n" * 255])
def test_a_trace_opens_under_any_name(tpurr, trace, name):
    trace.rename(trace.parent / name)
    tpurr("check", name)
    assert tpurr.info(name)["complete"]


@pytest.mark.parametrize("verb", [["info"], ["info", "--messages"], ["replay"]])
def test_other_verbs_name_a_missing_row(tpurr, trace, verb):
    edit(trace, f"DELETE FROM entries WHERE seq = {LAST_LAUNCH}")
    result = tpurr(*verb, trace.name, status=1)
    assert "damaged: entries has" in result.stdout + result.stderr
