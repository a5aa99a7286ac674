"""What JAX 0.2.27 sends for each family of operations, compared with its CPU backend."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import pytest
from jax import lax

assert jax.default_backend() == "tpu"

generator = np.random.default_rng(0)
X = generator.normal(size=(4, 6)).astype(np.float32)
N = generator.integers(-50, 50, size=(4, 6)).astype(np.int32)
IMAGES = generator.normal(size=(2, 4, 7, 7)).astype(np.float32)
KERNELS = generator.normal(size=(4, 4, 3, 2)).astype(np.float32)
SQUARE = generator.normal(size=(2, 5, 5)).astype(np.float32)
POSITIVE = SQUARE @ SQUARE.transpose(0, 2, 1) + 5 * np.eye(5, dtype=np.float32)
ROWS = np.array([3, 0, 3, 9, -1], np.int32)
KEY = np.array([0, 42], np.uint32)
SHARDS = generator.normal(size=(8, 8, 3)).astype(np.float32)


def assert_same(actual, expected):
    for ours, theirs in zip(*map(jax.tree_leaves, jax.device_get([actual, expected]))):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if jnp.issubdtype(ours.dtype, jnp.inexact):
            tolerance = 2e-5 if ours.dtype.itemsize >= 4 else 1e-2
            ours, theirs = (array.astype(np.complex128) for array in (ours, theirs))
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs)
    assert jax.tree_structure(actual) == jax.tree_structure(expected)


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


def with_gradient(function):
    return each(function, jax.grad(lambda *arguments: jnp.sum(function(*arguments) ** 2), 0))


def convolution(**options):
    def convolve(pair):
        images, kernels = pair
        groups = options.get("feature_group_count", 1)
        return lax.conv_general_dilated(images, kernels[:, : 4 // groups], **options)

    return with_gradient(convolve), (IMAGES, KERNELS)


def pooling(initial, combine, padding):
    window, strides = (1, 1, 3, 2), (1, 1, 2, 1)
    return with_gradient(lambda x: lax.reduce_window(x, initial, combine, window, strides, padding))


def qr(matrix):
    q, r = jnp.linalg.qr(matrix)
    return abs(q), abs(r), q @ r


def eigh(matrix):
    values, vectors = jnp.linalg.eigh(matrix)
    return values / 10, (vectors * values[:, None]) @ vectors.transpose(0, 2, 1) / 10


def collatz(n):
    def step(state):
        return jnp.where(state[0] % 2, 3 * state[0] + 1, state[0] // 2), state[1] + 1

    return lax.while_loop(lambda state: state[0] != 1, step, (n, 0))


TYPES = [bool, jnp.int8, jnp.uint8, jnp.int16, jnp.uint16, jnp.uint32, jnp.float16, jnp.bfloat16]
CASES = {
    "identity": (lambda x: x, X),
    "transpose": (lambda x: x.T, X),
    "scalar": (lambda x: x + 1, np.float32(2)),
    "no results": (lambda x: (), X),
    "constants": (lambda: (X, N, X.astype(jnp.bfloat16), N.astype(np.int16), N > 0, X + 1j),),
    "empty": (lambda x: (x + 1, x.sum(0), x.T @ x, jnp.sort(x, 0)), np.zeros((0, 3), np.float32)),
    "many arguments": (lambda *xs: (sum(xs), xs[::-1]), *np.arange(120, dtype=np.float32)),
    "rounding": (each(jnp.floor, jnp.ceil, jnp.round, lax.round, jnp.sign, abs), X * 3),
    "exponentials": (each(jnp.exp, jnp.expm1, jnp.tanh, jax.nn.sigmoid, jnp.sinh, lax.erf), X),
    "logarithms": (each(jnp.log, jnp.log1p, jnp.sqrt, lax.rsqrt, jnp.cbrt, lax.lgamma), abs(X)),
    "angles": (each(jnp.sin, jnp.cos, jnp.tan, jnp.arcsin, jnp.arctan, lax.erf_inv), X / 4),
    "binary": (each(lax.div, lax.rem, lax.pow, lax.atan2, lax.max, lax.nextafter), abs(X), X[::-1]),
    "not finite": (each(jnp.isnan, jnp.isfinite, jnp.nan_to_num), np.float32([np.nan, np.inf, 1])),
    "comparisons": (each(lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge), N // 20, N[::-1] // 20),
    "integers": (each(lax.div, lax.rem, jnp.floor_divide, jnp.mod, lax.mul), N, N[::-1] | 1),
    "bits": (each(lax.bitwise_xor, lax.shift_left, lax.shift_right_logical, jnp.right_shift), N, N),
    "bit counts": (each(lax.population_count, lax.clz, lax.bitwise_not), N),
    "conversions": (lambda x: [x.astype(dtype) for dtype in TYPES], abs(X) * 20),
    "narrow inputs": (lambda xs: [x * x for x in xs], [abs(N).astype(dtype) for dtype in TYPES]),
    "bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.int32), X),
    "reduce precision": (lambda x: lax.reduce_precision(x, 5, 3), X),
    "complex": (
        each(abs, jnp.conj, jnp.exp, jnp.angle, lambda z: z @ z.T / z[0, 0]),
        X + 1j * N / 50,
    ),
    "fft": (each(jnp.fft.fft, jnp.fft.rfft2, lambda x: jnp.fft.irfft(x + 0j)), X),
    "shapes": (lambda x: (x[::-1, 1::2], jnp.tile(x, 2), jnp.roll(x, 2), jnp.stack([x, -x])), X),
    "padding": (with_gradient(lambda x: lax.pad(x, 7.0, [(1, -1, 2), (-2, 3, 0)])), X),
    "dynamic slices": (lambda x, i: lax.dynamic_update_slice(x, x[i][None, :3], (i + 9, i)), X, 1),
    "reductions": (each(jnp.sum, jnp.prod, jnp.max, jnp.var, jnp.any, jnp.argmax, jnp.argmin), X),
    "running totals": (each(jnp.cumsum, jnp.cumprod, lambda x: lax.cummax(x, 1, True)), X),
    "products": (lambda x, n: (x @ x.T, n @ n.T, x[0] @ x[1], jnp.outer(x, x)), X, N),
    "einsum": (with_gradient(lambda x: jnp.einsum("abij,acjk->kbc", x, x) / 50), IMAGES),
    "strided convolution": convolution(window_strides=(2, 1), padding="SAME"),
    "dilated convolution": convolution(
        window_strides=(1, 2), padding=[(2, 1), (0, 3)], lhs_dilation=(2, 1), rhs_dilation=(1, 2)
    ),
    "grouped convolution": convolution(
        window_strides=(1, 1), padding="VALID", feature_group_count=2
    ),
    "max pooling": (pooling(-np.inf, lax.max, "SAME"), IMAGES),
    "sum pooling": (pooling(0.0, lax.add, "VALID"), IMAGES),
    "gather": (with_gradient(lambda x, i: x[i] + x[i, i][:, None]), X, ROWS),
    "scatter": (lambda x, i: (x.at[i].add(1), x.at[i[1:]].set(2), x.at[:, i].max(0)), X, ROWS),
    "sort": (each(jnp.sort, jnp.argsort, jnp.median, lambda x: jnp.sort(x, 0)), N // 10),
    "sort by two keys": (lambda n, x: lax.sort((n // 30, x), num_keys=2), N, X),
    "top k": (lambda x: lax.top_k(x, 3), X),
    "search": (lambda x: jnp.searchsorted(jnp.sort(x[0]), x[1]), X),
    "while": (each(collatz, lambda n: jax.vmap(collatz)(jnp.arange(1, 6) + n)), np.int32(27)),
    "scan": (with_gradient(lambda x: lax.scan(lambda s, r: (jnp.sin(s + r),) * 2, x[0], x)[1]), X),
    "switch": (
        lambda x, i: lax.map(lambda j: lax.switch(j, [jnp.sin, abs, jnp.exp], x), i),
        X,
        ROWS,
    ),
    "checkpoint": (with_gradient(jax.checkpoint(lambda x: jnp.sin(jnp.sin(x)))), X),
    "random bits": (each(jax.random.split, lambda key: jax.random.randint(key, (9,), 0, 99)), KEY),
    "random samples": (lambda k: (jax.random.normal(k, (9,)), jax.random.permutation(k, 9)), KEY),
    "cholesky": (jnp.linalg.cholesky, POSITIVE),
    "triangular solve": (jax.scipy.linalg.solve_triangular, POSITIVE[0], SQUARE[0]),
    "lu": (each(jax.scipy.linalg.lu, jnp.linalg.inv, jnp.linalg.slogdet), POSITIVE[0, ::-1]),
    "qr": (qr, SQUARE),
    "eigh": (eigh, POSITIVE),
}


@pytest.mark.parametrize("name", CASES)
def test_one_core(name):
    function, *arguments = CASES[name]
    assert_same(jax.jit(function)(*arguments), jax.jit(function, backend="cpu")(*arguments))


def test_a_transposed_result_feeds_another_program():
    assert_same(jax.jit(lambda x: x + 1)(jax.jit(jnp.transpose)(X)), X.T + 1)


def test_donation():
    double = jax.jit(lambda x, y: (2 * x, x + y), donate_argnums=0)
    x, kept = jax.device_put(X), jax.device_put(X)
    for _ in range(3):
        x, total = double(x, kept)
    assert_same((x, total, kept), (8 * X, 5 * X, X))


def test_copies_between_cores():
    x = jax.device_put(X)
    for device in jax.devices()[::-1]:
        x = jax.device_put(x, device) + 1
        assert x.device_buffer.device() == device
    assert_same(x, X + 8)


def test_the_hardware_generator_is_uniform():
    draws = np.asarray(jax.jit(lambda: lax.rng_uniform(2.0, 4.0, (4000,)))())
    assert draws.min() >= 2 and draws.max() < 4
    assert np.histogram(draws, 4, (2, 4))[0].min() > 850


def collectives(x, groups):
    size = len(groups[0]) if groups else lax.psum(1, "i")
    options = {"axis_name": "i", "axis_index_groups": groups}
    return (
        [reduce(x, **options) for reduce in (lax.psum, lax.pmean, lax.pmin)],
        # This CPU backend gets the maximum of negative numbers wrong. test_nested_pmaps has those.
        lax.pmax(abs(x), **options),
        lax.psum((x > 0, (10 * x).astype(jnp.int32), x[0]), **options),
        lax.all_gather(x, **options),
        lax.all_to_all(x[:size], split_axis=0, concat_axis=1, **options),
        jax.grad(lambda y: jnp.sum(lax.pmean(jnp.sin(y), **options) * y))(x),
        lax.axis_index("i"),
        lax.ppermute(x, "i", [(0, 1)]),
        lax.pshuffle(x, "i", list(range(lax.psum(1, "i")))[::-1]),
        lax.fori_loop(0, 3, lambda _, y: lax.pmean(y, **options) + x, x),
    )


@pytest.mark.parametrize(
    "cores, groups",
    [
        (range(8), None),
        (range(8), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (range(8), [[5, 0], [1, 7], [2, 6], [3, 4]]),
        ([6, 3], None),
        ([7, 1, 4, 2], [[0, 2], [1, 3]]),
    ],
)
def test_collectives(cores, groups):
    def run(backend):
        devices = [jax.devices(backend)[core] for core in cores]
        mapped = jax.pmap(lambda x: collectives(x, groups), "i", devices=devices, backend=backend)
        return mapped(SHARDS[: len(cores)])

    assert_same(run(None), run("cpu"))


def test_reduce_scatter():
    result = jax.pmap(lambda x: lax.psum_scatter(x, "i"), "i")(SHARDS)
    assert_same(result, SHARDS.sum(0))


def test_nested_pmaps():
    x = SHARDS.reshape(2, 4, 24)
    result = jax.pmap(jax.pmap(lambda y: lax.psum(y, "j") - lax.pmax(y, "i"), "j"), "i")(x)
    assert_same(result, x.sum(1, keepdims=True) - x.max(0, keepdims=True))


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(RuntimeError, match="RESOURCE_EXHAUSTED"):
        jax.jit(lambda x: jnp.broadcast_to(x, (1 << 20, 1 << 15)))(1.0).block_until_ready()
