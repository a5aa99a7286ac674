"""Usage: make_programs.py

Writes axpy.hlo and axpy.mlirbc beside this file, with JAX 0.10. Both take a scalar and two arrays
of four floats, and return a * x + y and its sum.
"""

from pathlib import Path

import jax
import jax.numpy as jnp


def axpy(a: jax.Array, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
    result = a * x + y
    return result, result.sum()


def main() -> None:
    # Keeps this machine's paths out of the programs.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    arguments = jnp.float32(0), jnp.zeros(4), jnp.zeros(4)
    folder = Path(__file__).parent
    hlo = jax.jit(axpy).lower(*arguments).compiler_ir("hlo")
    assert hlo is not None
    (folder / "axpy.hlo").write_bytes(hlo.as_serialized_hlo_module_proto())
    exported = jax.export.export(jax.jit(axpy), platforms=["tpu"])(*arguments)
    (folder / "axpy.mlirbc").write_bytes(exported.mlir_module_serialized)


if __name__ == "__main__":
    main()
