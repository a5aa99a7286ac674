"""Trains a small Flax classifier with Optax, and prints its losses as JSON.

tpurr record -o traces/flax-mlp.trace --force --on sim://v5e-1 -- python traces/flax_mlp.py
"""

import json
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax

STEPS = 40
BATCH = 64
FEATURES = 32
WIDTH = 128
CLASSES = 8

Batch = tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(2):
            x = nn.gelu(nn.LayerNorm()(nn.Dense(WIDTH)(x)))
        return nn.Dense(CLASSES)(x)


def make_batches(count: int) -> list[Batch]:
    """Points, each labelled by the nearest of a few fixed directions."""
    random = np.random.default_rng(0)
    directions = random.normal(size=(FEATURES, CLASSES))
    points = random.normal(size=(count, BATCH, FEATURES)).astype(np.float32)
    return [(x, (x @ directions).argmax(axis=1).astype(np.int32)) for x in points]


def train() -> list[float]:
    model = Classifier()
    optimizer = optax.adamw(3e-3)
    batches = make_batches(4)

    @jax.jit
    def initialize(x: jax.Array) -> tuple[Any, Any]:
        parameters = model.init(jax.random.key(0), x)
        return parameters, optimizer.init(parameters)

    def loss_of(parameters: Any, batch: Batch) -> Any:
        logits = model.apply(parameters, batch[0])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch[1]).mean()

    def train_step(parameters: Any, state: Any, batch: Batch) -> tuple[Any, Any, jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(parameters, batch)
        updates, state = optimizer.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), state, loss

    step = jax.jit(train_step, donate_argnums=(0, 1))
    parameters, state = initialize(batches[0][0])
    losses = []
    for i in range(STEPS):
        parameters, state, loss = step(parameters, state, batches[i % len(batches)])
        losses.append(float(loss))
    return losses


if __name__ == "__main__":
    # Programs carry their source files' paths. Keep only the names.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    print(json.dumps(train()))
