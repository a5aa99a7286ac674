"""Runs HLO modules on the simulator. JAX only sends StableHLO, so they go through the C API."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from c_api import Simulator
from jax import lax
from jaxlib import _hlo

CPU = jax.devices("cpu")[0]
RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def simulator():
    simulator = Simulator()
    yield simulator
    simulator.call("close", simulator.driver)


def lower(function, *arguments):
    traced = jax.jit(function, keep_unused=True).trace(*arguments)
    return traced.lower(lowering_platforms=("tpu",)).compiler_ir("hlo")


def parse(entry, *computations):
    text = "\n".join(["HloModule test", *computations, f"ENTRY main {{ {entry} }}"])
    return _hlo.XlaComputation(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())


def assert_close(results, expected, tolerance=2e-5):
    for result, wanted in zip(results, expected, strict=True):
        wanted = np.asarray(wanted)
        assert result.shape == wanted.shape
        if jnp.issubdtype(result.dtype, jnp.inexact):
            np.testing.assert_allclose(
                result.astype(complex), wanted.astype(complex), rtol=tolerance, atol=tolerance
            )
        else:
            np.testing.assert_array_equal(result, wanted)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def elementwise(x, y):
    rounded = lax.reduce_precision(x, 5, 4), jnp.round(x * 4), x.astype(jnp.bfloat16)
    bits = lax.bitcast_convert_type(x, jnp.int32), lax.bitcast_convert_type(x, jnp.uint8)
    compared = x < y, x <= y, x > y, x >= y, x == y, x != y, lax.clamp(-0.5, x, 0.5)
    return rounded, bits, compared, jnp.tanh(x) * lax.erf(y), abs(lax.complex(x, y))


def movement(x, i):
    return (
        x.transpose(2, 0, 1)[1::2, ::-1],
        lax.pad(x, 7.0, [(1, 0, 0), (-1, 2, 1), (0, -1, 2)]),
        jnp.concatenate([x, x * 2], 1),
        lax.dynamic_slice(x, i, (2, 1, 3)),
        lax.dynamic_update_slice(x, -x[:1, :2], i),
        x[:, i, 1:],
        jax.vmap(lambda row, j: row[j])(x, i),
        x.at[i, 1].add(2.0),
        jax.vmap(lambda row, j: row.at[j].set(0.0))(x, i),
    )


def reductions(x):
    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), "SAME").sum()

    ordered = jnp.argsort(x, 0), lax.top_k(x, 3), lax.approx_min_k(x, 2)
    return x.sum(0), x.argmax(1), x.cumsum(1), jax.value_and_grad(pool)(x), ordered


def control_flow(x, n):
    looped = lax.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] * x), (0, x))
    switched = lax.switch(n - 2, [jnp.sin, jnp.cos, jnp.exp], x)
    scanned = lax.scan(lambda total, row: (total + row, total * row), x[0], x)
    return looped, switched, scanned, lax.optimization_barrier(lax.cond(n > 9, abs, jnp.tanh, x))


def products(image, kernel):
    def convolve(image, kernel):
        numbers = ("NHWC", "HWIO", "NCHW")
        return lax.conv_general_dilated(
            image, kernel, (2, 1), [(1, 0), (2, 1)], None, (1, 2), numbers, feature_group_count=2
        )

    result, pull_back = jax.vjp(convolve, image, kernel)
    return result, pull_back(result), jnp.einsum("nhwc,nhvc->hnwv", image, image)


def linear_algebra(a):
    positive = a @ a.T + 4 * jnp.eye(4)
    factor = jnp.linalg.cholesky(positive)
    q, r = jnp.linalg.qr(a)
    upper = lax.linalg.eigh(a, lower=False, symmetrize_input=False)[1]
    solved = lax.linalg.triangular_solve(factor, a, lower=True, transpose_a=True)
    return factor, q, r, lax.linalg.lu(a), upper, solved


def transforms(x):
    spectrum = jnp.fft.rfft2(x)
    return spectrum, jnp.fft.irfft(spectrum), jnp.fft.fft(spectrum), jnp.fft.ifft(spectrum)


def random_bits(seed):
    return [
        jax.random.bits(jax.random.key(seed, impl=name), (5,)) for name in ("threefry2x32", "rbg")
    ]


def ragged_products(x, weights, sizes):
    result, pull_back = jax.vjp(lambda x, weights: lax.ragged_dot(x, weights, sizes), x, weights)
    return result, pull_back(result)


PROGRAMS = [
    (elementwise, floats(3, 4), floats(3, 4)),
    (movement, floats(3, 4, 5), np.array([1, 2, 0], np.int32)),
    (reductions, floats(5, 6)),
    (control_flow, floats(3, 2), np.int32(3)),
    (products, floats(2, 6, 5, 4), floats(3, 2, 2, 6)),
    (linear_algebra, floats(4, 4)),
    (transforms, floats(4, 6)),
    (random_bits, np.int32(7)),
    (ragged_products, floats(7, 3), floats(3, 3, 2), np.array([2, 0, 4], np.int32)),
]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program[0].__name__)
def test_agrees_with_the_cpu_backend(simulator, program):
    function, *arguments = program
    expected = jax.jit(function)(*jax.device_put(arguments, CPU))
    results = simulator.run(lower(function, *arguments), *arguments)
    assert_close(results, jax.tree.leaves(expected), 1e-4)


def test_constants_of_every_type(simulator):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 int2 int4 uint2 uint4 float16"
    names += " bfloat16 float32 float64 complex64 complex128 float4_e2m1fn"
    bytewide = "e3m4 e4m3 e4m3b11fnuz e4m3fn e4m3fnuz e5m2 e5m2fnuz e8m0fnu"
    dtypes = names.split() + [f"float8_{name}" for name in bytewide.split()]
    arrays = [np.array([[1, -2, 0], [-1, 4, 2]]).astype(dtype) for dtype in dtypes]
    with jax.enable_x64():
        results = simulator.run(lower(lambda: arrays))
    assert [result.tobytes() for result in results] == [array.tobytes() for array in arrays]


def test_nested_tuples_and_layouts(simulator):
    computation = parse("""
        late = s32[] parameter(1)
        pair = ((f32[2], ()), f32[2]) parameter(0)
        inner = (f32[2], ()) get-tuple-element(pair), index=0
        both = (s32[2,3]{0,1}, (s32[])) constant(({{1,2,3},{4,5,6}}, (7)))
        ROOT all = ((s32[2,3]{0,1}, (s32[])), s32[], (f32[2], ())) tuple(both, late, inner)
        unused = s32[] negate(late)""")
    results = simulator.run(computation, [1, 2], [3, 4], 5)
    assert_close(results, [[[1, 2, 3], [4, 5, 6]], 7, 5, [1, 2]])


@pytest.mark.parametrize("name", ["sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh"])
@pytest.mark.parametrize("element, dtype", [("f32", np.float32), ("f64", np.float64)])
def test_real_functions(simulator, name, element, dtype):
    sizes = [0, 1e-20, 1e-4, 0.3, 0.999, 1, 1.001, 5, 19, 20, 89, 710, 2e8, 3e8, 3e38]
    sizes += [np.inf, np.nan]
    x = np.array(sizes + [-size for size in sizes], dtype)
    shape = f"{element}[{x.size}]"
    [result] = simulator.run(parse(f"x = {shape} parameter(0) ROOT y = {shape} {name}(x)"), x)
    with np.errstate(all="ignore"):
        expected = getattr(np, re.sub("^a", "arc", name))(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(result, expected, rtol=8 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(
        np.signbit(result[expected == 0]), np.signbit(expected[expected == 0])
    )


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
def test_mulhi(simulator, dtype):
    x, y = integers(dtype, 2, 200)
    with jax.enable_x64():
        [result] = simulator.run(lower(lax.mulhi, x, y), x, y)
    bits = np.iinfo(dtype).bits
    assert result.tolist() == [a * b >> bits for a, b in zip(x.tolist(), y.tolist(), strict=True)]


def test_stochastic_convert(simulator):
    computation = parse("""
        x = f32[6] parameter(0)
        bits = u32[6] parameter(1)
        ROOT y = s8[6] stochastic-convert(x, bits)""")
    quarter = 1 << 30
    bits = [quarter - 1, quarter, quarter - 1, quarter, 0, 0]
    results = simulator.run(computation, [2.25, 2.25, -2.25, -2.25, 3, 500.5], bits)
    assert_close(results, [[3, 2, -3, -2, 3, 127]])


def test_batch_norm(simulator):
    computation = parse("""
        x = f32[4,3,5] parameter(0)
        scale = f32[3] parameter(1)
        offset = f32[3] parameter(2)
        dy = f32[4,3,5] parameter(3)
        trained = (f32[4,3,5], f32[3], f32[3]) batch-norm-training(x, scale, offset),
            epsilon=0.25, feature_index=1
        mean = f32[3] get-tuple-element(trained), index=1
        variance = f32[3] get-tuple-element(trained), index=2
        y = f32[4,3,5] batch-norm-inference(x, scale, offset, mean, variance),
            epsilon=0.25, feature_index=1
        gradients = (f32[4,3,5], f32[3], f32[3]) batch-norm-grad(x, scale, mean, variance, dy),
            epsilon=0.25, feature_index=1
        ROOT all = ((f32[4,3,5], f32[3], f32[3]), f32[4,3,5], (f32[4,3,5], f32[3], f32[3]))
            tuple(trained, y, gradients)""")

    def normalize(x, scale, offset):
        return jax.nn.standardize(x, (0, 2), epsilon=0.25) * scale[:, None] + offset[:, None]

    x, scale, offset, dy = floats(4, 3, 5), floats(3), floats(3), floats(4, 3, 5)
    with jax.default_device(CPU):
        y, pull_back = jax.vjp(jax.jit(normalize), x, scale, offset)
        expected = [y, x.mean((0, 2)), x.var((0, 2)), y, *pull_back(dy)]
    assert_close(simulator.run(computation, x, scale, offset, dy), expected)


def test_ragged_dot_with_batches(simulator):
    x, y = floats(2, 3, 5), floats(2, 5, 4)
    sizes = np.array([[1, 3, 1], [0, 2, 2]], np.int32)
    computation = parse("""
        x = f32[2,3,5] parameter(0)
        y = f32[2,5,4] parameter(1)
        sizes = s32[2,3] parameter(2)
        ROOT z = f32[3,2,3,4] ragged-dot(x, y, sizes), lhs_batch_dims={0}, rhs_batch_dims={0},
            lhs_contracting_dims={2}, rhs_contracting_dims={1}, lhs_ragged_dims={2}""")
    expected = np.zeros((3, 2, 3, 4))
    for batch, group in np.ndindex(2, 3):
        part = slice(sizes[batch, :group].sum(), sizes[batch, : group + 1].sum())
        expected[group, batch] = x[batch, :, part] @ y[batch, part]
    assert_close(simulator.run(computation, x, y, sizes), [expected])


@pytest.mark.parametrize("step", [1, -1])
def test_scan(simulator, step):
    computation = parse(
        f"""x = f32[2,4] parameter(0)
        start = f32[2] parameter(1)
        ROOT y = (f32[2,4], f32[2]) scan(x, start), dimensions={{1}}, num_carries=1,
            is_reverse={str(step < 0).lower()}, to_apply=step""",
        """step { x = f32[2] parameter(0) total = f32[2] parameter(1)
        sum = f32[2] add(x, total) out = f32[2] subtract(sum, total)
        twice = f32[2] add(sum, out) ROOT both = (f32[2], f32[2]) tuple(twice, sum) }""",
    )
    x, start = floats(2, 4), floats(2)
    sums = start[:, None] + x[:, ::step].cumsum(1)[:, ::step]
    assert_close(simulator.run(computation, x, start), [sums + x, start + x.sum(1)])


ADD = "add { x = f32[] parameter(0) y = f32[] parameter(1) ROOT z = f32[] add(x, y) }"
NEGATE = "negate { x = f32[2,3] parameter(0) ROOT y = f32[2,3] negate(x) }"
TWICE = "twice { x = f32[2,3] parameter(0) ROOT y = f32[2,3] add(x, x) }"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "body, expected",
    [
        ("ROOT y = f32[2,3]{0,1} copy(x)", X),
        ("t = token[] after-all() ROOT y = f32[2,3] add-dependency(x, t)", X),
        ("ROOT y = f32[2,3] fusion(x), kind=kLoop, calls=negate", -X),
        ("ROOT y = f32[2,3] map(x, x), dimensions={0,1}, to_apply=add", 2 * X),
        ("ROOT y = s32[] get-dimension-size(x), dimensions={1}", 3),
        ("n = s32[] constant(3) ROOT y = f32[2,3] set-dimension-size(x, n), dimensions={1}", X),
        ("p = pred[2,3] convert(x) ROOT y = s8[2,3] bitcast-convert(p)", X != 0),
        ("n = s16[] constant(256) ROOT y = pred[2] bitcast-convert(n)", [False, True]),
        ("ROOT y = f32[3,2]{0,1} bitcast(x)", X.T),
        ("t = f32[2,3]{0,1} copy(x) ROOT y = f32[6] bitcast(t)", X.T.ravel()),
        ("s = (f32[2,3], f32[2,3], u32[]) copy-start(x) ROOT y = f32[2,3] copy-done(s)", X),
        ("s = ((f32[2,3]), f32[2,3], u32[]) negate-start(x) ROOT y = f32[2,3] negate-done(s)", -X),
        ("h = bf16[2,3] convert(x) ROOT y = f32[2,3] multiply(h, x)", X * X),
        ('ROOT y = f32[2,3] custom-call(x), custom_call_target="Sharding"', X),
        ('ROOT y = f32[2] custom-call(), custom_call_target="AllocateBuffer"', [0, 0]),
        (
            """p = pred[] constant(true)
            ROOT y = f32[2,3] conditional(p, x, x),
                true_computation=negate, false_computation=twice""",
            -X,
        ),
        (
            """one = bf16[] constant(1) ones = bf16[1001] broadcast(one), dimensions={}
            zero = f32[] constant(0)
            ROOT y = f32[] reduce(ones, zero), dimensions={0}, to_apply=add""",
            1001,
        ),
    ],
)
def test_instructions_that_jax_does_not_emit(simulator, body, expected):
    computation = parse("x = f32[2,3]{1,0} parameter(0) " + body, ADD, NEGATE, TWICE)
    assert_close(simulator.run(computation, X), [expected])


PAIRS = "replica_groups={{0,2},{3,1}}"
GATHER = "ROOT y = f32[8] all-gather(x), dimensions={0}, "


@pytest.mark.parametrize(
    "body, expected",
    [
        ("ROOT y = f32[4] all-reduce(x), replica_groups={}, to_apply=add", lambda x: x.sum(0)),
        (GATHER + PAIRS, lambda x: x[[3, 1]].ravel()),
        (GATHER + "replica_groups=[2,2]<=[2,2]T(1,0)", lambda x: x[[1, 3]].ravel()),
        (
            f"ROOT y = f32[2] reduce-scatter(x), dimensions={{0}}, {PAIRS}, to_apply=add",
            lambda x: (x[3] + x[1])[2:],
        ),
        ("ROOT y = f32[4] all-to-all(x), dimensions={0}, replica_groups={}", lambda x: x[:, 1]),
        (
            f"""n = f32[4] negate(x) both = (f32[4], f32[4]) all-to-all(x, n), {PAIRS}
            ROOT y = f32[4] get-tuple-element(both), index=0""",
            lambda x: -x[3],
        ),
        (f"ROOT y = f32[4] collective-broadcast(x), {PAIRS}", lambda x: x[3]),
        (
            """s = (f32[4], f32[4], u32[], u32[]) collective-permute-start(x),
                source_target_pairs={{2,1},{1,0}}
            ROOT y = f32[4] collective-permute-done(s)""",
            lambda x: x[2],
        ),
        (
            f"""s = (f32[4], f32[8]) all-gather-start(x), dimensions={{0}}, {PAIRS}
            ROOT y = f32[8] all-gather-done(s)""",
            lambda x: x[[3, 1]].ravel(),
        ),
        ("ROOT y = u32[] replica-id()", lambda x: 1),
    ],
)
def test_what_the_second_of_four_replicas_gets(simulator, body, expected):
    x = floats(4, 4)
    results = simulator.run_replicas(parse("x = f32[4] parameter(0) " + body, ADD), x[:, None])
    assert_close(results[1], [expected(x)])


def test_an_op_that_cannot_run_is_named_with_its_line(simulator):
    def call_out(x):
        return jax.ffi.ffi_call("mystery", x)(x)

    line = call_out.__code__.co_firstlineno + 1
    with pytest.raises(RuntimeError, match=rf"mystery at \S*test_hlo.py:{line}\b"):
        simulator.run(lower(call_out, X), X)


@pytest.mark.parametrize(
    "body, words",
    [
        ("ROOT y = f32[3,2] negate(x)", r"negate: result 0 is f32\[3,2\], expected f32\[2,3\]"),
        (
            """t = token[] after-all() in = (f32[2], token[]) infeed(t)
            ROOT y = f32[2] get-tuple-element(in), index=0""",
            "infeed",
        ),
        (
            "n = s32[] constant(1) ROOT y = f32[2,<=3] set-dimension-size(x, n), dimensions={1}",
            "dynamic",
        ),
    ],
)
def test_refusals(simulator, body, words):
    with pytest.raises(RuntimeError, match=words):
        simulator.run(parse("x = f32[2,3] parameter(0) " + body), X)
