"""--processes around commands that need no JAX: places, statuses, signals and refusals."""

import os
import signal

import pytest
from support.commands import finish


def shell(text):
    return "--", "sh", "-c", text


def assert_gone(process):
    with pytest.raises(ProcessLookupError):
        os.kill(int(process), 0)


def test_each_copy_has_its_index_and_all_have_one_loopback_coordinator(tpurr):
    text = "echo $TPURR_PROCESS_INDEX $TPURR_PROCESS_COUNT $JAX_COORDINATOR_BIND_ADDRESS"
    lines = sorted(tpurr("run", "--processes", 4, *shell(text)).stdout.splitlines())
    address = lines[0].split()[2]
    assert lines == [f"{i} 4 {address}" for i in range(4)] and address.startswith("127.0.0.1:")


def test_a_failure_ends_the_job_with_its_status_and_leaves_nothing_behind(tpurr):
    text = "sleep 1000 & echo $!; [ $TPURR_PROCESS_INDEX = 1 ] && exit 5; wait"
    result = tpurr("run", "--processes", 2, "--timeout", 0.1, *shell(text), status=5)
    assert "process 1 of 2 was the first to fail, with status 5" in result.stderr
    assert result.stdout
    for process in result.stdout.split():
        assert_gone(process)


@pytest.mark.parametrize("trap, status", [("echo got; exit 0", 0), ("echo got", 128 + 15)])
def test_a_signal_reaches_every_copy_and_those_that_carry_on_are_stopped(tpurr, trap, status):
    text = f"trap '{trap}' TERM; echo $$; while true; do sleep 1000 & wait; done"
    job = tpurr.start("run", "--processes", 2, "--timeout", 0.1 if status else 100, *shell(text))
    copies = [job.stdout.readline() for _ in range(2)]
    job.send_signal(signal.SIGTERM)
    assert finish(job, status).stdout.count("got") >= 2
    for process in copies:
        assert_gone(process)


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--processes 3", "3 processes cannot share a slice of 8 chips"),
        ("--processes 8 --on sim://v2-8", "8 processes cannot share a slice of 4 chips"),
        ("--processes 0", "--processes must be a whole number from 1"),
        ("--processes 2 --process-index 2", "--process-index must be a whole number from 0 to 1"),
        ("--process-index 0", "--process-index needs --processes"),
        ("--processes 2 --timeout soon", "--timeout must be from"),
    ],
)
def test_bad_flags_are_refused_before_the_command_runs(tpurr, flags, cause):
    result = tpurr("run", *flags.split(), *shell("echo ran"), status=2)
    assert cause in result.stderr and not result.stdout


def test_a_job_needs_a_folder(tpurr, tmp_path):
    (tmp_path / "file").touch()
    result = tpurr("record", "-o", tmp_path / "file", "--processes", 2, "--", "true", status=2)
    assert "need a folder" in result.stderr
