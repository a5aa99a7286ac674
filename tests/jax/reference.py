"""Runs a function on the simulator and on JAX's CPU backend."""

import jax
import numpy as np


def on_both(function, *arguments):
    """Pairs each of the simulator's results with the CPU's."""
    results = [
        jax.tree.leaves(jax.jit(function)(*jax.device_put(arguments, jax.devices(platform)[0])))
        for platform in ("tpu", "cpu")
    ]
    return [(np.asarray(actual), np.asarray(expected)) for actual, expected in zip(*results)]


def check(function, *arguments):
    for actual, expected in on_both(function, *arguments):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_array_equal(actual, expected)
