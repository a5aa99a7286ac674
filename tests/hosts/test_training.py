"""A job of four processes computes what one process does, and leaves four traces that agree."""

import json

import pytest
from spans import spanning_launches
from support.tables import meta


@pytest.fixture(scope="module")
def traces(job):
    return sorted((job[0] / "my job").iterdir())


def test_it_matches_one_process_that_never_stops_for_a_checkpoint(tpurr, job):
    folder, printed = job
    alone = json.loads(tpurr("run", *tpurr.script("training.py")).stdout)
    assert alone["processes"] == 1 and alone["losses"][-1] < alone["losses"][0]
    assert printed == {**alone, "processes": 4}
    assert len(list((folder / "checkpoint" / "weights").glob("ocdbt.process_*"))) == 4


def test_each_process_has_a_whole_trace_that_names_its_place(tpurr, traces):
    assert [trace.name for trace in traces] == [f"process-{i}.trace" for i in range(4)]
    notes = [meta(trace) for trace in traces]
    assert len({own["job"] for own in notes}) == 1
    for index, own in enumerate(notes):
        assert (own["process_index"], own["process_count"]) == (index, 4)
        assert json.loads(own["devices"]) == [2 * index, 2 * index + 1]
        assert own["complete"] and own["back_end"] == "sim://"
        tpurr("check", traces[index])


def test_a_launch_looks_the_same_in_every_trace(tpurr, traces):
    first, *others = (spanning_launches(trace) for trace in traces)
    assert others == [first] * 3
    assert [launch.sequence for launch in first] == list(range(1, len(first) + 1))
    assert len(first) > 16
    assert first[2][1:] == ([0, 0, 1, 1, 2, 2, 3, 3], [0, 1] * 4, None)


def test_an_earlier_job_is_not_overwritten(tpurr, traces):
    words = "record", "-o", traces[0].parent, "--on", "sim://", "--processes", 2, "--", "true"
    assert "process-0.trace exists" in tpurr(*words, status=2).stderr
    assert all(trace.exists() for trace in traces)
