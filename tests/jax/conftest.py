"""Keeps these tests from passing on JAX's own CPU backend."""

import jax
import pytest


@pytest.fixture(autouse=True, scope="session")
def platform_is_tpu():
    assert jax.default_backend() == "tpu", "run these tests under `tpurr run`"
