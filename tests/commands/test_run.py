"""tpurr run: the command's environment, streams, signals and exit status."""

import signal
import sys

import pytest
from support.places import ROOT

JAX_TESTS = ROOT / "tests/jax"


def test_streams_arguments_and_status_pass_through(tpurr):
    script = 'cat; echo "$1" >&2; exit 7'
    result = tpurr("run", "--", "sh", "-c", script, "sh", "--on a b", stdin="in\n", status=7)
    assert result.stdout == "in\n"
    assert result.stderr.startswith("--on a b\n")


def test_a_command_that_cannot_start_has_the_shells_status(tpurr):
    assert "no-such-command" in tpurr("run", "--", "no-such-command", status=127).stderr
    tpurr("run", "--", "/dev/null", status=126)


def test_a_fatal_signal_is_named(tpurr):
    assert "Killed" in tpurr("run", "--", "sh", "-c", "kill -KILL $$", status=128 + 9).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signals_reach_the_command(tpurr, number):
    script = f"""
        import signal, sys, time
        signal.signal({int(number)}, lambda *_: sys.exit(42))
        print("ready", flush=True)
        time.sleep(100)
    """
    with tpurr.running("run", *tpurr.python(script)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert process.wait() == 42


@pytest.mark.parametrize("uri", ["nonsense", "tcp://x", "sim://v9-1", "sim://?hbm=lots"])
def test_a_bad_uri_is_refused_before_the_command_runs(tpurr, uri):
    result = tpurr("run", "--on", uri, "--", "echo", "ran", status=2)
    assert result.stdout == "" and uri in result.stderr


def test_pytorch_is_told_of_the_slice(tpurr, monkeypatch):
    script = "echo $PJRT_DEVICE $TPU_ACCELERATOR_TYPE $TPU_SKIP_MDS_QUERY"
    monkeypatch.delenv("TPU_SKIP_MDS_QUERY")
    assert tpurr("run", "--on", "sim://v4-8", "--", "sh", "-c", script).stdout == "TPU v4-8 1\n"


def test_jax_gets_eight_devices_whatever_it_inherits(tpurr):
    script = """
        import jax, numpy as np
        for device in jax.devices():
            x = jax.device_put(np.float32(device.id), device) * 2
            assert x.devices() == {device} and x == 2 * device.id
            assert jax.device_put(x, jax.devices()[0]) + 1 == 2 * device.id + 1
        print(jax.default_backend(), jax.device_count())
    """
    result = tpurr("run", *tpurr.python(script), JAX_PLATFORMS="cpu", JAX_PLATFORM_NAME="cpu")
    assert result.stdout == "tpu 8\n"
    assert "tpurr:" not in result.stderr


def test_a_command_that_never_opens_the_device_is_reported(tpurr):
    assert "true never opened the TPU" in tpurr("run", "--", "true").stderr


def test_a_program_that_computes_on_its_cpu_is_reported(tpurr):
    script = """
        import jax
        jax.config.update("jax_default_device", jax.devices("cpu")[0])
        jax.numpy.ones(3).block_until_ready()
    """
    assert "ran no program on it" in tpurr("run", *tpurr.python(script)).stderr


def test_a_plugin_that_fails_to_start_is_an_exception(tpurr):
    script = """
        import os, jax
        os.environ["TPURR_ON"] = "sim://v9-1"
        print(jax.numpy.ones(3))
    """
    result = tpurr("run", *tpurr.python(script), status=1)
    assert result.stdout == "" and 'unknown slice "v9-1"' in result.stderr


def test_the_persistent_cache_is_hit_by_the_next_process(tpurr):
    script = """
        import jax, numpy as np
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.config.update("jax_raise_persistent_cache_errors", True)
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
        print(jax.jit(lambda x: x * x)(np.int32(7)), "/jax/compilation_cache/cache_hits" in events)
    """
    outputs = [tpurr("run", *tpurr.python(script)).stdout for _ in range(2)]
    assert outputs == ["49 False\n", "49 True\n"]


def test_the_plugins_own_tests_pass_through_grpc(tpurr, server):
    files = [str(JAX_TESTS / name) for name in ("test_plugin.py", "test_callbacks.py")]
    pytest_words = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    tpurr("run", "--on", server, "--", *pytest_words, *files)
