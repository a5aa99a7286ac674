"""What the other processes, the exit status and the traces say when one process goes wrong."""

import pytest
from spans import spanning_launches
from support.tables import meta, query

KILLED = 128 + 9


@pytest.mark.parametrize(
    "fault, status, error",
    [
        ("dies", KILLED, "jit_step needs process 1, which has exited or died"),
        ("exits", 7, "jit_step needs process 1, which has exited or died"),
        ("diverges", 1, "process 1 launched jit_other"),
    ],
)
def test_the_other_process_gets_an_error_that_its_trace_keeps(
    tpurr, tmp_path, fault, status, error
):
    flags = "-o", tmp_path, "--on", "sim://", "--processes", 2
    # With a coordinator, the survivor of a death would wait at its exit until it was stopped.
    script = tpurr.script("faulty.py", fault, *["--no-coordinator"] * (fault == "dies"))
    assert error in tpurr("record", *flags, *script, status=status).stderr
    survivor = tmp_path / "process-0.trace"
    *good, failed = spanning_launches(survivor)
    assert [launch.error for launch in good] == [None, None]
    assert error in failed.error and meta(survivor)["complete"]
    for trace in survivor, tmp_path / "process-1.trace":
        assert query(trace, "PRAGMA integrity_check") == [("ok",)]
        assert meta(trace)["process_count"] == 2


def test_a_process_that_stalls_is_named_after_the_timeout_and_stopped(tpurr):
    script = tpurr.script("faulty.py", "stalls", "--no-coordinator", "--at", 0)
    errors = tpurr("run", "--processes", 2, "--timeout", 0.5, *script, status=1).stderr
    assert "process 1 did not launch jit_step within 0.5 s of process 0" in errors
    assert "process 0 of 2 was the first to fail" in errors
