"""Trains a small network on all of JAX's devices. It stands for your program in the manual.

tpurr run -- python examples/train.py
"""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

FEATURES = 32
ROWS_PER_DEVICE = 16
LEARNING_RATE = 0.1

Weights = list[jax.Array]


def loss_of(weights: Weights, x: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - jnp.sin(x)) ** 2)


@jax.jit
def train_step(weights: Weights, x: jax.Array) -> tuple[Weights, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [w - LEARNING_RATE * g for w, g in zip(weights, gradients)], loss


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--width", type=int, default=128)
    options = parser.parse_args()

    mesh = Mesh(np.array(jax.devices()), ("batch",))
    random = np.random.default_rng(0)

    def normal(rows: int, columns: int, scale: float, *axes: str) -> jax.Array:
        values = scale * random.standard_normal((rows, columns), np.float32)
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(values.shape, sharding, lambda part: values[part])

    weights = [normal(FEATURES, options.width, 0.1), normal(options.width, FEATURES, 0.1)]
    losses = []
    for _ in range(options.steps):
        batch = normal(ROWS_PER_DEVICE * mesh.size, FEATURES, 1, "batch")
        weights, loss = train_step(weights, batch)
        losses.append(float(loss))
    print(
        f"process {jax.process_index()} has {jax.local_device_count()} of {mesh.size} devices "
        f"({jax.devices()[0].device_kind}): the loss fell from {losses[0]:.4f} to {losses[-1]:.4f}"
    )


if __name__ == "__main__":
    main()
