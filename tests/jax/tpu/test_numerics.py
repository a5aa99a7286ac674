"""The default arithmetic, against a NumPy model of what docs/reference/numerics.md says."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

PARTS = {"default": 1, "high": 2, "highest": 3}
SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


def normal(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def split(x, count):
    parts = []
    for _ in range(count):
        parts.append((x - sum(parts)).astype(jnp.bfloat16).astype(np.float64))
    return parts


def passes(a, b, precision, product=np.matmul):
    """The one, three or six partial products, summed in f64."""
    count = PARTS[precision]
    lhs, rhs = split(a, count), split(b, count)
    return sum(product(lhs[i], rhs[j]) for i in range(count) for j in range(count - i))


def assert_within_f32_sums(actual, expected):
    """Tight enough to tell each precision from the next."""
    assert np.linalg.norm(np.asarray(actual) - expected) < 4e-7 * np.linalg.norm(expected)


@pytest.mark.parametrize("precision", PARTS)
@pytest.mark.parametrize("batch_rows_depth", [(1, 5, 7), (1, 200, 64), (100, 2, 3)])
def test_f32_products_are_bf16_passes(precision, batch_rows_depth):
    a, b = normal(batch_rows_depth, 0), normal(batch_rows_depth, 1).mT
    assert_within_f32_sums(jnp.matmul(a, b, precision=precision), passes(a, b, precision))


@pytest.mark.parametrize("precision", PARTS)
def test_c64_products_are_passes_over_their_parts(precision):
    a, b, c, d = normal((4, 20, 20), 0)
    real = passes(a, c, precision) - passes(b, d, precision)
    imaginary = passes(a, d, precision) + passes(b, c, precision)
    actual = jnp.matmul(a + 1j * b, c + 1j * d, precision=precision)
    assert_within_f32_sums(actual, real + 1j * imaginary)


@pytest.mark.parametrize("precision", PARTS)
def test_convolutions_are_bf16_passes(precision):
    x, taps = normal(300, 0), normal(9, 1)
    actual = jnp.convolve(x, taps, precision=precision)
    assert_within_f32_sums(actual, passes(x, taps, precision, np.convolve))


@pytest.mark.parametrize("precision", PARTS)
def test_only_the_f32_operand_of_a_mixed_product_is_split(precision):
    a, b = normal((9, 20), 0).astype(jnp.bfloat16), normal((20, 9), 1)
    actual = lax.dot(a, b, precision=precision, preferred_element_type=np.float32)
    assert_within_f32_sums(actual, passes(a.astype(np.float32), b, precision))


@pytest.mark.parametrize(
    ("lhs", "rhs"), [((30, 40), (40,)), ((1, 40), (40, 30)), ((30, 1), (1, 40))]
)
def test_products_with_a_vector_or_without_a_sum_are_full_f32(lhs, rhs):
    a, b = normal(lhs, 0), normal(rhs, 1)
    assert_within_f32_sums(jnp.dot(a, b), a.astype(np.float64) @ b)


def test_an_algorithm_overrides_the_default():
    a, b = normal((2, 20, 20), 0)
    assert_within_f32_sums(jnp.dot(a, b, precision="F32_F32_F32"), a.astype(np.float64) @ b)
    assert_within_f32_sums(jnp.dot(a, b, precision="BF16_BF16_F32_X3"), passes(a, b, "high"))


@pytest.mark.parametrize("precision", PARTS)
def test_infinities_survive_the_split(precision):
    a = np.array([[np.inf, 1], [1, 1]], np.float32)
    b = np.array([[0.999, -1], [1, 1]], np.float32)
    assert_array_equal(jnp.dot(a, b, precision=precision)[0], [np.inf, -np.inf])


@pytest.mark.parametrize("size", [4, 512], ids=["one thread", "several threads"])
def test_subnormals_are_flushed(size):
    smallest = np.full((size, size), SMALLEST_NORMAL)
    half = np.eye(size, dtype=np.float32) / 2
    assert not np.asarray(jnp.multiply(smallest, half)).any()
    assert not np.asarray(jnp.matmul(smallest, half)).any()
    assert not np.asarray(jnp.multiply(smallest / 2, 4)).any()
    assert not np.asarray(jnp.matmul(smallest / 2, 8 * half)).any()


def test_the_callers_floating_point_mode_is_left_alone():
    for size in (2, 512):
        jnp.dot(normal((size, size), 0), normal((size, size), 1)).block_until_ready()
        assert (SMALLEST_NORMAL / np.float32(2)).view(np.uint32) == 0x400000


def test_c128_is_refused():
    refusal = "Element type C128 is not supported on TPU"
    with jax.enable_x64(), pytest.raises(jax.errors.JaxRuntimeError, match=refusal):
        jax.jit(jnp.square)(np.ones(3, np.complex128)).block_until_ready()
