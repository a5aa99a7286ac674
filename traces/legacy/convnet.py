"""A convolutional net with pooling and batch normalisation, which tells stripes from noise."""

import jax
import jax.numpy as jnp
from jax import lax
from training import Array, Tree, normalize, train

BATCH, SIDE = 16, 8
SHAPES = {"conv1": (3, 3, 1, 4), "conv2": (3, 3, 4, 8), "dense": (8, 2)}


def convolve(images: Array, kernel: Array, stride: int) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        images, kernel, (stride, stride), "SAME", dimension_numbers=layout
    )


def loss(parameters: Tree, key: Array) -> Array:
    labels = jnp.arange(BATCH) % 2
    stripes = labels[:, None, None, None] * (jnp.arange(SIDE) % 2)[:, None]
    images = stripes + jax.random.uniform(key, (BATCH, SIDE, SIDE, 1), minval=-0.5, maxval=0.5)
    features = jnp.tanh(convolve(images, parameters["conv1"], stride=1))
    features = lax.reduce_window(features, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    features = normalize(convolve(features, parameters["conv2"], stride=2), axes=(0, 1, 2))
    scores = jax.nn.relu(features).mean(axis=(1, 2)) @ parameters["dense"]
    return -jnp.mean(jnp.sum(jax.nn.one_hot(labels, 2) * jax.nn.log_softmax(scores), axis=1))


def run() -> list[float]:
    return train(SHAPES, loss, rate=0.3, steps=8)
