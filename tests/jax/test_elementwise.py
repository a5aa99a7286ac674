"""Element-wise ops on every element type, against JAX's CPU backend, NumPy and ml_dtypes."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

INTEGERS = ["int4", "int8", "int16", "int32", "int64"]
INTEGERS += ["u" + name for name in INTEGERS]
BYTE_FLOATS = [
    "float4_e2m1fn",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3b11fnuz",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
]
FLOATS = ["bfloat16", "float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]

COMPARISONS = [lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge]
SHIFTS = [lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical]
LOGIC = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor]
ARITHMETIC = [lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min]
FUNCTIONS = {
    lax.cos: np.cos,
    lax.exp: np.exp,
    lax.expm1: np.expm1,
    lax.log: np.log,
    lax.log1p: np.log1p,
    lax.logistic: lambda x: 1 / (1 + np.exp(-x)),
    lax.rsqrt: lambda x: 1 / np.sqrt(x),
    lax.sin: np.sin,
    lax.sqrt: np.sqrt,
    lax.tan: np.tan,
    lax.tanh: np.tanh,
}


@pytest.fixture(autouse=True)
def quiet_numpy(wide_types):
    with np.errstate(all="ignore"):
        yield


def pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def integers(dtype):
    info = ml_dtypes.iinfo(dtype)
    edges = [info.min, info.min + 1, info.max, info.bits - 1, info.bits, *range(-3, 6)]
    return np.array([n for n in edges if info.min <= n <= info.max], dtype)


def floats(dtype):
    sizes = [0, 0.3, 0.5, 1, 1.5, 2.5, 3, 6, 11.7, 100, np.inf, np.nan]
    return np.array(sizes + [-size for size in sizes]).astype(dtype)


def assert_same(got, want, name):
    """Equal values, with zeros of the same sign."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.dtype == want.dtype, name
    if jnp.issubdtype(want.dtype, jnp.floating):
        got, want = got.astype(np.float64), want.astype(np.float64)
        zeros = want == 0
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]), name)
    np.testing.assert_array_equal(got, want, name)


def assert_matches_cpu(unary, binary, x, y):
    def apply(x, y):
        return [op(x) for op in unary] + [op(x, y) for op in binary]

    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(apply)(x, y)
    for op, got, want in zip(unary + binary, jax.jit(apply)(x, y), expected, strict=True):
        assert_same(got, want, op.__name__)


def select_larger(x, y):
    return lax.select(x > y, x, y)


def clamp_to_size(x, y):
    return lax.clamp(-abs(y), x, abs(y))


def round_to_even(x):
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def test_booleans():
    x, y = pairs(np.array([False, True]))
    assert_matches_cpu([lax.bitwise_not], [*LOGIC, *COMPARISONS, lax.max, lax.min], x, y)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    unary = [lax.neg, lax.sign, lax.bitwise_not, lax.clz]
    if dtype != "int4":  # The CPU backend counts the bits of an int8.
        unary.append(lax.population_count)
    binary = [*ARITHMETIC, *LOGIC, *SHIFTS, *COMPARISONS, select_larger]
    assert_matches_cpu(unary, binary, *pairs(integers(dtype)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_ops(dtype):
    unary = [lax.abs, lax.neg, lax.sign, lax.floor, lax.ceil, lax.round, round_to_even]
    binary = [*ARITHMETIC, *COMPARISONS, select_larger, clamp_to_size]
    assert_matches_cpu([*unary, lax.is_finite], binary, *pairs(floats(dtype)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_reduce_precision(dtype):
    x = np.concatenate([floats(dtype), np.geomspace(1e-4, 6e4, 999).astype(dtype)])
    x = x[~np.isnan(x)]

    def reduced(x):
        formats = [(1, 0), (2, 1), (4, 0), (4, 3), (5, 2), (8, 7), (11, 60)]
        return jnp.stack([lax.reduce_precision(x, *bits) for bits in formats])

    assert_matches_cpu([reduced], [], x, x)
    # Without a mantissa the CPU backend keeps a NaN, but StableHLO's interpreter does not.
    nan = np.array(np.nan, dtype)
    assert np.isnan(lax.reduce_precision(nan, 5, 1)) and lax.reduce_precision(nan, 5, 0) == np.inf


@pytest.mark.parametrize("dtype", BYTE_FLOATS)
def test_every_pair_of_byte_floats(dtype):
    x, y = pairs(np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype))
    ops = {lax.add: np.add, lax.sub: np.subtract, lax.mul: np.multiply, lax.lt: np.less}
    results = jax.jit(lambda x, y: [op(x, y) for op in ops])(x, y)
    for reference, got in zip(ops.values(), results, strict=True):
        want = reference(x.astype(np.float32), y.astype(np.float32)).astype(got.dtype)
        assert_same(got, want, reference.__name__)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
def test_functions(dtype):
    if dtype in COMPLEXES:
        real, imaginary = pairs(np.array([-7, -1.5, -0.25, 0.125, 0.75, 3]))
        x, wide = (real + 1j * imaginary).astype(dtype), np.complex128
    else:
        x, wide = floats(dtype), np.float64
    epsilon, tiny = (float(getattr(ml_dtypes.finfo(dtype), name)) for name in ("eps", "tiny"))
    results = jax.jit(lambda x: [op(x) for op in FUNCTIONS])(x)
    for (op, reference), got in zip(FUNCTIONS.items(), results, strict=True):
        want = reference(x.astype(wide)).astype(dtype).astype(wide)
        got = np.asarray(got).astype(wide)
        np.testing.assert_allclose(got, want, rtol=4 * epsilon, atol=tiny, err_msg=op.__name__)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_arithmetic(dtype):
    x, y = pairs(np.array([1, -2, 3j, -0.5j, 3 + 4j, 3 - 4j, -1 + 0.25j], dtype))
    unary = [lax.neg, lax.real, lax.imag, lax.conj]
    assert_matches_cpu(unary, [lax.add, lax.sub, lax.mul, lax.max, lax.min, lax.eq, lax.ne], x, y)
    results = jax.jit(lambda x, y: [x / y, x**y, abs(x), lax.sign(x)])(x, y)
    for got, want in zip(results, [x / y, x**y, abs(x), x / abs(x)], strict=True):
        np.testing.assert_allclose(got, want, rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_special_values(dtype):
    base = np.array([0, 0, 1, np.inf, np.inf, np.nan], dtype)
    exponent = np.array([0, 2, np.nan, 2, -2, 0], dtype)
    assert_same(lax.pow(base, exponent), np.array([1, 0, 1, np.inf, 0, 1], dtype), "pow")
    largest = np.finfo(dtype).max
    x = np.array([0, complex(largest, -largest)], dtype)
    np.testing.assert_allclose(lax.sign(x), [0, (1 - 1j) / np.sqrt(2)], rtol=1e-6)
    tiny = np.array([1e-20 + 1e-20j], dtype)
    np.testing.assert_allclose(lax.expm1(tiny), tiny, rtol=1e-6)


def test_conversions_from_f32():
    generator = np.random.default_rng(0)
    x = np.ldexp(generator.integers(-600, 600, 4000), generator.integers(-30, 12, 4000))
    x = np.concatenate([x, [np.inf, -np.inf, -0.0]]).astype(np.float32)
    targets = BYTE_FLOATS + FLOATS
    results = jax.jit(lambda x: [x.astype(target) for target in targets])(x)
    for target, got in zip(targets, results, strict=True):
        assert_same(got, x.astype(target), target)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_floats_saturate_as_integers(dtype):
    x = np.concatenate(
        [floats(dtype), np.array([2.0**31, 2.0**63, -(2.0**63), 1e30]).astype(dtype)]
    )
    results = jax.jit(lambda x: [x.astype(target) for target in INTEGERS])(x)
    whole = [int(value) for value in np.nan_to_num(x.astype(np.float64))]
    for target, got in zip(INTEGERS, results, strict=True):
        info = ml_dtypes.iinfo(target)
        assert_same(got, np.array([min(max(n, info.min), info.max) for n in whole], target), target)


def test_views_and_broadcasts_fuse():
    generator = np.random.default_rng(1)
    x, y = generator.integers(-99, 99, (2, 600, 600), np.int32)

    def chain(x, y):
        return (x.T - y[::-1]) * x[0] + y[:, :1] - x[3, 4]

    assert_same(jax.jit(chain)(x, y), chain(x, y), "chain")
