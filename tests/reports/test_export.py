"""tpurr export, against the rules of the trace-event format and against the trace's own rows."""

import collections
import json
import shutil
import sqlite3
from decimal import Decimal

import pytest
from job import NAME_IN_JSON, STEPS
from support.places import TRACES
from support.tables import edit, edit_meta

# What each phase needs beside ph, name, pid and tid.
MEMBERS = {
    "M": {"args"},
    "X": {"ts", "dur"},
    "i": {"ts", "s"},
    "s": {"ts", "id", "cat"},
    "f": {"ts", "id", "cat", "bp"},
}


class Timeline:
    """Reads a timeline as Perfetto does, and fails where Perfetto would drop an event."""

    def __init__(self, path):
        events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
        for event in events:
            assert {"name", "pid", "tid"} | MEMBERS[event["ph"]] <= event.keys()
            assert event.get("ts", 0) >= 0 and event.get("dur", 0) >= 0
        self.processes = self.names(events, "process_name", "pid")
        self.tracks = self.names(events, "thread_name", "tid")
        self.slices = [event for event in events if event["ph"] == "X"]
        self.by_track = collections.defaultdict(list)
        for each in sorted(self.slices, key=lambda each: each["ts"]):
            assert each["pid"] in self.processes and each["tid"] in self.tracks
            if each["dur"]:
                earlier = self.by_track[each["tid"]]
                assert not earlier or earlier[-1]["ts"] + earlier[-1]["dur"] <= each["ts"]
                earlier.append(each)
        flows = collections.defaultdict(list)
        for event in sorted((e for e in events if e["ph"] in "sf"), key=lambda e: e["ts"]):
            flows[event["cat"], event["name"], event["id"]].append(event)
        assert all([end["ph"] for end in ends] == ["s", "f"] for ends in flows.values())
        self.arrows = [tuple(map(self.around, ends)) for ends in flows.values()]

    @staticmethod
    def names(events, kind, key):
        named = [(e[key], e["args"]["name"]) for e in events if (e["ph"], e["name"]) == ("M", kind)]
        assert len(dict(named)) == len(named)
        return dict(named)

    def around(self, end):
        slices = self.by_track[end["tid"]]
        (enclosing,) = (each for each in slices if 0 <= end["ts"] - each["ts"] < each["dur"])
        return enclosing


@pytest.fixture
def export(tpurr, tmp_path):
    def run(trace):
        tpurr("export", trace, "-o", tmp_path / "timeline.json")
        return Timeline(tmp_path / "timeline.json")

    return run


@pytest.mark.parametrize("name", ["flax-mlp", "legacy-pmap"])
def test_each_run_and_transfer_ends_where_the_trace_says(export, name):
    path = TRACES / f"{name}.trace"
    timeline = export(path)
    rows = sqlite3.connect(f"file:{path}?immutable=1", uri=True).execute(
        "SELECT id, kind, done_ns FROM entries WHERE kind GLOB 'transfer*'"
        " OR kind IN ('compile', 'load', 'execute', 'launch')"
    )
    ends = [(int(s["args"]["id"]), s["cat"], 1000 * (s["ts"] + s["dur"])) for s in timeline.slices]
    assert sorted(ends) == sorted(rows)
    arrows = {(source["cat"], target["cat"]) for source, target in timeline.arrows}
    run = "launch" if name == "flax-mlp" else "execute"
    assert {("transfer_to", run), (run, run), (run, "transfer_from")} <= arrows


def test_arrows_follow_a_chain_of_steps(export, job):
    timeline = export(job)
    steps = [s for s in timeline.slices if (s["name"], s["cat"]) == (NAME_IN_JSON, "launch")]
    assert len(steps) == STEPS
    assert all(pair in timeline.arrows for pair in zip(steps, steps[1:]))


def test_a_run_on_every_core_has_a_slice_and_arrows_on_each(export, job):
    timeline = export(job)
    tracks = {
        (timeline.tracks[source["tid"]], timeline.tracks[target["tid"]])
        for source, target in timeline.arrows
    }
    for core in range(4):
        assert (f"core {core} upload", f"core {core} compute") in tracks
        assert (f"core {core} compute", f"core {core} download") in tracks


def test_a_folder_has_a_process_for_each_trace_on_one_clock(tpurr, export, job, tmp_path):
    (tmp_path / "traces").mkdir()
    for name, shift in ("a", 7_000_000), ("b", 0):
        trace = shutil.copy(tpurr.folder / job, tmp_path / "traces" / name)
        edit_meta(trace, "start_wall_ns", f"value + {shift}")
    timeline = export(tmp_path / "traces")
    starts = {
        name: min(each["ts"] for each in timeline.slices if each["pid"] == pid)
        for pid, name in timeline.processes.items()
    }
    assert starts["a"] - starts["b"] == 7000


def test_no_file_is_harmed(tpurr, job, tmp_path):
    output = tmp_path / "out.json"
    output.write_text("mine")
    assert "--force" in tpurr("export", job, "-o", output, status=2).stderr
    assert "absent" in tpurr("export", "absent", "-o", output, "--force", status=2).stderr
    assert output.read_text() == "mine"
    assert "it is a trace" in tpurr("export", job, "-o", job, "--force", status=2).stderr
    assert "-o FILE" in tpurr("export", job, status=2).stderr
    assert "No space" in tpurr("export", job, "-o", "/dev/full", status=2).stderr
    damaged = shutil.copy(tpurr.folder / job, tmp_path / "damaged")
    edit(damaged, "UPDATE entries SET bytes = 1 WHERE kind = 'transfer_from'")
    tpurr("export", damaged, "-o", output, "--force", status=1)
    assert not output.exists()
