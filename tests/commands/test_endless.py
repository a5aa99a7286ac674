"""An endless while loop ends with Ctrl-C, a timeout or its client, wherever it runs."""

import signal
import sqlite3
import time

import pytest
from support.commands import Tpurr
from support.tables import column

PATIENCE = 120  # Seconds. Only a failing test waits this long.
CANCELLED, DEADLINE_EXCEEDED = 1, 4

PROGRAM = """
        import os, signal, sys, threading, time
        import jax, numpy as np, pytest
        from jax import lax, numpy as jnp

        loop = jax.jit(lambda x: lax.while_loop(lambda x: x >= 0, jnp.abs, x))
        assert loop(jnp.float32(-2)) == -2
        one = jnp.float32(1)

        def press_ctrl_c_once_looping():
            def press(start):
                while time.process_time() < start + 0.2:
                    time.sleep(0.01)
                os.kill(os.getppid(), signal.SIGINT)

            threading.Thread(target=press, args=[time.process_time()]).start()
"""


def statuses(trace):
    return column(trace, "SELECT status FROM entries WHERE kind = 'launch' ORDER BY seq")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def loops(trace):
    """Whether a recording in progress has a launch that is yet to be answered."""
    try:
        return None in statuses(trace)
    except sqlite3.Error:
        return False


def test_ctrl_c_interrupts_a_wait_and_a_full_queue_and_then_ends_the_program(tpurr):
    script = """
        press_ctrl_c_once_looping()
        with pytest.raises(KeyboardInterrupt):
            loop(one).block_until_ready()
        press_ctrl_c_once_looping()
        while True:
            loop(one)
    """
    words = "record", "-o", "t.trace", "--on", "sim://v5e-1", *tpurr.python(PROGRAM + script)
    assert "KeyboardInterrupt" in tpurr(*words, status=128 + signal.SIGINT).stderr
    assert statuses(tpurr.folder / "t.trace")[-1] in (CANCELLED, None)
    tpurr("check", "t.trace")
    tpurr("replay", "t.trace")


def test_ctrl_c_cancels_a_loop_on_pythons_own_thread(tpurr):
    script = """
        press_ctrl_c_once_looping()
        with pytest.raises(KeyboardInterrupt):
            loop(one).block_until_ready()
        assert loop(-one) == -1
    """
    tpurr("run", "--on", "sim://v5e-1?executor=sync", *tpurr.python(PROGRAM + script))


@pytest.fixture(scope="module")
def endless_trace(tmp_path_factory):
    """A job in which a timeout ends a loop and then one vast op, and which goes on after each."""
    script = """
        vast = jax.jit(lambda x: jnp.sin(x + lax.iota(np.float32, 1 << 30)[:, None]
                                           * lax.iota(np.float32, 1 << 16)).sum())
        for function in loop, vast:
            with pytest.raises(jax.errors.JaxRuntimeError, match="DEADLINE_EXCEEDED.*timeout=1 "):
                function(one).block_until_ready()
            assert one + one == 2
    """
    tpurr = Tpurr(tmp_path_factory.mktemp("endless"))
    uri = "sim://v5e-1?timeout=1&threads=1"
    tpurr("record", "-o", "t.trace", "--on", uri, *tpurr.python(PROGRAM + script))
    return tpurr.folder / "t.trace"


def test_a_timeout_is_recorded_and_comes_again_in_a_replay(tpurr, endless_trace):
    assert statuses(endless_trace).count(DEADLINE_EXCEEDED) == 2
    tpurr("replay", endless_trace, "--on", "sim://v5e-1?timeout=0.5&threads=1", "--verify")


def test_ctrl_c_ends_a_replay_and_leaves_its_trace_sound(tpurr, endless_trace):
    with tpurr.running("replay", endless_trace, "-o", "out.trace") as replay:
        eventually(lambda: loops(tpurr.folder / "out.trace"))
        replay.send_signal(signal.SIGINT)
        assert replay.wait(PATIENCE) == -signal.SIGINT
    tpurr("check", "out.trace")


@pytest.mark.parametrize("victim", ["server", "client"])
def test_ctrl_c_at_either_end_cancels_a_served_loop(tpurr, endless_trace, victim):
    trace = tpurr.folder / "served.trace"
    with tpurr.serving("--record", trace) as server:
        with tpurr.running("replay", endless_trace, "--on", server.uri) as client:
            eventually(lambda: loops(trace))
            (server if victim == "server" else client).send_signal(signal.SIGINT)
            eventually(lambda: CANCELLED in statuses(trace))
            client.wait(PATIENCE)
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == 0
    assert tpurr.info(trace)["complete"]


def test_a_replay_does_not_wait_for_a_callback_that_was_never_recorded(tpurr):
    # In a TPU's bf16 the product is 2, and in f32 a little more.
    script = """
        @jax.jit
        def chatter(x):
            def turn(i, x):
                jax.debug.callback(lambda _: None, i)
                return x

            return lax.fori_loop(0, 1 + ((x @ x)[0, 0] > 2).astype(int), turn, x)

        chatter(np.full((2, 2), 1.001, np.float32)).block_until_ready()
    """
    tpurr("record", "-o", "t.trace", "--on", "sim://v5e-1", *tpurr.python(PROGRAM + script))
    tpurr("replay", "t.trace", "--on", "sim://v5e-1")
    result = tpurr("replay", "t.trace", "--on", "sim://v5e-1?numerics=exact", status=1)
    assert "more host transfers" in result.stdout + result.stderr
