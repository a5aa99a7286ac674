"""Replays of a sharded job that was recorded on XLA's CPU plugin."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.commands import run
from support.places import ON_REAL_PLUGIN, REAL_PLUGIN, TPURR

REAL = f"pjrt://{REAL_PLUGIN}"
SIMULATED = "sim://v5e-4?numerics=exact"


def record(trace, *flags, **variables):
    program = "--", sys.executable, Path(__file__).with_name("sharded_training.py")
    run(TPURR, "record", "-o", trace, *flags, *program, **ON_REAL_PLUGIN, **variables)
    return trace


def verify(trace, uri, *flags):
    result = run(TPURR, "replay", trace, "--on", uri, "--verify", "--json", *flags)
    return json.loads(result.stdout)["runs"]


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return record(tmp_path_factory.mktemp("full") / "run.trace", JAX_USE_SHARDY_PARTITIONER="0")


@pytest.fixture(scope="module")
def hashes(tmp_path_factory):
    trace = tmp_path_factory.mktemp("hashes") / "run.trace"
    return record(trace, "--payloads=hash", "--checkpoint-every=3")


def test_it_repeats_bit_for_bit_with_one_compile(full):
    first, second = verify(full, REAL, "--bit-for-bit", "--repeat=2", "--range=jit_step:3..5")
    assert first["compiles"] > 0 and second["compiles"] == 0
    assert second["compared"] == first["compared"] > 6
    assert second["measured_runs"] == 3


def test_it_verifies_on_the_simulator_which_shards_otherwise(full):
    (replay,) = verify(full, SIMULATED)
    assert replay["converted"] > 0
    assert replay["compared"] > 6 and replay["compared_as_bytes"] == 0


@pytest.mark.parametrize("uri", [REAL, SIMULATED])
def test_checkpoints_verify_it_without_its_data(hashes, uri):
    (replay,) = verify(hashes, uri)
    assert replay["checkpoints"] == 2
    assert replay["made_up"] > 0 and replay["unchecked_made_up"] > 0


def test_a_transformer_on_eight_devices_verifies_on_the_simulator(tpurr, tmp_path):
    trace = tmp_path / "transformer.trace"
    program = Path(__file__).with_name("transformer_training.py")
    tpurr("record", "-o", trace, "--", sys.executable, program, REAL_PLUGIN, JAX_PLATFORMS="xcpu")
    (replay,) = verify(trace, "sim://v5e-8?numerics=exact")
    assert replay["compared"] > 100 and replay["compared_as_bytes"] == 0


def test_a_dump_folder_in_the_recorded_flags_is_not_written_to(tpurr, tmp_path):
    dump = tmp_path / "dump"
    kept = "--xla_cpu_enable_fast_math=false"
    trace = record(tmp_path / "run.trace", XLA_FLAGS=f"--xla_dump_to={dump} {kept}")
    shutil.rmtree(dump)
    report = tpurr.json("replay", trace, "--on", REAL)
    assert report["findings"] == 0 and not dump.exists()
    assert report["environment"]["XLA_FLAGS"] == kept
    assert {f"--xla_dump_to={dump}", f"xla_dump_to={dump}"} <= set(report["dropped_flags"])
