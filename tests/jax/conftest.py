"""Keeps these tests from passing on JAX's own CPU backend."""

import jax
import pytest

# The reference for sharded programs.
jax.config.update("jax_num_cpu_devices", 8)


@pytest.fixture(autouse=True, scope="session")
def platform_is_tpu():
    assert jax.default_backend() == "tpu", "run these tests under `tpurr run`"
