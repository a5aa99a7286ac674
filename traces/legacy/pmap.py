"""The perceptron on eight cores, each with batches of its own."""

# JAX's collectives have no type annotations.
# mypy: allow-untyped-calls

import jax
import mlp
import numpy as np
from jax import lax
from training import Array, Tree, descend, weights

CORES = 8
RING = [(core, (core + 1) % CORES) for core in range(CORES)]


def start(seed: Array) -> tuple[Tree, Array]:
    return weights(jax.random.PRNGKey(0), mlp.SHAPES), jax.random.PRNGKey(seed)


def step(parameters: Tree, key: Array) -> tuple[Tree, Array, Array]:
    key, batch_key = jax.random.split(key)
    value, gradients = jax.value_and_grad(mlp.loss)(parameters, batch_key)
    parameters = descend(parameters, lax.pmean(gradients, "cores"), rate=1.0)
    return parameters, lax.ppermute(key, "cores", RING), lax.all_gather(value, "cores").mean()


def run() -> list[float]:
    parameters, keys = jax.pmap(start)(np.arange(CORES, dtype=np.int32))
    compiled = jax.pmap(step, axis_name="cores")
    losses = []
    for _ in range(4):
        parameters, keys, values = compiled(parameters, keys)
        losses.append(float(np.asarray(values)[0]))
    return losses
