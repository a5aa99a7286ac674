"""The reports on a training job in which process 1 is slow and process 2 skips a launch."""

import json

import pytest
from support.tables import edit_meta

STEPS, DELAY = 8, 0.25
HOUR_NS = 3600 * 10**9


@pytest.fixture(scope="module")
def faulty(tpurr, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    faults = "--steps", STEPS, "--delay", 1, "--seconds", DELAY, "--skip", 2, "--at", STEPS - 2
    script = tpurr.script("training.py", *faults)
    tpurr("record", "-o", folder, "--on", "sim://", "--processes", 4, *script, status=1)
    edit_meta(folder / "process-3.trace", "start_wall_ns", f"value - {HOUR_NS}")
    return folder


@pytest.fixture(scope="module")
def diagnosis(tpurr, faulty):
    return tpurr.info(faulty)["job"]


def test_the_delay_is_pinned_on_its_process(diagnosis):
    assert diagnosis["straggler"] == 1
    assert diagnosis["processes"][1]["delay_ns"] > (STEPS - 2) * DELAY * 1e9 / 2
    assert diagnosis["processes"][3]["clock_offset_ns"] == pytest.approx(-HOUR_NS, abs=1e8)


def test_the_skipped_launch_is_named(diagnosis):
    # The seed's broadcast comes first, and each step has two launches.
    assert diagnosis["divergence"]["launch"] == 1 + 2 * (STEPS - 1)
    sides = [(side["processes"], side["program"]) for side in diagnosis["divergence"]["sides"]]
    assert sides == [([0, 1, 3], "jit_evaluate"), ([2], "jit_step")]


def test_the_job_replays_up_to_that_launch(tpurr, faulty, diagnosis):
    report = tpurr.json("replay", faulty, "--verify")
    assert report["verified"] and report["job"]["stops_early"]
    assert report["runs"][0]["measured_runs"] == 4 * (diagnosis["divergence"]["launch"] - 1)


def test_the_timeline_lines_the_processes_up(tpurr, faulty, tmp_path):
    result = tpurr("export", faulty, "-o", tmp_path / "timeline.json")
    assert "process 1 is the straggler" in result.stderr
    ends = {}
    for event in json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]:
        if event.get("cat") == "launch" and event["name"] == "jit_step":
            ends.setdefault(event["pid"], event["ts"] + event["dur"])
    assert len(ends) == 4 and max(ends.values()) - min(ends.values()) < DELAY * 1e6


def test_a_comparison_warns_of_both(tpurr, job, faulty):
    report = tpurr.json("compare", job[0] / "my job", faulty, status=3)
    warnings = [line for line in report["warnings"] if "in the new job" in line]
    assert (
        "process 1 is the straggler" in warnings[0] and "process 2 launched jit_step" in warnings[1]
    )
