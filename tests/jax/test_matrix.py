"""Products, transforms and factorisations, against NumPy and JAX's CPU backend."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal


def normal(shape, dtype=np.float32, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(
        dtype
    )


def adjoint(matrices):
    return np.conj(np.swapaxes(matrices, -1, -2))


def test_the_default_device_is_the_simulated_tpu():
    assert jnp.zeros(1).device.platform == "tpu"


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("equation", "lhs", "rhs"),
    [
        ("mk,nk->nm", (600, 130), (70, 130)),
        ("bqhd,bkhd->bhqk", (2, 33, 4, 16), (2, 65, 4, 16)),
        ("bij,bj->bi", (500, 3, 3), (500, 3)),
        ("ik,kj->ij", (4, 0), (0, 5)),
    ],
)
def test_einsum(equation, lhs, rhs, dtype):
    a, b = normal(lhs, dtype), normal(rhs, dtype, seed=1)
    with jax.enable_x64():
        actual = np.asarray(jnp.einsum(equation, a, b))
    assert actual.dtype == dtype
    assert_allclose(actual, np.einsum(equation, a, b), rtol=0, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("operand", "result"),
    [(np.int8, np.int8), (np.int8, np.int32), (np.uint32, np.uint32), (jnp.int4, np.int32)],
)
def test_integer_products_wrap(operand, result):
    a, b = np.random.default_rng(0).integers(0, 2**32, (2, 40, 40)).astype(operand)
    actual = lax.dot(a, b, preferred_element_type=result)
    assert_array_equal(actual, (a.astype(np.int64) @ b.astype(np.int64)).astype(result))


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.float8_e4m3fn, jnp.float4_e2m1fn])
def test_narrow_floats_are_summed_in_f32(dtype):
    a = normal((70, 300), dtype)
    actual = lax.dot(a, a.T, preferred_element_type=np.float32)
    assert_allclose(actual, a.astype(np.float64) @ a.T.astype(np.float64), rtol=2e-6, atol=1e-4)


@pytest.mark.parametrize("layout", [("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window_strides": (2, 3), "rhs_dilation": (1, 2)},
        {"lhs_dilation": (2, 2), "padding": ((2, -1), (0, 3))},
        {"feature_group_count": 16},
    ],
    ids=["plain", "strided", "transposed", "depthwise"],
)
def test_convolution_and_its_gradients(layout, options):
    options = {"window_strides": (1, 1), "padding": "SAME", "feature_group_count": 1, **options}
    sizes = {"N": 3, "H": 14, "W": 11, "C": 16}
    taps = {"H": 3, "W": 2, "I": 16 // options["feature_group_count"], "O": 32}
    operands = normal([sizes[d] for d in layout[0]]), normal([taps[d] for d in layout[1]], seed=1)

    def layer(x, w):
        return lax.conv_general_dilated(x, w, dimension_numbers=layout, **options)

    @jax.jit
    def step(x, w):
        y, pull_back = jax.vjp(layer, x, w)
        return y, *pull_back(y)

    expected = step(*jax.device_put(operands, jax.devices("cpu")[0]))
    for actual, wanted in zip(step(*operands), map(np.asarray, expected), strict=True):
        assert_allclose(actual, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max())


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize("shape", [(2, 1009), (2, 6, 7), (2, 3, 4, 5)])
def test_fft(name, shape):
    x = normal(shape, np.float32 if name == "rfftn" else np.complex64)
    axes = tuple(range(1, len(shape)))
    expected = getattr(np.fft, name)(x, axes=axes)
    actual = getattr(jnp.fft, name)(x, axes=axes)
    assert_allclose(actual, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_factorisations(dtype):
    a, b = normal((2, 40, 40), dtype), normal((2, 40, 3), dtype, seed=1)
    positive = a @ adjoint(a) / 40 + np.eye(40, dtype=dtype)
    assert_allclose(jnp.linalg.cholesky(positive), np.linalg.cholesky(positive), atol=1e-5)
    assert_allclose(jnp.linalg.solve(positive, b), np.linalg.solve(positive, b), atol=1e-5)
    assert_allclose(jnp.linalg.det(a / 4), np.linalg.det(a / 4), rtol=1e-3)
    assert_allclose(jnp.linalg.eigvalsh(positive), np.linalg.eigvalsh(positive), atol=1e-5)
    for actual, expected in zip(jnp.linalg.qr(b), np.linalg.qr(b), strict=True):
        assert_allclose(actual, expected, atol=1e-5)
    assert np.isnan(np.diagonal(jnp.linalg.cholesky(-positive), axis1=1, axis2=2)).all()


def test_eigh_above_the_size_at_which_jax_splits_the_spectrum():
    a = normal((260, 260))
    a += a.T
    values, vectors = map(np.asarray, jnp.linalg.eigh(a))
    assert_allclose(values, np.linalg.eigvalsh(a), atol=1e-3)
    assert_allclose(a @ vectors, vectors * values, atol=1e-3)


def test_svd():
    a = normal((50, 30))
    u, s, vt = map(np.asarray, jnp.linalg.svd(a, full_matrices=False))
    assert_allclose(s, np.linalg.svd(a, compute_uv=False), atol=1e-4)
    assert_allclose(u * s @ vt, a, atol=1e-4)
