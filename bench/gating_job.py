"""A short training job with two programs, and switches for the faults that a gate must catch."""

import argparse

import jax
import jax.numpy as jnp
import numpy as np

BATCH, WIDTH = 512, 128


def loss(layers: list[jax.Array], batch: jax.Array) -> jax.Array:
    for layer in layers:
        batch = jax.nn.gelu(batch @ layer)
    return jnp.mean(batch**2)


@jax.jit
def train(layers: list[jax.Array], batch: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    value, gradients = jax.value_and_grad(loss)(layers, batch)
    return [layer - 0.01 * gradient for layer, gradient in zip(layers, gradients)], value


@jax.jit
def embed(batch: jax.Array, up: jax.Array, down: jax.Array) -> jax.Array:
    """Matrix products alone, which the flags for generated loops do not slow."""
    return batch @ up @ down


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--hidden", type=int, default=WIDTH, help="the width of the middle layer")
    parser.add_argument("--log-loss", action="store_true", help="download the loss in every step")
    parser.add_argument("--ragged", action="store_true", help="end with a shorter batch")
    options = parser.parse_args()

    random = np.random.default_rng(0)

    def matrix(rows: int, columns: int) -> jax.Array:
        values = random.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)
        array: jax.Array = jax.device_put(values)
        return array

    layers = [matrix(WIDTH, options.hidden), matrix(options.hidden, WIDTH)]
    up, down = matrix(WIDTH, 4 * WIDTH), matrix(4 * WIDTH, WIDTH)
    batch = matrix(BATCH, WIDTH)
    for step in range(options.steps):
        if options.ragged and step == options.steps - 1:
            batch = matrix(BATCH - 12, WIDTH)
        layers, value = train(layers, embed(batch, up, down))
        value.block_until_ready()
        if options.log_loss:
            float(value)
    print(float(value))


if __name__ == "__main__":
    main()
