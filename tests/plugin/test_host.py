"""The pjrt:// back end on XLA's CPU plugin."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from legacy.processes import client_environment
from support.commands import Tpurr, run
from support.places import LEGACY_ENV, OWN_PLUGIN, REAL_PLUGIN, TPURR, TRACES

PROGRAM = Path(__file__).with_name("hosted_program.py")


def plugin_uri(devices=8, *options):
    quick = "xla.xla_backend_optimization_level=0"
    return "&".join([f"pjrt://{REAL_PLUGIN}?option.cpu_device_count={devices}", quick, *options])


def test_every_kind_of_entry_works():
    suite = TPURR.parent / "tests/driver_pjrt_host_test"
    result = run(suite, "--filter", "entries/*", "--color=never", TPURR_TEST_PLUGIN=REAL_PLUGIN)
    assert re.search(r"Tested: ([1-9]\d*) \| Passing: \1 ", result.stderr)


@pytest.mark.parametrize("model", ["mlp", "convnet", "transformer", "pmap"])
def test_a_shipped_legacy_trace_verifies(tpurr, model):
    # They were recorded with a TPU's products, whose operands have 8 bits of precision.
    trace = TRACES / f"legacy-{model}.trace"
    tpurr("replay", trace, "--on", plugin_uri(), "--verify", "--tolerance", "f32=8e-3")


def test_the_legacy_client_trains_as_on_its_own_cpu_backend(tpurr):
    def train(server, platform):
        command = LEGACY_ENV / "bin/python", TRACES / "legacy/run_models.py", platform, "mlp"
        return json.loads(run(*command, **client_environment(server)).stdout)["mlp"]

    with tpurr.serving("--on", plugin_uri()) as server:
        losses = train(server, "tpu")
    np.testing.assert_allclose(losses, train(None, "cpu"), rtol=2e-5)


@pytest.fixture(scope="module")
def jax_trace(tmp_path_factory):
    tpurr = Tpurr(tmp_path_factory.mktemp("hosted"))
    result = tpurr(
        "record", "-o", "run.trace", "--on", plugin_uri(6), "--", sys.executable, PROGRAM
    )
    assert "all is well" in result.stdout
    return tpurr.folder / "run.trace"


def test_jax_runs_on_it_and_its_recording_replays_bit_for_bit(tpurr, jax_trace):
    tpurr("replay", jax_trace, "--on", plugin_uri(6), "--verify", "--rtol=0", "--atol=0")


def test_jax_runs_through_a_server_on_it(tpurr):
    with tpurr.serving("--on", plugin_uri(6)) as server:
        result = tpurr("run", "--on", server.uri, "--", sys.executable, PROGRAM)
    assert "all is well" in result.stdout


def test_a_flag_overrides_the_options_that_jax_baked(tpurr, jax_trace, tmp_path):
    tpurr("replay", jax_trace, "--on", plugin_uri(6, f"xla.xla_dump_to={tmp_path}"))
    assert list(tmp_path.glob("*after_optimizations*"))


@pytest.mark.parametrize("flag", ["xla_cpu_enable_fast_maths=true", "xla_cpu_enable_fast_math=7"])
def test_a_mistyped_flag_is_an_error(tpurr, flag):
    uri = plugin_uri(8, f"xla.{flag}")
    result = tpurr("replay", TRACES / "legacy-mlp.trace", "--on", uri, status=1)
    assert flag.split("=")[0] in result.stdout + result.stderr


CALLBACK = """
import jax, numpy as np
x = np.arange(6, dtype=np.float32)
given = jax.device_put(x)
step = jax.jit(lambda a: a + jax.pure_callback(np.cumsum, a, a * 2), donate_argnums=0)
np.testing.assert_array_equal(step(given), x + np.cumsum(x * 2))
assert given.is_deleted()
"""


def test_callbacks_and_donation_work_on_a_plugin_that_gives_no_hlo_back(tpurr):
    with tpurr.serving("--on", f"pjrt://{OWN_PLUGIN}") as server:
        tpurr("run", "--on", server.uri, *tpurr.python(CALLBACK))


def test_our_plugin_cannot_be_its_own_back_end(tpurr):
    result = tpurr("run", "--on", f"pjrt://{OWN_PLUGIN}", "--", "true", status=2)
    assert "cannot be its own back end" in result.stderr
