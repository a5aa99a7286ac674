"""Trains a small model on the first platform, and prints a hash of every bit that it computed."""

import hashlib
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.layout import Format, Layout

STEPS = 20


def loss_of(weights, x):
    return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x[:, :2]) ** 2)


def train_step(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)], loss


def train(replicated, by_rows):
    random = np.random.default_rng(0)
    weights = [random.normal(size=size).astype(np.float32) / 4 for size in [(8, 32), (32, 2)]]
    weights = jax.device_put(weights, replicated)
    step = jax.jit(train_step, donate_argnums=0, out_shardings=replicated)
    for _ in range(STEPS):
        # Transposed, so that the upload has strides.
        x = random.normal(size=(8, 16)).astype(np.float32).T
        weights, loss = step(weights, jax.device_put(x, by_rows))
        yield loss
    yield from weights


def results(mode):
    if mode == "sharded":
        mesh = jax.sharding.Mesh(jax.devices(), "rows")
        yield from train(jax.NamedSharding(mesh, jax.P()), jax.NamedSharding(mesh, jax.P("rows")))
        return
    device = jax.sharding.SingleDeviceSharding(jax.devices()[1])
    yield from train(device, device)
    by_columns = Format(Layout(major_to_minor=(1, 0)), device)
    yield jax.jit(jnp.negative, out_shardings=by_columns)(np.arange(6.0).reshape(2, 3))


if __name__ == "__main__":
    digest = hashlib.sha256()
    for mode in sys.argv[1:]:
        for result in results(mode):
            digest.update(np.asarray(result).tobytes())
    print(digest.hexdigest())
