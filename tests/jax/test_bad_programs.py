"""A program that cannot be run is a Python exception that names the op and its source line."""

import inspect
import re

import jax
import jax.extend.backend
import numpy as np
import pytest
from jax import numpy as jnp
from jax.errors import JaxRuntimeError

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def device_still_works():
    yield
    assert jax.default_backend() == "tpu"
    np.testing.assert_array_equal(jnp.asarray(X) * 2, X * 2)


def line_of(function):
    """A pattern for the last line of `function`."""
    lines, first = inspect.getsourcelines(function)
    return f"{re.escape(__file__)}:{first + len(lines) - 1}"


def compile_text(text):
    client = jax.extend.backend.get_backend()
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    return client.compile_and_load(text, client.local_devices()[:1], options)


def test_unknown_custom_call():
    def model(x):
        return jax.ffi.ffi_call("my_kernel", x)(x, gain=2)

    with pytest.raises(JaxRuntimeError, match=f"UNIMPLEMENTED.*my_kernel.* at {line_of(model)}"):
        jax.jit(model)(X)


def test_ill_typed_custom_call():
    def model(x):
        return jax.ffi.ffi_call("Qr", (x, x))(x)

    with pytest.raises(JaxRuntimeError, match=f"(?i)INVALID_ARGUMENT.*Qr at {line_of(model)}"):
        jax.jit(model)(X)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (
            '"stablehlo.infeed"(%t) : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)',
            "infeed at model.py:7",
        ),
        (
            "stablehlo.dynamic_reshape %x, %n : (tensor<4xf32>, tensor<1xi32>) -> tensor<?xf32>",
            "dynamic_reshape at model.py:7: dynamic shapes are not supported",
        ),
        (
            "stablehlo.dynamic_pad %x, %s, %n, %n, %n : (tensor<4xf32>, tensor<f32>, "
            "tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<9xf32>",
            "dynamic_pad with sizes that are not constants at model.py:7",
        ),
        (
            '"stablehlo.recv"(%t)'
            " {channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,"
            " source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>}"
            " : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)",
            "recv between devices at model.py:7",
        ),
    ],
    ids=["infeed", "dynamic_shape", "dynamic_padding", "recv"],
)
def test_unsupported_op(op, words):
    results = op.rsplit("-> ", 1)[1].strip("()").split(", ")
    text = f"""
        func.func @main(%x: tensor<4xf32>, %s: tensor<f32>, %n: tensor<1xi32>) -> {results[0]} {{
          %t = stablehlo.after_all : !stablehlo.token
          %r:{len(results)} = {op} loc("model.py":7:1)
          return %r#0 : {results[0]}
        }}"""
    with pytest.raises(JaxRuntimeError, match=f"UNIMPLEMENTED.*{words}"):
        compile_text(text)


def test_endless_nesting():
    calls = "".join(
        f"func.func private @f{i}() {{ call @f{i + 1}() : () -> ()\n return }}" for i in range(300)
    )
    main = "func.func @main() { call @f0() : () -> ()\n return }"
    with pytest.raises(JaxRuntimeError, match="INVALID_ARGUMENT.*nest more than 200 deep"):
        compile_text(main + calls + "func.func private @f300() { return }")


def add(x, y):
    return x + y


def load_edited(edit):
    """JAX verifies what it compiles, so a damaged program has to come in a saved executable."""
    client = jax.extend.backend.get_backend()
    saved = client.serialize_executable(jax.jit(add).lower(X, X).compile().runtime_executable())
    edited = edit(saved)
    assert edited != saved
    return client.deserialize_executable(edited, client.local_devices()[:1], None)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"add_v1", b"and_v1", f"INVALID_ARGUMENT.*and at {line_of(add)}"),
        (b"add_v1", b"add_v7", f"UNIMPLEMENTED.*add_v7 at {line_of(add)}"),
        (b"StableHLO_v1.", b"StableHLO_v7.", "UNIMPLEMENTED.*is newer"),
    ],
    ids=["ill_typed", "unknown_op", "newer_version"],
)
def test_edited_program(old, new, words):
    with pytest.raises(JaxRuntimeError, match=words):
        load_edited(lambda saved: saved.replace(old, new))


def test_truncated_program():
    def cut_sections(saved):
        # The first section now claims more bytes than the program has.
        size = saved.index(b"\0", saved.index(b"StableHLO_v")) + 2
        return saved[:size] + b"\xfe\xff" + saved[size + 2 :]

    with pytest.raises(JaxRuntimeError, match="INVALID_ARGUMENT.*truncated"):
        load_edited(cut_sections)
