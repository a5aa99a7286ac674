"""Encoded HloModuleProtos, built by XLA."""

import numpy as np
from jaxlib import xla_client

ops = xla_client.ops
VECTOR = xla_client.Shape.array_shape(np.dtype(np.float32), (4,))


def build(name, body):
    builder = xla_client.XlaBuilder(name)
    return builder.build(body(builder, ops.Parameter(builder, 0, VECTOR)))


def square():
    """Of four floats."""
    return build("square", lambda _, x: ops.Mul(x, x)).as_serialized_hlo_module_proto()


def endless():
    """Takes four floats, and never returns."""
    condition = build("always", lambda builder, _: ops.Constant(builder, np.bool_(True)))
    body = build("negate", lambda _, x: ops.Neg(x))
    loop = build("endless", lambda _, x: ops.While(condition, body, x))
    return loop.as_serialized_hlo_module_proto()
