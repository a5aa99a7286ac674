"""tpurr record: one sound trace for each process of a command."""

import json
import sys

import numpy as np
from support.commands import run
from support.places import TRACES

RECORD = ("record", "-o", "run.trace", "--on", "sim://v5e-1")


def executions(tpurr, trace):
    """How often a complete trace ran each program."""
    info = tpurr.info(trace)
    assert info["complete"]
    return {program["name"]: program["executions"] for program in info["programs"]}


def test_a_flax_model_trains_and_its_trace_verifies(tpurr, server):
    script = [sys.executable, str(TRACES / "flax_mlp.py")]
    losses = json.loads(tpurr(*RECORD, "--", *script).stdout)
    on_cpu = run(*script, JAX_PLATFORMS="cpu").stdout
    # The TPU multiplies in bf16, and the CPU in f32.
    np.testing.assert_allclose(losses, json.loads(on_cpu), rtol=0.03)
    assert losses[-1] < losses[0] / 10
    assert executions(tpurr, "run.trace") == {"jit_initialize": 1, "jit_train_step": len(losses)}
    tpurr("check", "run.trace")
    tpurr("replay", "run.trace", "--verify")
    tpurr("replay", "run.trace", "--verify", "--on", server)


def test_the_shipped_trace_verifies(tpurr):
    tpurr("replay", str(TRACES / "flax-mlp.trace"), "--verify")


def test_callbacks_replay_without_the_host(tpurr):
    script = """
        import jax, numpy as np
        square = jax.jit(lambda x: jax.pure_callback(np.square, x, x) + 1)
        print(square(square(np.float32(2))))
    """
    assert tpurr(*RECORD, *tpurr.python(script)).stdout == "26.0\n"
    assert tpurr.info("run.trace")["ops"]["host_exchange"] == 6
    tpurr("replay", "run.trace", "--verify")


def test_children_get_traces_and_a_fork_harms_none(tpurr):
    script = """
        import os, subprocess, sys, warnings
        import jax, numpy as np

        def parent(x): return x + 1
        def child(x): return x + 2

        if sys.argv[1:]:
            print(jax.jit(child)(np.int32(0)))
            sys.exit()
        script = os.path.abspath(__file__)
        os.chdir("..")
        x = jax.jit(parent)(np.int32(0))
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            try:
                jax.jit(parent)(x)
            except jax.errors.JaxRuntimeError as error:
                print("before fork()" in str(error), flush=True)
            import ctypes
            ctypes.CDLL(None).exit(0)
        os.wait()
        subprocess.run([sys.executable, script, "child"], check=True)
        print(jax.jit(parent)(x))
    """
    result = tpurr(*RECORD, *tpurr.python(script))
    assert result.stdout == "True\n2\n2\n"
    assert "run.child-1.trace" in result.stderr
    assert executions(tpurr, "run.trace") == {"jit_parent": 2}
    assert executions(tpurr, "run.child-1.trace") == {"jit_child": 1}
    tpurr("check", "run.trace")


def test_each_xdist_worker_gets_a_trace(tpurr):
    (tpurr.folder / "test_one.py").write_text(
        "import jax\ndef test_one():\n    assert int(jax.jit(lambda x: x + 1)(1)) == 2\n"
    )
    tpurr(*RECORD, "--", sys.executable, "-m", "pytest", "-q", "-n", "2", "--dist", "each")
    traces = sorted(path.name for path in tpurr.folder.glob("*.trace"))
    assert traces == ["run.child-1.trace", "run.trace"]
    for trace in traces:
        assert list(executions(tpurr, trace).values()) == [1]


def test_nothing_is_overwritten_without_force(tpurr):
    old = [tpurr.folder / name for name in ("run.child-1.trace", "run.trace")]
    for path in old:
        path.write_text("precious")
        result = tpurr(*RECORD, "--", "echo", "ran", status=2)
        assert result.stdout == "" and f"{path.name} exists" in result.stderr
        assert path.read_text() == "precious"
    assert "no trace was written" in tpurr(*RECORD, "--force", "--", "true").stderr
    assert not any(path.exists() for path in old)


def test_bad_usage_is_refused_before_the_command_runs(tpurr):
    for words, complaint in [
        (("-o", "run.trace", "--payloads", "some"), "--payloads"),
        (("--on", "sim://"), "-o TRACE"),
        (("--on", "sim://", "-o", ".", "--force"), "not a regular file"),
    ]:
        result = tpurr("record", *words, "--", "echo", "ran", status=2)
        assert result.stdout == "" and complaint in result.stderr


def test_the_trace_that_answers_is_not_replaced(tpurr):
    recording = sorted(TRACES.glob("*.trace"))[0].read_bytes()
    trace = tpurr.folder / "run.trace"
    trace.write_bytes(recording)
    words = ("record", "-o", "./run.trace", "--force", "--on", "trace://run.trace", "true")
    assert "is also the back end" in tpurr(*words, status=2).stderr
    assert trace.read_bytes() == recording
