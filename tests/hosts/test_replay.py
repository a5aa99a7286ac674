"""Replays the training job's traces: in one process, and with a rank for each under mpirun."""

import json
import os
import shutil
import signal

import pytest
from support.commands import finish, run, start
from support.places import OWN_PLUGIN, REAL_PLUGIN, TPURR
from support.tables import count

PLUGIN = f"pjrt://{OWN_PLUGIN}"

# Open MPI's launcher listens on every address whatever it is told, so it gets a network of its own
# that has only loopback. The ranks use shared memory.
MPIRUN = [
    *("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"),
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--quiet"),
    *("--mca", "plm", "isolated", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"),
    *("--mca", "odls_base_sigkill_timeout", "0"),
]


def mpirun(*words, ranks=4, status=0):
    return run(*MPIRUN, "-n", ranks, TPURR, *words, status=status)


@pytest.fixture
def folder(job):
    return job[0] / "my job"


@pytest.fixture
def downloads(folder):
    return [count(trace, "transfer_from") for trace in sorted(folder.iterdir())]


def assert_verified(output, downloads, passes=1):
    report = json.loads(output)
    assert report["verified"] and report["compared"] == passes * sum(downloads) > 0
    assert report["job"] == {"processes": 4, "stops_early": False, "divergence": None}
    assert [own["compared"] for own in report["runs"][-1]["processes"]] == downloads
    assert not report["dropped_flags"]


@pytest.mark.parametrize("uri", ["sim://", "sim://v5e-16"])
def test_one_process_replays_the_whole_job(tpurr, folder, downloads, uri):
    result = tpurr("replay", folder, "--on", uri, "--verify", "--bit-for-bit", "--json")
    assert_verified(result.stdout, downloads)


def test_ranks_verify_through_a_plugin_and_record_a_job(tpurr, folder, downloads, tmp_path):
    flags = "--verify", "--bit-for-bit", "--json"
    result = mpirun("replay", folder, "--on", PLUGIN, *flags, "--repeat", 2, "-o", tmp_path / "out")
    assert_verified(result.stdout, downloads, passes=2)
    again = tpurr("replay", tmp_path / "out", *flags)
    assert_verified(again.stdout, [2 * each for each in downloads])
    compared = tpurr("compare", tmp_path, tmp_path / "out", "--by", "cost", "--json")
    assert json.loads(compared.stdout)["base"]["runs"] == 2


def test_a_wrong_result_is_one_finding_for_all_ranks(folder):
    flags = "--on", "sim://?numerics=exact", "--verify", "--bit-for-bit"
    output = mpirun("replay", folder, *flags, status=1).stdout
    assert output.count("replayed") == 1 and "(transfer_from) of process" in output


def test_bench_gives_one_verdict_from_every_ranks_runs(folder):
    flags = "--base", "sim://", "--new", PLUGIN, "--threshold", 1e9, "--time-limit", 200, "--json"
    report = json.loads(mpirun("bench", folder, *flags, "--range", "jit_step:2..3").stdout)
    step = next(row for row in report["programs"] if row["name"] == "jit_step")
    assert step["base"]["samples"] == step["new"]["samples"] == 4 * 2 * report["base"]["runs"]


def test_what_does_not_fit_is_refused_once(tpurr, folder, tmp_path):
    errors = mpirun("replay", folder, ranks=3, status=2).stderr
    assert errors.count("the job has 4 processes, but 3 ranks were started") == 1
    assert "its peers" in tpurr("replay", folder / "process-1.trace", status=2).stderr
    assert "slice of 8 cores" in tpurr("replay", folder, "--on", "sim://v5e-4", status=2).stderr
    assert "also the output" in tpurr("replay", folder, "-o", folder, "--force", status=2).stderr
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=lambda *_: ["process-2.trace"])
    for words in ["replay"], ["info"], ["compare", folder], ["export", "-o", tmp_path / "out"]:
        assert "process 2 is missing" in tpurr(*words, copy, status=2).stderr


def test_the_real_plugin_is_refused_since_it_cannot_span_processes(folder):
    errors = mpirun("replay", folder, "--on", f"pjrt://{REAL_PLUGIN}", status=2).stderr
    assert "makes this rank process 0 of 1" in errors


def test_one_ranks_failure_reaches_those_that_wait_in_the_plugin(folder):
    replay = TPURR, "replay", folder, "--timeout", 1000, "--on"
    ranks = start(*MPIRUN, "-n", 1, *replay, "pjrt:///missing.so", ":", "-n", 3, *replay, PLUGIN)
    errors = finish(ranks, status=2).stderr
    assert errors.count("tpurr:") == 1 and "process-0.trace" in errors and "missing.so" in errors


def test_a_killed_rank_ends_the_replay_and_leaves_sound_traces(tpurr, folder, tmp_path):
    note_id = "sh", "-c", 'echo $$ > "$0/rank-$OMPI_COMM_WORLD_RANK" && exec "$@"', tmp_path
    flags = "--repeat", 10**6, "-o", tmp_path / "out"
    ranks = start(*MPIRUN, "-n", 4, *note_id, TPURR, "replay", folder, *flags)
    assert "replayed" in ranks.stdout.readline()
    os.kill(int((tmp_path / "rank-2").read_text()), signal.SIGKILL)
    finish(ranks, status=128 + signal.SIGKILL)
    tpurr("check", tmp_path / "out")
    tpurr("replay", tmp_path / "out")


def test_only_a_launcher_brings_in_mpi(folder, tmp_path):
    for path in TPURR, OWN_PLUGIN:
        assert "libmpi" not in run("ldd", path).stdout
    bare = shutil.copy(TPURR, tmp_path)
    result = run(bare, "replay", folder, status=2, OMPI_COMM_WORLD_SIZE=4)
    assert "built without MPI" in result.stderr
