"""A JAX program that checks its own results against NumPy, for running on a real plugin."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

devices = jax.devices()
assert len(devices) == 6, devices
assert "tpurr" not in devices[0].client.platform_version
x = np.arange(48, dtype=np.float32).reshape(6, 8)

product, transposed = jax.jit(lambda a: (a @ a.T, a.T))(x)
np.testing.assert_array_equal(product, x @ x.T)
np.testing.assert_array_equal(transposed, x.T)

step = jax.jit(lambda a: a * 2 + 1, donate_argnums=0)
first = state = jax.device_put(x, devices[3])
for _ in range(10):
    state = step(state)
assert first.is_deleted()
assert state.devices() == {devices[3]}
np.testing.assert_array_equal(jax.device_put(state, devices[1]), x * 1024 + 1023)

# JAX writes this op in a form that depends on the plugin's version of StableHLO.
np.testing.assert_array_equal(jax.lax.top_k(x, 1)[0], x[:, -1:])

small = np.array([-8, -1, 0, 7], jnp.int4)
np.testing.assert_array_equal(jax.device_put(small), small)
assert np.asarray(jax.device_put(np.zeros((0, 3), np.float32))).shape == (0, 3)

pinned = jax.sharding.SingleDeviceSharding(devices[2], memory_kind="pinned_host")
np.testing.assert_array_equal(jax.device_put(jax.device_put(x, devices[2]), pinned), x)

# The result's sharding is the plugin's choice, and the mesh is not in the order of the cores.
mesh = Mesh(np.array(devices[::-1]).reshape(3, 2), ("rows", "columns"))
sharded = jax.device_put(x, NamedSharding(mesh, PartitionSpec("rows", "columns")))
tripled, total = jax.jit(lambda a: (a * 3, a.sum()))(sharded)
assert tripled.sharding.is_equivalent_to(sharded.sharding, 2)
np.testing.assert_array_equal(tripled, x * 3)
assert total == x.sum()
print("all is well")
