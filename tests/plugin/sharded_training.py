"""Trains an MLP on a 2x2 mesh, leaving the shardings of the results to the compiler."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
random = np.random.default_rng(0)


def sharded(shape, *axes):
    values = random.normal(0, 0.3, shape).astype(np.float32)
    return jax.device_put(values, NamedSharding(mesh, PartitionSpec(*axes)))


def loss(weights, batch):
    return jnp.mean((jnp.tanh(batch @ weights[0]) @ weights[1] - batch) ** 2)


@jax.jit(donate_argnums=0)
def step(weights, batch):
    value, gradients = jax.value_and_grad(loss)(weights, batch)
    return [w - 0.1 * g for w, g in zip(weights, gradients)], value, jnp.sort(batch.T @ batch)


weights = [sharded((8, 16), None, "model"), sharded((16, 8), "model")]
for _ in range(6):
    weights, *results = step(weights, sharded((12, 8), "data"))
    jax.device_get(results)
jax.device_get(weights)


# Compilers differ in how they shard results such as these.
@jax.jit
def rearrange(x):
    return x.reshape(64), x[::-1], x[2:6], jnp.pad(x, 2), x[jnp.arange(4)], jnp.diag(x), x.argmax(1)


double = jax.jit(lambda arrays: [2 * array for array in arrays], donate_argnums=0)
jax.device_get(double(rearrange(sharded((8, 8), "data", "model"))))
