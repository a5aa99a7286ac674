"""`tpurr compare` and `tpurr bench` on recordings of a real job."""

import os
import select
import shlex
import shutil
import signal
import sys

import pytest
from support.commands import Tpurr
from support.places import ROOT, TRACES
from support.tables import edit_meta

SIMULATOR = "sim://v5e-1"
TRACE = str(TRACES / "flax-mlp.trace")
JOBS = {"base": [], "again": [], "logged": ["--log-loss"], "ragged": ["--ragged"]}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    tpurr = Tpurr(tmp_path_factory.mktemp("recorded"))
    job = [sys.executable, ROOT / "bench" / "gating_job.py", "--steps=8"]
    for name, switches in JOBS.items():
        tpurr("record", "-o", name, "--on", SIMULATOR, "--", *job, *switches)
    return tpurr


def report(tpurr, status, *words, **variables):
    return tpurr.json(*words, status=status, **variables)


def with_verdict(costs, verdict):
    return {key for key, cost in costs.items() if cost["verdict"] == verdict}


def test_the_same_job_costs_the_same(recorded):
    costs = report(recorded, 0, "compare", "base", "again", "--by", "cost")["costs"]
    assert all(cost["base"] == cost["new"] for cost in costs.values())
    assert (costs["compiles"]["new"], costs["launches"]["new"]) == (2, 16)
    assert costs["uploaded_bytes"]["new"] == 4 * (2 * 128 * 128 + 3 * 128 * 512)
    # Five products in a training step and two larger ones in the embedding, and a little else.
    products = 8 * 2 * 512 * 128 * (5 * 128 + 2 * 512)
    assert products < costs["flops"]["new"] < 1.1 * products


def test_a_download_in_each_step_fails_by_cost(recorded):
    costs = report(recorded, 1, "compare", "base", "logged", "--by", "cost")["costs"]
    assert with_verdict(costs, "regressed") == {"host_round_trips", "downloaded_bytes"}
    assert (costs["host_round_trips"]["base"], costs["host_round_trips"]["new"]) == (1, 8)
    assert "improved" in recorded("compare", "logged", "base", "--by", "cost").stdout
    recorded("compare", "base", "logged", "--by", "cost", "--threshold", "700%")


def test_a_recompile_fails_by_cost_and_names_the_shape(recorded):
    result = report(recorded, 1, "compare", "base", "ragged", "--by", "cost")
    assert "compiles" in with_verdict(result["costs"], "regressed")
    assert [(change["name"], change["detail"]) for change in result["changes"]] == [
        ("jit_embed", "parameter 0 was f32[512,128] and is f32[500,128]"),
        ("jit_train", "parameter 2 was f32[512,128] and is f32[500,128]"),
    ]


def test_compare_exits_by_its_verdict(tpurr):
    tpurr("replay", TRACE, "--on", SIMULATOR, "-o", "fast")
    tpurr("replay", TRACE, "--on", "sim://v5e-4?slowdown=20", "-o", "slow")
    assert report(tpurr, 0, "compare", "fast", "fast")["verdict"] == "unchanged"
    result = report(tpurr, 1, "compare", "fast", "slow")
    worst = result["programs"][0]
    assert (worst["name"], worst["verdict"]) == ("jit_train_step", "regressed")
    assert 5 < worst["interval_percent"][0] < worst["change_percent"]
    assert any("number of cores" in warning for warning in result["warnings"])
    assert any("replay" in line for line in report(tpurr, 1, "compare", TRACE, "slow")["warnings"])

    other = str(TRACES / "legacy-mlp.trace")
    assert "no program in common" in report(tpurr, 3, "compare", "fast", other)["reason"]
    tpurr("replay", TRACE, "--on", SIMULATOR, "--range", "jit_train_step:1..3", "-o", "short")
    assert "too few samples" in report(tpurr, 3, "compare", "short", "short")["reason"]
    shutil.copy(tpurr.folder / "fast", tpurr.folder / "cut")
    edit_meta(tpurr.folder / "cut", "complete", 0)
    assert "incomplete" in report(tpurr, 3, "compare", "fast", "cut")["reason"]


def test_a_folder_is_several_runs(tpurr):
    (tpurr.folder / "runs").mkdir()
    for run in range(3):
        tpurr("replay", TRACE, "--on", SIMULATOR, "--repeat", "2", "-o", f"runs/{run}.trace")
    result = report(tpurr, 0, "compare", "runs", "runs")
    assert result["base"]["runs"] == 6 and not result["warnings"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["compare", TRACE, TRACE, "--by", "luck"], "time or cost"),
        (["compare", TRACE, TRACE, "--threshold", "nan"], "percentage"),
        (["compare", "absent", TRACE], "absent"),
        (["bench"], "either"),
        (["bench", TRACE, "--base", SIMULATOR], "either"),
        (["bench", TRACE, "--base-command", "true", "--new-command", "true"], "either"),
        (["bench", TRACE, "--base", SIMULATOR, "--new", SIMULATOR, "--time-limit=0"], "above 0"),
        (["bench", "absent", "--base", SIMULATOR, "--new", SIMULATOR], "absent"),
        (["bench", TRACE, "--base", SIMULATOR, "--new", "sim://?slowdown=x"], "new side"),
        (
            ["bench", "--base-command=echo oops; exit 7", "--new-command=true", "--on=sim://"],
            "oops",
        ),
        (["bench", "--base-command=true", "--new-command=true", "--on=sim://"], "never opened"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tpurr, words, cause):
    assert cause in tpurr(*words, status=2, TMPDIR=str(tpurr.folder)).stderr
    assert not os.listdir(tpurr.folder)


def test_bench_catches_a_slow_back_end_and_prints_its_flags(tpurr):
    words = ["bench", TRACE, "--base", SIMULATOR, "--new", SIMULATOR + "?slowdown=4"]
    result = report(tpurr, 1, *words, "--warm-up=0", "--time-limit=100", TMPDIR=str(tpurr.folder))
    assert result["programs"][0]["name"] == "jit_train_step"
    assert result["base"]["runs"] == result["new"]["runs"] >= 6
    assert (result["base"]["flags"], result["new"]["flags"]) == ("none", "slowdown='4'")
    assert not os.listdir(tpurr.folder)


def test_bench_records_commands_in_a_balanced_order(tpurr):
    client = shlex.join([tpurr.path, "replay", TRACE, "--on"]) + ' "pjrt://$TPU_LIBRARY_PATH"'
    commands = [f"--{side}-command=printf {side[0]} >>order; {client}" for side in ("base", "new")]
    result = report(tpurr, 0, "bench", *commands, "--on", SIMULATOR, "--threshold=1e9")
    assert result["verdict"] == "unchanged" and result["new"]["runs"] == 6
    assert (tpurr.folder / "order").read_text() == "bnnbnbbnnbbn"


def test_bench_gives_up_at_its_time_limit(tpurr):
    words = ["--base-command=sleep 100", "--new-command=true", "--on", SIMULATOR]
    assert "time limit" in report(tpurr, 3, "bench", *words, "--time-limit=0.2")["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_bench_leaves_nothing_behind(tpurr, number):
    scratch = tpurr.folder / "scratch"
    scratch.mkdir()
    os.mkfifo(tpurr.folder / "alive")
    words = ["--base-command=sleep 100 >alive & wait", "--new-command=true", "--on", SIMULATOR]
    with (
        tpurr.running(
            "bench",
            *words,
            TMPDIR=scratch,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as process,
        open(tpurr.folder / "alive") as alive,
    ):
        assert os.listdir(scratch)
        process.send_signal(number)
        assert process.wait(timeout=30) == -number
        # The pipe ends when the command's own child does, which would sleep for longer than this.
        assert select.select([alive], [], [], 60)[0] and alive.read() == ""
    assert not os.listdir(scratch)
