"""Writes programs/*.mlirbc, from the functions below and from programs/*.mlir.

Run it with JAX 0.10.2. It needs no TPU.
"""

import os
from pathlib import Path

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from jax.sharding import AxisType, Mesh, NamedSharding, SingleDeviceSharding
from jax.sharding import PartitionSpec as P
from jaxlib import _jax
from jaxlib.mlir.dialects import stablehlo

PROGRAMS = Path(__file__).with_name("programs")
VERSION = "1.17.0"
OLDER_VERSIONS = {"versions": ["0.9.0", "0.15.0", "1.0.0", "1.8.0"]}

# Compiled under a name of its own, so that the tests can name its lines.
MODEL = """\
def layer(x, w):
    y = x @ w
    return jnp.tanh(y)
def step(x, w):
    return layer(x, w) + x
def foreign(x, gain):
    return jax.ffi.ffi_call("foreign", x)(x, gain=gain)
"""


def model(blank_lines=0):
    names = {"jax": jax, "jnp": jnp}
    exec(compile("\n" * blank_lines + MODEL, "model.py", "exec"), names)
    return names


def control(x):
    x = lax.while_loop(lambda y: y[0, 0] < 9, lambda y: y + x, x)
    return lax.cond(x[0, 0] > 0, lambda: jnp.sort(x), lambda: jnp.cumsum(x, 0))


def linalg(x):
    return (
        lax.linalg.eigh(x, lower=False, symmetrize_input=False),
        lax.top_k(x, 2),
        lax.approx_max_k(x, 2, reduction_dimension=0),
        lax.erf(x),
        lax.sinh(x),
        lax.dot(x, x, precision=lax.DotAlgorithmPreset.BF16_BF16_F32_X3),
        lax.exp(x, accuracy=lax.AccuracyMode.HIGHEST),
        lax.bitcast_convert_type(x, np.int32),
        lax.bitcast_convert_type(x, np.uint8),
    )


def sharded(device_count):
    mesh = Mesh(jax.devices()[:device_count], "i")
    total = jax.shard_map(lambda x: lax.psum(x, "i"), mesh=mesh, in_specs=P("i"), out_specs=P())

    def function(x):
        narrow = x.astype(jnp.float8_e4m3fn)
        return total(x), lax.with_sharding_constraint(narrow, NamedSharding(mesh, P("i")))

    return jax.jit(function)


def unreduced():
    mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(AxisType.Explicit,) * 2)
    terms = P(unreduced={"y"})
    body = jax.shard_map(
        lambda x, s: (lax.psum(x, "y"), s),
        mesh=mesh,
        in_specs=(P("x", unreduced={"y"}), terms),
        out_specs=(P("x"), terms),
    )
    return jax.jit(body).trace(
        jax.ShapeDtypeStruct((4, 4), "f4", sharding=NamedSharding(mesh, P("x", unreduced={"y"}))),
        jax.ShapeDtypeStruct((), "f4", sharding=NamedSharding(mesh, terms)),
    )


def jax_programs():
    x = jax.ShapeDtypeStruct((4, 4), np.float32)
    host = SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
    yield "step", jax.jit(model()["step"], donate_argnums=1).trace(x, x)
    yield "offload", jax.jit(jnp.negative, out_shardings=host).trace(x)
    yield "control", jax.jit(control).trace(x)
    yield "linalg", jax.jit(linalg).trace(x)
    yield "shard_map_1", sharded(1).trace(x)
    yield "shard_map_2", sharded(2).trace(x)
    yield "unreduced", unreduced()
    jax.config.update("jax_use_shardy_partitioner", False)
    yield "gspmd", sharded(4).trace(x)
    jax.config.update("jax_use_shardy_partitioner", True)
    for name, blank_lines, gain in ("foreign", 0, 2), ("foreign_moved", 3, 2), ("foreign_3", 0, 3):
        yield name, jax.jit(model(blank_lines)["foreign"], static_argnums=1).trace(x, gain)


def main():
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    jax.config.update("jax_traceback_in_locations_limit", 2)
    for name, traced in jax_programs():
        text = traced.lower(lowering_platforms=("tpu",)).as_text(debug_info=True)
        code = _jax.mlir.serialize_portable_artifact(text, VERSION, use_mixed_serialization=True)
        (PROGRAMS / f"{name}.mlirbc").write_bytes(code)
    for path in PROGRAMS.glob("*.mlir"):
        older = {f"{path.stem}_{version}": version for version in OLDER_VERSIONS.get(path.stem, [])}
        for name, version in {path.stem: VERSION, **older}.items():
            code = stablehlo.serialize_portable_artifact_str(path.read_text(), version)
            (PROGRAMS / f"{name}.mlirbc").write_bytes(code)


if __name__ == "__main__":
    main()
