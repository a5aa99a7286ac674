"""A perceptron with dropout, which learns which of a point's first coordinates is largest."""

import jax
import jax.numpy as jnp
from training import Array, Tree, train

BATCH, INPUTS, HIDDEN, CLASSES = 64, 8, 32, 4
SHAPES = {"w1": (INPUTS, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, CLASSES), "b2": (CLASSES,)}


def loss(parameters: Tree, key: Array) -> Array:
    noise = jax.random.uniform(key, (BATCH, INPUTS + HIDDEN), minval=-1)
    points, kept = noise[:, :INPUTS], noise[:, INPUTS:] > -0.8
    labels = jnp.argmax(points[:, :CLASSES], axis=1)
    hidden = jnp.where(kept, jax.nn.relu(points @ parameters["w1"] + parameters["b1"]), 0)
    scores = jax.nn.log_softmax(hidden @ parameters["w2"] + parameters["b2"])
    return -jnp.mean(jnp.take_along_axis(scores, labels[:, None], axis=1))


def run() -> list[float]:
    return train(SHAPES, loss, rate=0.5, steps=12)
