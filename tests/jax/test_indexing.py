"""Ops that move, order and window elements, against JAX's CPU backend."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from reference import check, on_both

pytestmark = pytest.mark.usefixtures("wide_types")


def numbers(shape, dtype="float32", least=-9, most=9):
    """Whole numbers, so that sums are exact and there are many ties."""
    return np.random.default_rng(0).integers(least, most, shape).astype(jnp.dtype(dtype))


def awkward_floats(shape, dtype="float32"):
    specials = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.5, -1.5, 2, -3])
    return np.random.default_rng(0).choice(specials, shape).astype(jnp.dtype(dtype))


@pytest.mark.parametrize("narrow", ["uint4", "int8", "uint16"])
def test_bitcast_packs_like_xla(narrow):
    def there_and_back(x):
        pieces = lax.bitcast_convert_type(x, jnp.dtype(narrow))
        return pieces, lax.bitcast_convert_type(pieces[:, ::-1], x.dtype)

    check(there_and_back, numbers(7, "uint32", 0, 2**32))


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "complex128"])
def test_blocks(dtype):
    def blocks(x, i):
        return (
            lax.pad(x, x[0, 0], [(-2, 3, 1), (1, -1, 0)]),
            jnp.concatenate([x.T, x[:0].T, x[::-2].T], axis=1),
            lax.dynamic_slice(x, (i, i), (2, 3)),
            lax.dynamic_update_slice(x, x[:2, :3], (i, i)),
        )

    check(blocks, numbers((5, 6), dtype, 0, 3), np.uint64(2**63 + 1))


def test_gathers():
    def gathers(x, i):
        return (
            x[i[0]],
            x[:, i[0]],
            x[i, :, i],
            jnp.take_along_axis(x[:4, :, 0], i, axis=1),
            jax.vmap(lambda row, k: lax.dynamic_slice_in_dim(row, k, 3))(x[:4], i[:, 0]),
        )

    check(gathers, numbers((6, 7, 20)), numbers((4, 5), "int32"))


@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32"])
def test_scatters_with_duplicates(dtype):
    def scatters(x, i, rows):
        return (
            x.at[i].set(rows),
            x.at[i].add(rows),
            x.at[i, i].max(rows[:, 0]),
            x.T.at[:, i].min(rows.T),
            x.at[i, 0].apply(jnp.negative),
        )

    check(scatters, numbers((6, 20), dtype), numbers(30, "int32"), numbers((30, 20), dtype))


def test_scatter_leaves_out_a_window_that_is_partly_outside():
    dimensions = lax.ScatterDimensionNumbers((1,), (), (0,))
    scatter = partial(lax.scatter_add, dimension_numbers=dimensions, mode="promise_in_bounds")
    check(scatter, numbers(5), np.array([[3], [-1], [1], [2]]), numbers((4, 3)))


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "bfloat16", "float32", "float64", "complex64"])
def test_sort_orders_zeros_and_nans(dtype):
    def sorts(x):
        return jnp.argsort(x), jnp.argsort(x, axis=0, descending=True), jnp.lexsort(x)

    check(sorts, awkward_floats((3, 200), dtype))


@pytest.mark.parametrize("k", [1, 7, 500])
def test_top_k(k):
    check(lambda x: lax.top_k(x, k)[1], awkward_floats((3, 500)))


def test_approximate_top_k_is_exact():
    x = np.random.default_rng(0).permutation(3000).reshape(1000, 3).astype("float32")
    check(lambda x: (lax.approx_max_k(x, 5, 0), lax.approx_min_k(x.T, 5)), x)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_cumulative(axis, reverse):
    def totals(x):
        functions = (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin, lax.cumlogsumexp)
        return [function(x, axis, reverse) for function in functions]

    x = np.random.default_rng(0).uniform(0.9, 1.1, (300, 37)).astype("float32")
    for actual, expected in on_both(totals, x):
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_cumulative_ops_are_not_quadratic():
    x = jnp.zeros(2_000_000, "float32")
    counts = np.arange(1, x.size + 1)
    np.testing.assert_array_equal(lax.cumsum(x + 1, reverse=True), counts[::-1])
    np.testing.assert_allclose(lax.cumlogsumexp(x), np.log(counts), rtol=1e-5)


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
def test_pooling_and_its_derivatives(padding):
    def pool(x, initial=-np.inf, combine=lax.max):
        return lax.reduce_window(x, initial, combine, (1, 3, 3, 1), (1, 2, 2, 1), padding)

    def pools(x):
        gradient = jax.grad(lambda x: (pool(x) ** 2).sum())(x)
        return pool(x, 0.0, lax.add), gradient, jax.jvp(pool, (x,), (x[::-1],))

    check(pools, numbers((2, 12, 11, 5)))


def test_dilated_window_takes_its_initial_value_once():
    def window(x):
        padding = ((2, -1), (-1, 3))
        return lax.reduce_window(
            x, 5.0, lambda a, b: b - a, (2, 3), (3, 1), padding, (2, 3), (1, 2)
        )

    check(window, numbers((6, 5), "float64"))
