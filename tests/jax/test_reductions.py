"""Reductions, against NumPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

SHAPES = [(3, 5, 7), (2, 700, 33), (9, 4, 2500)]
AXES = [axes for count in range(4) for axes in itertools.combinations(range(3), count)]

pytestmark = pytest.mark.usefixtures("wide_types")


def assert_like_numpy(names, x, all_axes):
    cases = list(itertools.product(names, all_axes))
    results = jax.jit(lambda x: [getattr(jnp, name)(x, axes) for name, axes in cases])(x)
    for (name, axes), got in zip(cases, results, strict=True):
        np.testing.assert_array_equal(got, getattr(np, name)(x, axes), f"{name} over {axes}")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["int8", "int32", "float32", "float64", "complex64"])
def test_sums_and_extremes_of_whole_numbers(dtype, shape):
    x = np.random.default_rng(0).integers(-50, 50, shape).astype(dtype)
    assert_like_numpy(["sum", "max", "min"], x, AXES)


@pytest.mark.parametrize("shape", SHAPES)
def test_booleans_and_products(shape):
    rare = np.random.default_rng(1).random(shape) < 0.01
    assert_like_numpy(["any", "sum"], rare, AXES)
    assert_like_numpy(["all"], ~rare, AXES)
    assert_like_numpy(["prod"], np.where(rare, -1, 1).astype(np.float32), AXES)


@pytest.mark.parametrize("shape", SHAPES)
def test_extremes_find_the_first_nan_or_tie(shape):
    generator = np.random.default_rng(2)
    x = generator.integers(0, 9, shape).astype(np.float32)
    x[generator.random(shape) < 0.002] = np.nan
    assert_like_numpy(["argmax", "argmin", "max", "min"], x, [0, 1, 2, None])


def test_extremes_order_zeros():
    x = np.full((2, 100), -0.0, np.float32)
    x[1, 57] = 0
    assert list(np.signbit(jnp.max(x, 1))) == [True, False]
    assert list(np.signbit(jnp.min(-x, 1))) == [False, True]


def test_empty_reductions():
    assert_like_numpy(["sum", "prod", "all", "any"], np.zeros((4, 0, 3), np.float32), AXES)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_sums_round_once(dtype):
    x = np.random.default_rng(3).integers(0, 9, (3000, 40)).astype(dtype)
    for axis in range(2):
        got = lax.reduce(x, np.zeros((), dtype), lax.add, (axis,))
        assert np.array_equal(got, x.astype(np.float64).sum(axis).astype(dtype))


def test_the_initial_value_enters_once():
    x = np.ones((500_000, 3), np.int32)
    got = jax.jit(lambda x, start: lax.reduce(x, start, lambda a, b: a + b, (0,)))(x, np.int32(7))
    np.testing.assert_array_equal(got, [500_007] * 3)


def test_a_reducer_that_branches_and_does_not_commute():
    generator = np.random.default_rng(4)
    x = generator.integers(1, 1000, (6, 5001), np.int32) * (generator.random((6, 5001)) < 0.01)

    def first_nonzero(a, b):
        return lax.cond(a != 0, lambda: a, lambda: b)

    got = jax.jit(lambda x: lax.reduce(x, np.int32(0), first_nonzero, (1,)))(x)
    np.testing.assert_array_equal(got, [row[row != 0][0] for row in x])


@pytest.mark.parametrize("shape", [(300, 10), (40, 1000), (3, 50_000)])
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_and_variance(shape, axis):
    x = np.random.default_rng(5).normal(size=shape).astype(np.float32)
    softmax, variance = jax.jit(lambda x: (jax.nn.softmax(x, axis), x.var(axis)))(x)
    wide = x.astype(np.float64)
    np.testing.assert_allclose(softmax, np.exp(wide) / np.exp(wide).sum(axis, keepdims=True), 2e-6)
    np.testing.assert_allclose(variance, wide.var(axis), 2e-6, 1e-7)
