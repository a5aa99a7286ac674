"""The pjrt:// back end on XLA's CPU plugin."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from xla_plugins import xla_cpu_pjrt

sys.path.append(str(Path(__file__).parents[1] / "legacy"))
from processes import PATIENCE, ROOT, TPURR, Server, client_environment, tpurr  # noqa: E402

PLUGIN = Path(xla_cpu_pjrt.__file__).with_name("xla_cpu_pjrt.so")
PROGRAM = Path(__file__).with_name("hosted_program.py")
LEGACY_PYTHON = Path(sys.prefix).with_name("legacy") / "bin/python"


def plugin_uri(devices=8, *options):
    return "&".join([f"pjrt://{PLUGIN}?option.cpu_device_count={devices}", *options])


def succeed(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_every_kind_of_entry_works():
    suite = Path(TPURR).with_name("tests") / "driver_pjrt_host"
    environment = dict(os.environ, TPURR_TEST_PLUGIN=str(PLUGIN))
    result = succeed(suite, "--filter", "entries/*", "--color=never", env=environment)
    assert "Tested: 0" not in result.stderr


@pytest.mark.parametrize("model", ["mlp", "convnet", "transformer", "pmap"])
def test_a_shipped_legacy_trace_verifies(model):
    # They were recorded with a TPU's products, whose operands have 8 bits of precision.
    trace = ROOT / f"traces/legacy-{model}.trace"
    succeed(TPURR, "replay", trace, "--on", plugin_uri(), "--verify", "--tolerance", "f32=8e-3")


def test_the_legacy_client_trains_as_on_its_own_cpu_backend():
    def train(server, platform):
        command = [LEGACY_PYTHON, ROOT / "traces/legacy/train.py", platform, "pmap"]
        return json.loads(succeed(*command, env=client_environment(server)).stdout)["pmap"]

    with Server(plugin_uri()) as server:
        losses = train(server, "tpu")
    np.testing.assert_allclose(losses, train(None, "cpu"), rtol=2e-5)


@pytest.fixture(scope="module")
def jax_trace(tmp_path_factory):
    trace = tmp_path_factory.mktemp("hosted") / "run.trace"
    command = ["record", "-o", trace, "--on", plugin_uri(6), "--", sys.executable, PROGRAM]
    assert "all is well" in succeed(TPURR, *command).stdout
    return trace


def test_jax_runs_on_it_and_its_recording_replays_bit_for_bit(jax_trace):
    succeed(TPURR, "replay", jax_trace, "--on", plugin_uri(6), "--verify", "--rtol=0", "--atol=0")


def test_jax_runs_through_a_server_on_it():
    with Server(plugin_uri(6)) as server:
        result = succeed(TPURR, "run", "--on", server.uri, "--", sys.executable, PROGRAM)
    assert "all is well" in result.stdout


def test_a_flag_overrides_the_options_that_jax_baked(jax_trace, tmp_path):
    succeed(TPURR, "replay", jax_trace, "--on", plugin_uri(6, f"xla.xla_dump_to={tmp_path}"))
    assert list(tmp_path.glob("*after_optimizations*"))


@pytest.mark.parametrize("flag", ["xla_cpu_enable_fast_maths=true", "xla_cpu_enable_fast_math=7"])
def test_a_mistyped_flag_is_an_error(flag):
    result = tpurr("replay", ROOT / "traces/legacy-mlp.trace", "--on", plugin_uri(8, f"xla.{flag}"))
    assert result.returncode != 0
    assert flag.split("=")[0] in result.stdout + result.stderr


def test_our_plugin_cannot_be_its_own_back_end():
    own = Path(TPURR).with_name("api") / "libtpurr.so"
    program = "import jax; jax.devices()"
    result = tpurr("run", "--on", f"pjrt://{own}", "--", sys.executable, "-c", program)
    assert result.returncode != 0
    assert "cannot be its own back end" in result.stderr
