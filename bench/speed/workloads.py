"""The programs that are timed, written as users write them, and how their results are judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import models
import numpy as np
import optax
from jax import lax


@dataclass
class Workload:
    """`step(state, *inputs)` returns the next state and a result. The state is donated."""

    step: Callable[..., tuple[Any, Any]]
    state: Any
    inputs: tuple[Any, ...]
    # The error that each array may have, relative to its norm: with the peer's arithmetic, and
    # with the operands of products rounded to bf16, as they are on a TPU.
    exact_tolerance: float = 1e-4
    tpu_tolerance: float = 1e-4


def relative_error(arrays: list[Any], expected: list[Any]) -> float:
    """The worst of any array, relative to its norm. Integers must be equal."""

    def error(array: Any, wanted: Any) -> float:
        if array.shape != wanted.shape or array.dtype != wanted.dtype:
            return math.inf
        if array.dtype.kind in "biu":
            return 0 if np.array_equal(array, wanted) else math.inf
        array, wanted = array.astype(np.float64), wanted.astype(np.float64)
        ratio = np.sqrt(np.sum((array - wanted) ** 2) / max(np.sum(wanted**2), 1e-300))
        return float(np.nan_to_num(ratio, nan=math.inf))

    return max(map(error, arrays, expected)) if len(arrays) == len(expected) else math.inf


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def integers(limit: int, *shape: int) -> Any:
    return np.random.default_rng([limit, *shape]).integers(limit, size=shape, dtype=np.int32)


def initial(model: Any, *inputs: Any) -> Any:
    """A model's variables, drawn on the host so that every side starts from the same ones."""
    random = np.random.default_rng(0)

    def draw(path: Any, leaf: Any) -> Any:
        if path[-1].key in ("scale", "var"):
            return np.ones(leaf.shape, leaf.dtype)
        fan_in = np.prod(leaf.shape[:-1]) if leaf.ndim > 1 else 1e4
        return random.standard_normal(leaf.shape, np.float32) / np.float32(np.sqrt(fan_in))

    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), *inputs))
    return jax.tree.map_with_path(draw, shapes)


def zero_state(optimiser: Any, parameters: Any) -> Any:
    shapes = jax.eval_shape(optimiser.init, parameters)
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)


def stateless(function: Callable[..., Any], *inputs: Any, **tolerances: float) -> Workload:
    return Workload(lambda state, *inputs: (state, function(*inputs)), (), inputs, **tolerances)


def training(model: Any, optimiser: Any, batch: Any, labels: Any, exact: float = 0.01) -> Workload:
    """Rounding moves some activations across zero, and gradients differ by that much."""

    def loss(parameters: Any, statistics: Any, batch: Any, labels: Any) -> Any:
        variables = {"params": parameters, **statistics}
        logits, statistics = model.apply(variables, batch, mutable=["batch_stats"])
        losses = optax.softmax_cross_entropy_with_integer_labels(logits.astype("float32"), labels)
        return losses.mean(), statistics

    def step(state: Any, batch: Any, labels: Any) -> Any:
        parameters, statistics, moments = state
        gradient = jax.value_and_grad(loss, has_aux=True)
        (value, statistics), gradients = gradient(parameters, statistics, batch, labels)
        updates, moments = optimiser.update(gradients, moments, parameters)
        return (optax.apply_updates(parameters, updates), statistics, moments), value

    statistics = initial(model, batch)
    parameters = statistics.pop("params")
    state = parameters, statistics, zero_state(optimiser, parameters)
    return Workload(step, state, (batch, labels), exact, 0.2)


def mlp() -> Workload:
    """Adam on 784-512-512-10, batch 128"""
    return training(models.Mlp(), optax.adam(1e-4), normal(128, 784), integers(10, 128))


def transformer(dtype: Any = jnp.float32, exact: float = 0.01) -> Workload:
    """AdamW on 2 layers of width 256, 4 sequences of 128 tokens"""
    model = models.Transformer(dtype=dtype)
    tokens = integers(model.vocabulary, 4, 129)
    return training(model, optax.adamw(1e-4), tokens[:, :-1], tokens[:, 1:], exact)


def transformer_bf16() -> Workload:
    """The same in bf16, with f32 parameters"""
    return transformer(jnp.bfloat16, exact=0.1)


def convnet() -> Workload:
    """Momentum on 3 convolutions with pooling, 32 images of 32x32"""
    optimiser = optax.sgd(1e-4, momentum=0.9)
    return training(models.ConvNet(), optimiser, normal(32, 32, 32, 3), integers(10, 32))


def resnet() -> Workload:
    """The same on residual, strided and depthwise blocks with batch norm, 16 images"""
    optimiser = optax.sgd(1e-4, momentum=0.9)
    return training(models.ResNet(), optimiser, normal(16, 32, 32, 3), integers(10, 16))


def recurrent() -> Workload:
    """An LSTM of width 64 scanned over 256 steps, batch 8"""
    model, sequence = models.Recurrent(), normal(8, 256, 32)
    return stateless(model.apply, initial(model, sequence), sequence, tpu_tolerance=0.03)


def scalar_loop() -> Workload:
    """A while loop of 100,000 steps on scalars"""

    def body(carry: Any) -> Any:
        i, x = carry
        return i + 1, jnp.where(i % 3 == 0, x * 0.5, x + 1.0)

    def count(limit: Any) -> Any:
        return lax.while_loop(lambda carry: carry[0] < limit, body, (0, 0.0))

    return stateless(count, np.int32(100_000))


def optimiser() -> Workload:
    """Clipping and AdamW on 3.7 million parameters in 53 arrays"""
    chain = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))
    parameters = initial(models.Transformer(layers=4), integers(10, 1, 128))

    def step(state: Any, gradients: Any) -> Any:
        updates, moments = chain.update(gradients, state[1], state[0])
        return (optax.apply_updates(state[0], updates), moments), ()

    gradients = jax.tree.map(lambda leaf: normal(*leaf.shape), parameters)
    return Workload(step, (parameters, zero_state(chain, parameters)), (gradients,))


def random() -> Workload:
    """A million normal numbers, and dropout on as many"""

    def step(key: Any, x: Any) -> Any:
        key, noise, mask = jax.random.split(key, 3)
        dropped = jnp.where(jax.random.bernoulli(mask, 0.9, x.shape), x / 0.9, 0)
        return key, (jax.random.normal(noise, x.shape), dropped)

    return Workload(step, np.array([0, 42], np.uint32), (normal(1024, 1024),))


def softmax() -> Workload:
    """Over rows of 2048x1024"""
    return stateless(jax.nn.softmax, normal(2048, 1024))


def normalisation() -> Workload:
    """Layer norm and its gradients on 2048x768"""
    model, x = nn.LayerNorm(), normal(2048, 768)

    def both(variables: Any, x: Any, cotangent: Any) -> Any:
        y, pull_back = jax.vjp(model.apply, variables, x)
        return y, pull_back(cotangent)

    return stateless(both, initial(model, x), x, normal(2048, 768, seed=1))


def sort() -> Workload:
    """A sort of 100,000 floats, and an argsort of rows of 128x512"""
    return stateless(lambda x, y: (jnp.sort(x), jnp.argsort(y)), normal(100_000), normal(128, 512))


def top_k() -> Workload:
    """The top 40 of 32 rows of 32,000"""
    return stateless(partial(lax.top_k, k=40), normal(32, 32_000))


def cumsum() -> Workload:
    """Along each axis of 1024x1024"""
    return stateless(lambda x: (jnp.cumsum(x, 0), jnp.cumsum(x, 1)), normal(1024, 1024))


def gather() -> Workload:
    """8192 rows of a 32,000x128 table, and 256 elements from each of 1024 rows"""

    def both(table: Any, tokens: Any, x: Any, columns: Any) -> Any:
        return table[tokens], jnp.take_along_axis(x, columns, axis=1)

    inputs = normal(32_000, 128), integers(32_000, 8192), normal(1024, 1024)
    return stateless(both, *inputs, integers(1024, 1024, 256))


def scatter() -> Workload:
    """8192 rows added to that table, and a segment sum of 250,000 elements"""

    def step(table: Any, tokens: Any, rows: Any, values: Any, segments: Any) -> Any:
        return table.at[tokens].add(rows), jax.ops.segment_sum(values, segments, 1000)

    inputs = integers(32_000, 8192), normal(8192, 128), normal(250_000), integers(1000, 250_000)
    return Workload(step, normal(32_000, 128), inputs)


def decoding() -> Workload:
    """A token for 4 sequences from 4 layers of width 256, with a key-value cache of 256"""
    model, tokens = models.Transformer(layers=4, decode=True), integers(1000, 4, 256)
    variables = initial(model, tokens)

    def rewind(cache: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf if leaf.ndim else leaf % tokens.shape[1], cache)

    def step(cache: Any, parameters: Any, token: Any) -> Any:
        logits, changed = model.apply(
            {"params": parameters, "cache": cache}, token, mutable="cache"
        )
        return rewind(changed["cache"]), logits

    cache = jax.tree.map(lambda leaf: leaf if leaf.ndim else np.int32(100), variables["cache"])
    return Workload(step, cache, (variables["params"], tokens[:, :1]), tpu_tolerance=0.03)


def tiny() -> Workload:
    """`2 * x + 1` on 8 floats"""
    return stateless(lambda x: 2 * x + 1, normal(8))


Workloads = dict[str, Callable[[], Workload]]
WORKLOADS: Workloads = {
    make.__name__: make
    for make in (
        *(mlp, transformer, transformer_bf16, convnet, resnet, recurrent, scalar_loop, optimiser),
        *(random, softmax, normalisation, sort, top_k, cumsum, gather, scatter, decoding, tiny),
    )
}
