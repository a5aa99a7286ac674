"""Sets JAX up, and keeps these tests from passing on its own CPU backend."""

import jax
import pytest

# The reference for sharded programs.
jax.config.update("jax_num_cpu_devices", 8)
# Optimising the reference would take longer than all else.
jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(autouse=True, scope="session")
def platform_is_tpu():
    assert jax.default_backend() == "tpu", "run these tests under `tpurr run`"


@pytest.fixture
def wide_types():
    with jax.enable_x64():
        yield
