"""Trains the tests' transformer, fully sharded, on a 2x4 mesh of the plugin in argv[1]."""

import sys
from pathlib import Path

import jax
import numpy as np
from jax._src import xla_bridge

sys.path.append(str(Path(__file__).parents[1] / "jax"))
from transformer import make_batch, make_parameters, place, train_step  # noqa: E402

xla_bridge.register_plugin("xcpu", library_path=sys.argv[1], options={"cpu_device_count": 8})
mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 4), ("x", "y"))
state, tokens = place(mesh, "fully sharded", make_parameters(width=16), make_batch())
step = jax.jit(train_step, donate_argnums=0)
for _ in range(3):
    state, loss = step(state, tokens)
    float(loss)
jax.device_get(state)
