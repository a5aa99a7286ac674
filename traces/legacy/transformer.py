"""A causal transformer that learns to continue sorted sequences.

Its embedding is a gather, whose gradient is a scatter; its layers are a loop.
"""

import jax
import jax.numpy as jnp
from jax import lax
from training import Array, Tree, normalize, train

BATCH, LENGTH, WORDS, WIDTH, HEADS, LAYERS = 32, 8, 12, 8, 2, 2
STEEP = 2.2
SHAPES = {
    "embedding": (WORDS, WIDTH),
    "position": (LENGTH, WIDTH),
    "attention": (LAYERS, 3, WIDTH, HEADS, WIDTH // HEADS),
    "dense": (LAYERS, WIDTH, WIDTH),
}


def layer(states: Array, parameters: tuple[Array, Array]) -> tuple[Array, None]:
    attention, dense = parameters
    query, key, value = jnp.einsum("blw,pwhd->pbhld", normalize(states, (2,)), attention)
    scores = jnp.einsum("bhld,bhmd->bhlm", query, key) / (WIDTH // HEADS) ** 0.5
    scores = jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -1e9)
    mixed = jnp.einsum("bhlm,bhmd->blhd", jax.nn.softmax(scores), value).reshape(states.shape)
    return states + jax.nn.gelu(mixed @ dense), None


def loss(parameters: Tree, key: Array) -> Array:
    draws = jax.random.uniform(key, (BATCH, LENGTH + 1), maxval=WORDS)
    words = jnp.sort(draws.astype(jnp.int32), axis=1)
    states = parameters["embedding"][words[:, :-1]] + parameters["position"]
    states, _ = lax.scan(layer, states, (parameters["attention"], parameters["dense"]))
    scores = jax.nn.log_softmax(states @ parameters["embedding"].T)
    surprise = -jnp.mean(jnp.take_along_axis(scores, words[:, 1:, None], axis=2))
    # A branch on data: the first steps, whose loss is high, count for more.
    return lax.cond(surprise > STEEP, lambda s: 1.5 * s - STEEP / 2, lambda s: s, surprise)


def run() -> list[float]:
    return train(SHAPES, loss, rate=0.8, steps=10)
