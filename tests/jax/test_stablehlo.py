"""StableHLO that neither JAX nor the conformance corpus emits, against NumPy."""

import jax
import jax.extend.backend
import numpy as np
import pytest
from jax import lax
from jax import numpy as jnp
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

ELEMENTS = {"float32": "f32", "float16": "f16", "int32": "i32", "uint32": "ui32", "bool": "i1"}


def tensor(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype.name]}>"


def ramp(*shape):
    """Small whole numbers, so that sums are exact in any order."""
    return (np.arange(np.prod(shape)) * 7 % 11 - 5).astype(np.float32).reshape(shape)


def ints(*values):
    return np.array(values, np.int32)


def run(text, *arguments):
    client = jax.extend.backend.get_backend()
    assert client.platform == "tpu"
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    executable = client.compile_and_load(text, client.local_devices()[:1], options)
    return [np.asarray(result) for result in executable.execute(jax.device_put(list(arguments)))]


def check(body, arguments, *expected, tolerance=0):
    """`body` computes %r0, %r1, ... from %a0, %a1, ...; A0 and R0 stand for their types."""
    for letter, arrays in ("A", arguments), ("R", expected):
        for i, array in enumerate(arrays):
            body = body.replace(f"{letter}{i}", tensor(array))
    parameters = ", ".join(f"%a{i}: {tensor(array)}" for i, array in enumerate(arguments))
    names = ", ".join(f"%r{i}" for i in range(len(expected)))
    types = ", ".join(map(tensor, expected))
    text = f"func.func @main({parameters}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"
    for got, want in zip(run(text, *arguments), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("shapes", [((3,), (3,)), ((2, 3), (3,)), ((2, 3), (3, 4))])
def test_dot(shapes):
    a, b = (ramp(*shape) for shape in shapes)
    check("%r0 = stablehlo.dot %a0, %a1 : (A0, A1) -> R0", [a, b], np.asarray(a @ b))


@pytest.mark.parametrize(
    ("config", "shapes"),
    [
        ("ab,bc->ac", [(2, 3), (3, 4)]),
        ("abc,cad->dab", [(2, 3, 4), (4, 2, 5)]),
        ("ab,cd->ca", [(2, 3), (4, 5)]),
        ("...ab,...bc->...ca", [(6, 5, 2, 3), (5, 3, 4)]),
        (",a->a", [(), (3,)]),
        ("abc->ca", [(2, 3, 4)]),
        ("ab->", [(2, 3)]),
    ],
)
def test_einsum(config, shapes):
    arrays = [ramp(*shape) for shape in shapes]
    if len(arrays) == 2:
        body = f'%r0 = stablehlo.einsum %a0, %a1, config = "{config}" : (A0, A1) -> R0'
    else:
        body = f'%r0 = stablehlo.unary_einsum %a0, config = "{config}" : (A0) -> R0'
    check(body, arrays, np.asarray(np.einsum(config, *arrays)))


@pytest.mark.parametrize(("dim", "batch_dims"), [(0, 0), (1, 0), (-1, 0), (1, 1), (2, 1)])
def test_torch_index_select(dim, batch_dims):
    x, index = ramp(2, 3, 4), ints([1, 0, 1], [0, 0, 1])
    if batch_dims:
        expected = np.stack([np.take(a, i, dim - 1) for a, i in zip(x, index)])
    else:
        expected = np.take(x, index, dim)
    attributes = f"{{dim = {dim} : i64, batch_dims = {batch_dims} : i64}}"
    body = f'%r0 = "stablehlo.torch_index_select"(%a0, %a1) {attributes} : (A0, A1) -> R0'
    check(body, [x, index], expected)


def test_batch_norm():
    x, scale, offset = ramp(4, 3), ramp(3), ramp(3) + 2
    normal = (x - x.mean(0)) / np.sqrt(x.var(0) + np.float32(0.25)) * scale + offset
    attributes = "{epsilon = 0.25 : f32, feature_index = 1 : i64}"
    body = f"""
        %r0, %r1, %r2 = "stablehlo.batch_norm_training"(%a0, %a1, %a2) {attributes}
            : (A0, A1, A2) -> (R0, R1, R2)
        %r3 = "stablehlo.batch_norm_inference"(%a0, %a1, %a2, %r1, %r2) {attributes}
            : (A0, A1, A2, R1, R2) -> R3"""
    check(body, [x, scale, offset], normal, x.mean(0), x.var(0), normal, tolerance=1e-5)


def test_real_dynamic_slice_with_strides():
    body = """
        %strides = stablehlo.constant dense<[2, 3]> : A1
        %r0 = stablehlo.real_dynamic_slice %a0, %a1, %a2, %strides : (A0, A1, A2, A1) -> R0"""
    x = ramp(6, 9)
    check(body, [x, ints(1, 2), ints(6, 7)], x[1:6:2, 2:7:3])


def test_sizes_computed_from_shapes():
    body = """
        %size = stablehlo.get_dimension_size %a0, dim = 0 : (A0) -> tensor<i32>
        %low = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
        %one = stablehlo.constant dense<1> : tensor<1xi32>
        %high = stablehlo.negate %one : tensor<1xi32>
        %twice = stablehlo.add %low, %low : tensor<1xi32>
        %shape = stablehlo.concatenate %one, %twice, %one, dim = 0
            : (tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<3xi32>
        %r0 = stablehlo.dynamic_pad %a0, %a1, %low, %high, %one
            : (A0, A1, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> R0
        %r1 = stablehlo.dynamic_iota %shape, dim = 1 : (tensor<3xi32>) -> R1"""
    padded = ints(9, 9, 9, 1, 9, 2, 9)
    check(body, [ints(1, 2, 3), np.array(9, np.int32)], padded, ints(*range(6)).reshape(1, 6, 1))


def test_tuples_through_calls():
    x, n = "tensor<3xf32>", "tensor<i32>"
    before, after = f"tuple<{n}, tuple<>, tuple<{x}>>", f"tuple<tuple<{x}>, {n}>"
    text = f"""
        func.func private @swap(%t: {before}) -> {after} {{
          %n = stablehlo.get_tuple_element %t[0] : ({before}) -> {n}
          %box = stablehlo.get_tuple_element %t[2] : ({before}) -> tuple<{x}>
          %r = stablehlo.tuple %box, %n : {after}
          return %r : {after}
        }}
        func.func @main(%x: {x}, %n: {n}) -> ({x}, {n}) {{
          %empty = stablehlo.tuple : tuple<>
          %box = stablehlo.tuple %x : tuple<{x}>
          %t = stablehlo.tuple %n, %empty, %box : {before}
          %r = call @swap(%t) : ({before}) -> {after}
          %first = stablehlo.get_tuple_element %r[0] : ({after}) -> tuple<{x}>
          %r0 = stablehlo.get_tuple_element %first[0] : (tuple<{x}>) -> {x}
          %r1 = stablehlo.get_tuple_element %r[1] : ({after}) -> {n}
          return %r0, %r1 : {x}, {n}
        }}"""
    assert [result.tolist() for result in run(text, ramp(3), np.int32(4))] == [ramp(3).tolist(), 4]


def test_reducers_that_are_wider_or_use_outer_constants():
    body = """
        %zero = stablehlo.constant dense<0.0> : tensor<f16>
        %r0 = stablehlo.reduce(%a0 init: %zero) across dimensions = [0] : (A0, tensor<f16>) -> R0
        reducer(%x: R0, %y: R0) {
          %sum = stablehlo.add %x, %y : R0
          stablehlo.return %sum : R0
        }
        %three = stablehlo.constant dense<3.0> : R0
        %r1 = "stablehlo.map"(%a1) ({
        ^bb0(%x: R0):
          %scaled = stablehlo.multiply %x, %three : R0
          stablehlo.return %scaled : R0
        }) {dimensions = array<i64: 0>} : (A1) -> R1"""
    halves = np.array([2048, 1, 1, 1], np.float16)
    check(body, [halves, ramp(3)], np.array(2051, np.float32), 3 * ramp(3))


def test_collectives_on_one_device():
    body = """
        %token = stablehlo.create_token : !stablehlo.token
        %r0 = "stablehlo.cross-replica-sum"(%a0) {replica_groups = dense<0> : tensor<1x1xi64>}
            : (A0) -> A0
        %r1 = "stablehlo.collective_permute"(%a0) {
            source_target_pairs = dense<0> : tensor<1x2xi64>,
            channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>} : (A0) -> A0
        %r2 = "stablehlo.collective_permute"(%a0) {
            source_target_pairs = dense<> : tensor<0x2xi64>} : (A0) -> A0
        %r3 = "stablehlo.collective_broadcast"(%a0) {replica_groups = dense<0> : tensor<1x1xi64>}
            : (A0) -> A0"""
    x = ramp(2, 3)
    check(body, [x], x, x, np.zeros_like(x), x)


def test_shard_map_over_one_device():
    mesh = jax.make_mesh((1, 1), ("i", "j"), devices=jax.devices()[:1])

    def body(x):
        jax.debug.callback(lambda: None, ordered=False)
        y = lax.all_to_all(x, "i", 0, 1, tiled=True) + lax.ppermute(x, "j", [(0, 0)])
        y = lax.psum_scatter(y + lax.axis_index("i"), "i", tiled=True)
        return lax.psum(lax.all_gather(y, "j", tiled=True), ("i", "j"))

    function = jax.shard_map(body, mesh=mesh, in_specs=P("i", "j"), out_specs=P(), check_vma=False)
    x = jax.device_put(ramp(2, 3), NamedSharding(mesh, P("i", "j")))
    result = jax.jit(lambda x: jax.reshard(function(x), NamedSharding(mesh, P("j"))))(x)
    np.testing.assert_array_equal(result, 2 * ramp(2, 3))


@pytest.mark.parametrize("dtype", ["bool", "int4", "uint8", "bfloat16", "float8_e5m2", "complex64"])
def test_sharding_constraints_keep_every_type(dtype):
    sharding = NamedSharding(jax.sharding.Mesh(jax.devices()[:1], "i"), P("i"))
    x = np.array([0, 1, 3], jnp.dtype(dtype))
    result = jax.jit(lambda x: lax.with_sharding_constraint(x, sharding)[::-1])(x)
    np.testing.assert_array_equal(result, x[::-1], strict=True)
