"""What the models share: their types, and stochastic gradient descent."""

import math
from typing import Any, Callable

import jax

Array = Any
Tree = Any
Loss = Callable[[Tree, Array], Array]


def weights(key: Array, shapes: dict[str, tuple[int, ...]]) -> Tree:
    """Normally distributed arrays, cut from one draw so that the program stays small."""
    sizes = [math.prod(shape) for shape in shapes.values()]
    noise = 0.3 * jax.random.normal(key, (sum(sizes),))
    starts = [sum(sizes[:i]) for i in range(len(sizes))]
    return {
        name: noise[start : start + size].reshape(shape)
        for (name, shape), start, size in zip(shapes.items(), starts, sizes)
    }


def normalize(values: Array, axes: tuple[int, ...]) -> Array:
    centred = values - values.mean(axes, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(axes, keepdims=True) + 1e-5)


def descend(parameters: Tree, gradients: Tree, rate: float) -> Tree:
    return jax.tree_util.tree_map(lambda value, slope: value - rate * slope, parameters, gradients)


def train(shapes: dict[str, tuple[int, ...]], loss: Loss, rate: float, steps: int) -> list[float]:
    """Trains on one core. `loss` draws its own batch from the key that it is given."""

    def start() -> tuple[Tree, Array]:
        return weights(jax.random.PRNGKey(0), shapes), jax.random.PRNGKey(1)

    def step(parameters: Tree, key: Array) -> tuple[Tree, Array, Array]:
        key, batch_key = jax.random.split(key)
        value, gradients = jax.value_and_grad(loss)(parameters, batch_key)
        return descend(parameters, gradients, rate), key, value

    parameters, key = jax.jit(start)()
    compiled = jax.jit(step)
    losses = []
    for _ in range(steps):
        parameters, key, value = compiled(parameters, key)
        losses.append(float(value))
    return losses
