"""A small transformer, and three ways to shard its training over the axes "x" and "y"."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

HEADS = 4
VOCABULARY = 32

# The axes of the batch, of the model's width, and of its heads and hidden units.
PLANS = {
    "data parallel": (("x", "y"), None, None),
    "tensor parallel": ("x", None, "y"),
    "fully sharded": ("x", "x", "y"),
}


def make_parameters(width, layers=2):
    random = np.random.default_rng(0)

    def matrix(*shape):
        return random.standard_normal(shape, np.float32) / np.float32(np.sqrt(shape[-2]))

    blocks = {name: matrix(layers, width, width) for name in ("query", "key", "value", "mix")}
    blocks["up"] = matrix(layers, width, 4 * width)
    blocks["down"] = matrix(layers, 4 * width, width)
    blocks["scale"] = np.ones((layers, width), np.float32)
    return {"embedding": matrix(VOCABULARY, width), "blocks": blocks}


def make_batch(length=8):
    return np.random.default_rng(1).integers(VOCABULARY, size=(8, length + 1), dtype=np.int32)


def place(mesh, plan, parameters, tokens):
    """The first state of train_step(), and its tokens."""
    batch, width, model = PLANS[plan]
    blocks = dict.fromkeys(("query", "key", "value", "up"), P(None, width, model))
    blocks |= dict.fromkeys(("mix", "down"), P(None, model, width)) | {"scale": P()}
    specs = {"embedding": P(model, width), "blocks": blocks}
    shardings = jax.tree.map(lambda spec: NamedSharding(mesh, spec), ((specs, specs), P(batch)))
    state = parameters, jax.tree.map(np.zeros_like, parameters)
    return jax.device_put((state, tokens), shardings)


def block(x, weights):
    normal = x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * weights["scale"]
    heads = (normal @ weights[name] for name in ("query", "key", "value"))
    attended = jax.nn.dot_product_attention(
        *(array.reshape(*x.shape[:2], HEADS, -1) for array in heads), is_causal=True
    )
    x += attended.reshape(x.shape) @ weights["mix"]
    return x + jax.nn.gelu(x @ weights["up"]) @ weights["down"], None


def cross_entropy(parameters, tokens):
    x, _ = jax.lax.scan(block, parameters["embedding"][tokens[:, :-1]], parameters["blocks"])
    scores = jax.nn.log_softmax(x @ parameters["embedding"].T)
    return -jnp.take_along_axis(scores, tokens[:, 1:, None], -1).mean()


def train_step(state, tokens):
    """Gradient descent with momentum. No result's sharding is stated."""
    parameters, velocity = state
    loss, gradients = jax.value_and_grad(cross_entropy)(parameters, tokens)
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
    return (jax.tree.map(lambda p, v: p - 0.05 * v, parameters, velocity), velocity), loss
