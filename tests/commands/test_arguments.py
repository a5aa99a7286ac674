"""Command lines as people type them: each works, or gets a message that names the cause."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

TRACES = Path(__file__).resolve().parents[2] / "traces"


@pytest.fixture(autouse=True)
def trace(tpurr):
    shutil.copy(TRACES / "legacy-mlp.trace", tpurr.folder / "a.trace")


@pytest.mark.parametrize(
    "line, cause",
    [
        ("compare a.trace a.trace --html --json", "--html needs its FILE before --json"),
        ("record -o --on=sim:// -- true", "--output needs its TRACE before --on=sim://"),
        ("record -o -- true", "--output needs its TRACE before --"),
        ("doctor --plugin a.so --plugin --json", "--plugin needs its PATH before --json"),
        ("replay a.trace --read-ahead 256M", "--read-ahead 256M: invalid numeric"),
        ("replay a.trace --verify --rtol=1%", "replay: --rtol=1%: invalid numeric"),
        ("replay a.trace --repeat 99999999999", "--repeat 99999999999: number too large"),
        ("replay a.trace --pace fast", 'not "fast"'),
        ("export a.trace out.json", 'unexpected argument "out.json"; expected TRACE -o FILE'),
        ("bench a.trace b.trace", 'unexpected argument "b.trace"'),
        ("doctor jax", 'unexpected argument "jax"; see'),
        ("compare a.trace", "expected BASE NEW"),
        ("compare a.trace a.trace --threshold '5 0'", 'not "5 0"'),
        ("replay a.trace --on v5e-8", 'tpurr: "v5e-8" is not a URI'),
        ("run --", "expected -- COMMAND"),
    ],
)
def test_a_slip_is_named_and_writes_nothing(tpurr, line, cause):
    assert cause in tpurr(*shlex.split(line), status=2).stderr
    assert os.listdir(tpurr.folder) == ["a.trace"]


def test_a_value_may_start_with_dashes(tpurr):
    tpurr("export", "a.trace", "-o", "--forced")
    assert (tpurr.folder / "--forced").exists()


def test_a_choice_may_be_in_upper_case(tpurr):
    report = tpurr("compare", "a.trace", "a.trace", "--by", "COST", "--json").stdout
    assert json.loads(report)["by"] == "cost"
    tpurr("replay", "a.trace", "--pace=Full")


@pytest.mark.parametrize("threshold", ["10", "10%", " 10 %", "10\r"])
def test_a_threshold_is_a_percentage_however_it_is_spaced(tpurr, threshold):
    words = "compare", "a.trace", "a.trace", "--by=cost", "--json", "--threshold", threshold
    assert json.loads(tpurr(*words).stdout)["threshold_percent"] == 10


def test_every_verb_takes_a_trace_of_any_name_as_a_back_end(tpurr):
    name = "é #?&%41.trace"
    shutil.copy(tpurr.folder / "a.trace", tpurr.folder / name)
    uri = f"trace://{name}"
    assert "12 of 12" in tpurr("replay", "a.trace", "--on", uri, "--verify").stdout
    tpurr("bench", "a.trace", "--base", uri, "--new", uri, "--time-limit=1e-6", status=3)
    words = "--op", "17592186044451", "--files", "step", "--on", uri + "?miss=sim"
    assert "computed on" in tpurr("extract", "a.trace", *words).stderr


def test_a_tilde_after_an_equals_sign_is_the_home_folder_in_paths_alone(tpurr):
    home = tpurr.folder / "my home"
    home.mkdir()
    tpurr("replay", "a.trace", "--output=~/b.trace", HOME=str(home))
    tpurr("compare", "a.trace", "a.trace", "--by=cost", "--html=~/c.html", HOME=str(home))
    assert sorted(os.listdir(home)) == ["b.trace", "c.html"]
    assert tpurr("run", "--job=~/x", "printenv", "TPURR_JOB").stdout == "~/x\n"


@pytest.mark.parametrize(
    "word, status, advice",
    [
        ("train.py", 127, "needs its interpreter first"),
        ("./train.py", 126, "needs its interpreter first"),
        ("./windows.sh", 127, "carriage return"),
        ("python train.py", 127, "separate words"),
        ("STEPS=3", 127, "`env`"),
    ],
)
def test_a_command_that_cannot_start_gets_advice(tpurr, word, status, advice):
    (tpurr.folder / "train.py").touch()
    (tpurr.folder / "windows.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    (tpurr.folder / "windows.sh").chmod(0o700)
    assert advice in tpurr("run", "--", word, status=status).stderr


def test_a_timeline_can_go_to_the_standard_output(tpurr):
    tpurr("export", "a.trace", "-o", "file.json")
    timeline = (tpurr.folder / "file.json").read_text()
    assert tpurr("export", "a.trace", "-o", "-").stdout == timeline
    redirected = f"{shlex.quote(tpurr.path)} export a.trace -o /dev/stdout >out.json"
    tpurr("run", "sh", "-c", redirected)
    assert (tpurr.folder / "out.json").read_text() == timeline


def test_forcing_an_extraction_leaves_none_of_the_last_one(tpurr):
    folder = tpurr.folder / "step"
    tpurr("extract", TRACES / "flax-mlp.trace", "--op", "17592186044457", "--files", "step/")
    (folder / "input-1-mine.npy").touch()
    tpurr("extract", "a.trace", "--op", "17592186044451", "--files", "step/", "--force")
    manifest = json.loads((folder / "manifest.json").read_text())
    listed = {array["file"] for array in manifest["inputs"] + manifest["outputs"]}
    others = {manifest["program"], "manifest.json", "input-1-mine.npy"}
    assert set(os.listdir(folder)) == listed | others
