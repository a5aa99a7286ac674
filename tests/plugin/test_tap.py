"""tpurr record without --on: the tap, on XLA's CPU plugin."""

import os
import re
import resource
import stat
import sys
import textwrap
from pathlib import Path

import pytest
from support.commands import run
from support.places import ON_REAL_PLUGIN, OWN_PLUGIN, REAL_PLUGIN, TPURR
from support.tables import column, count, meta

TRAINING = (sys.executable, Path(__file__).with_name("training.py"))
PJRT = f"pjrt://{REAL_PLUGIN}"
SIM = "sim://?numerics=exact"


def record(trace, *command, flags=(), variables=ON_REAL_PLUGIN, **options):
    return run(TPURR, "record", "-o", trace, *flags, "--", *command, **variables, **options)


def python(source):
    return sys.executable, "-c", textwrap.dedent(source)


def assert_verifies(trace, uri, *flags):
    run(TPURR, "check", trace)
    assert column(trace, "SELECT reason FROM gaps") == []
    downloads = count(trace, "transfer_from")
    report = run(TPURR, "replay", trace, "--on", uri, "--verify", *flags).stdout
    assert int(re.search(r"(\d+) of \1 results match", report)[1]) >= downloads > 0


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    """Variables that turn the persistent compilation cache on."""
    return {
        **ON_REAL_PLUGIN,
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.mktemp("cache")),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }


@pytest.fixture(scope="module")
def untapped(cached):
    """What the training prints without the tap. It fills the cache."""
    return run(*TRAINING, "plain", "sharded", **cached).stdout


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "run.trace"


def test_training_is_unchanged_and_replays(trace, untapped):
    assert record(trace, *TRAINING, "plain", "sharded", flags=["--job", "mine"]).stdout == untapped
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert [meta(trace)[key] for key in ("plugin", "plugin_api", "job", "complete")] == [
        str(REAL_PLUGIN),
        "0.81",
        "mine",
        1,
    ]
    assert "training.py plain sharded" in meta(trace)["command"]
    assert count(trace, "launch") == 41
    assert_verifies(trace, PJRT, "--bit-for-bit")
    assert_verifies(trace, SIM)


def test_the_compilation_cache_still_hits_and_the_trace_replays(trace, cached, untapped):
    cache = Path(cached["JAX_COMPILATION_CACHE_DIR"])
    before = sorted(cache.iterdir())
    script = python(f"""
        import jax, runpy, sys
        jax.monitoring.register_event_listener(lambda name, **_: print(name, file=sys.stderr))
        sys.argv = ["training.py", "plain", "sharded"]
        runpy.run_path({str(TRAINING[1])!r}, run_name="__main__")
    """)
    result = record(trace, *script, variables=cached)
    assert result.stdout == untapped and sorted(cache.iterdir()) == before
    assert result.stderr.count("cache_hits") == count(trace, "compile") == 3
    assert_verifies(trace, PJRT, "--bit-for-bit")


def test_a_window_from_mid_run_replays_alone(trace):
    record(trace, *TRAINING, "plain", flags=["--window", "jit_train_step:11:5"])
    assert count(trace, "launch") == count(trace, "transfer_from") == 5
    assert_verifies(trace, PJRT, "--bit-for-bit")
    assert_verifies(trace, SIM)


def test_the_flight_recorder_catches_one_slow_step_in_ten_thousand(trace):
    # One step has far more work than the others, with the same program.
    script = python("""
        import jax, numpy as np
        step = jax.jit(lambda n, x: jax.lax.fori_loop(0, n, lambda _, y: jax.numpy.sin(y), x))
        short, long, x = jax.device_put([np.int32(1), np.int32(20_000_000), np.float32(1)])
        for i in range(10_000):
            x = step(long if i == 7_000 else short, x).block_until_ready()
    """)
    flags = ["--flight-recorder", "64K", "--slow-margin", "100"]
    result = record(trace, *script, flags=flags)
    dumps = list(trace.parent.glob("run.dump-*.trace"))
    assert dumps and all(dump.name in result.stderr for dump in dumps)
    slowest = "SELECT max(done_ns - submit_ns) FROM entries WHERE kind = 'launch'"
    dump = max(dumps, key=lambda dump: column(dump, slowest))
    assert column(dump, slowest)[0] > 100e6 and 10 < count(dump, "launch") < 2_000
    run(TPURR, "replay", dump, "--on", PJRT)


def test_a_full_disk_stops_the_recording_and_not_the_job(trace):
    script = python("""
        import jax, numpy as np
        random = np.random.default_rng(0)
        for _ in range(8):
            jax.device_put(random.random(1 << 18, np.float32)).block_until_ready()
        print("done")
    """)
    limit = (1 << 20,) * 2
    result = record(
        trace, *script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert result.stdout == "done\n" and "run.trace is incomplete" in result.stderr
    reason = meta(trace)["end_reason"]
    assert meta(trace)["complete"] == 0 and "too large" in reason and reason in result.stderr


def test_an_unwritable_path_does_not_stop_the_job(tmp_path):
    result = record(tmp_path / "missing/run.trace", "sh", "-c", "echo ran; exit 3", status=3)
    assert result.stdout == "ran\n" and "not recording" in result.stderr


def test_a_command_without_a_plugin_is_told_so_and_keeps_its_environment(trace):
    result = record(trace, "env", "-0", variables={})
    assert "loaded no PJRT plugin" in result.stderr and not trace.exists()
    seen = dict(pair.split("=", 1) for pair in result.stdout.split("\0") if pair)
    changed = {name for name, value in seen.items() if os.environ.get(name) != value}
    assert {name for name in changed if not name.startswith("TPURR_")} == {"LD_PRELOAD"}


def test_a_package_and_a_tpu_library_each_get_a_trace(trace):
    """The TPU is tpurr's own plugin, since Python callbacks do not work on XLA's CPU plugin."""
    package = trace.parent / "jax_plugins/packaged/__init__.py"
    package.parent.mkdir(parents=True)
    package.write_text(
        "def initialize():\n"
        "    from jax._src.xla_bridge import register_plugin\n"
        f"    register_plugin('packaged', library_path={str(REAL_PLUGIN)!r})\n"
    )
    script = python("""
        import os, jax, numpy as np
        os.environ["LIBTPU_INIT_ARGS"] = "--set-late"
        square = jax.jit(lambda x: jax.pure_callback(np.square, x, x) + 1)
        there = jax.device_put(np.float32(7), jax.devices("packaged")[0])
        print(square(square(np.float32(2))), there)
    """)
    variables = {
        "JAX_PLATFORMS": "tpu,packaged,cpu",
        "TPU_LIBRARY_PATH": OWN_PLUGIN,
        "SECRET": "not for traces",
    }
    assert record(trace, *script, variables=variables, cwd=trace.parent).stdout == "26.0 7.0\n"
    second = trace.with_name("run.child-1.trace")
    assert meta(second)["plugin"] == str(REAL_PLUGIN) and meta(second)["job"] == meta(trace)["job"]
    assert "--set-late" in meta(trace)["env.LIBTPU_INIT_ARGS"]
    assert b"not for traces" not in trace.read_bytes()
    assert count(trace, "host_exchange") == 6
    assert_verifies(trace, "sim://")
    assert_verifies(second, PJRT)
