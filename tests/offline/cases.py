"""A client that knows nothing of tpurr. Runs the named cases in order, and prints their outcomes.

An outcome is the bytes of each array that a case returns, in hexadecimal, or the text of its error.
A name may end in a prime, to run a case again.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import dispatch
from jax.experimental.layout import Format, Layout
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

X = np.linspace(-1, 2, 48, dtype=np.float32).reshape(4, 12)


def training(rate=0.25, x=X, donated=(0,), looks_at=None):
    def step(weights, batch):
        loss, gradient = jax.value_and_grad(lambda w: jnp.mean(jnp.tanh(batch @ w) ** 2))(weights)
        return weights - rate * gradient, loss

    step = jax.jit(step, donate_argnums=donated)
    weights, losses = jax.device_put(X.T / 7), []
    for index in range(5):
        before = weights
        weights, loss = step(weights, x + np.float32(index))
        assert before.is_deleted() == bool(donated)
        if index == looks_at:
            return weights
        losses.append(loss)
    return losses, weights


def other_element():
    x = X.copy()
    x[2, 3] = 9.5
    return training(x=x)


def lowered_by_platform():
    return jax.jit(lambda a: jax.lax.top_k(jnp.cumsum(a, 1) + jax.scipy.special.erf(a), 4))(X)


def sharded(scale=1):
    mesh = Mesh(np.array(jax.devices()[3::-1]).reshape(2, 2), ("rows", "columns"))
    x = jax.device_put(X * np.float32(scale), NamedSharding(mesh, P("rows", "columns")))
    results = jax.jit(lambda a: (jnp.exp(a), a @ a.T, a.sum(0), a.reshape(-1)))(x)
    return results, [np.array(result.sharding.shard_shape(result.shape)) for result in results]


def copies():
    first, second = jax.devices()[:2]
    there = jax.device_put(jnp.cos(jax.device_put(X, first)), second)
    pinned = jax.device_put(
        there, jax.sharding.SingleDeviceSharding(second, memory_kind="pinned_host")
    )
    small = jax.jit(lambda a: a.astype(jnp.int4))(X)
    return jnp.log1p(there), pinned, small, jnp.negative(np.zeros((0, 3), np.float32))


def layouts():
    first, second = (jax.sharding.SingleDeviceSharding(device) for device in jax.devices()[:2])
    columns = Layout(major_to_minor=(1, 0))
    result = jax.jit(jnp.cbrt, out_shardings=Format(columns, first))(X)
    order = np.array(result.format.layout.major_to_minor)
    return result, order, jnp.cumprod(jax.device_put(result, second), axis=0)


def sorting(stable=True):
    return jax.lax.sort((np.floor(X[0]), X[1]), is_stable=stable)


def one_of_two(hinted):
    """Both orders have the same set of hints."""
    return jax.jit(lambda a: [hinted[0](a), hinted[1](a + 1)])(X)


def sort_rows(stable):
    return lambda a: jax.lax.sort((jnp.floor(a), a), is_stable=stable)


def top_of_rows(recall):
    return lambda a: jax.lax.approx_max_k(a, 2, recall_target=recall)


def exponential(mode):
    return lambda a: jax.lax.exp(a, accuracy=mode)


STABILITIES = [sort_rows(True), sort_rows(False)]
RECALLS = [top_of_rows(0.5), top_of_rows(0.9)]
ACCURACIES = [exponential(jax.lax.AccuracyMode.HIGHEST), exponential(jax.lax.AccuracyMode.DEFAULT)]


def threads(order=1):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: np.asarray(jnp.sinh(X / i)), range(1, 9)[::order]))
    return results[::order]


def through_host(uploads_first=True):
    first, second = jnp.arctan(X), jnp.arcsinh(X)
    on_host = np.asarray(first), np.asarray(second)
    return jnp.hypot(*((on_host[0], second) if uploads_first else (first, on_host[1])))


def callback(function):
    seen = []

    def both(a):
        jax.debug.callback(lambda value: seen.append(np.array(value)), a * 3, ordered=True)
        return jax.pure_callback(lambda value: function(np.asarray(value)), a, a * 2) + 1

    result = jnp.square(jax.jit(both)(X))
    jax.effects_barrier()
    return result, seen


def stateful(count=2):
    draw = jax.jit(lambda: jax.lax.rng_uniform(0.0, 1.0, (8,)))
    return [np.asarray(draw()) for _ in range(count)]


def unknown_call():
    return jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((4,), jnp.float32))(X)


def pallas(factor=2.0):
    """No simulator compiles it, so a trace answers with the recorded error or with a miss."""
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import tpu as pltpu

    def kernel(x, result, scratch):
        scratch[...] = jnp.dot(x[...], x[...]) + jnp.full((128, 128), factor)

        @pl.when(pl.program_id(0) > 0)
        def _():
            scratch[...] = jax.lax.fori_loop(0, 3, lambda _, y: jnp.exp(y), scratch[...])

        result[...] = scratch[...].astype(jnp.bfloat16)

    block = pl.BlockSpec((128, 128), lambda i: (i, 0))
    shape = jax.ShapeDtypeStruct((256, 128), jnp.bfloat16)
    scratch = [pltpu.VMEM((128, 128), jnp.float32)]
    call = pl.pallas_call(
        kernel, shape, grid=2, in_specs=[block], out_specs=block, scratch_shapes=scratch
    )
    return jax.jit(call)(np.ones((256, 128), np.float32))


def too_large():
    return jax.jit(lambda a: jnp.broadcast_to(a, (1 << 20, 4, 12)) + 1)(X)


CASES = {
    "training": training,
    "undonated": lambda: training(donated=()),
    "other_constant": lambda: training(rate=0.375),
    "other_element": other_element,
    "other_shape": lambda: training(x=X[:3]),
    "never_downloaded": lambda: training(looks_at=2),
    "lowered_by_platform": lowered_by_platform,
    "sharded": sharded,
    "other_shards": lambda: sharded(0.5),
    "copies": copies,
    "layouts": layouts,
    "sorting": sorting,
    "other_sorting": lambda: sorting(False),
    "stabilities": lambda: one_of_two(STABILITIES),
    "swapped_stabilities": lambda: one_of_two(STABILITIES[::-1]),
    "recalls": lambda: one_of_two(RECALLS),
    "swapped_recalls": lambda: one_of_two(RECALLS[::-1]),
    "accuracies": lambda: one_of_two(ACCURACIES),
    "swapped_accuracies": lambda: one_of_two(ACCURACIES[::-1]),
    "threads": threads,
    "other_threads": lambda: threads(-1),
    "through_host": through_host,
    "other_way_through_host": lambda: through_host(False),
    "floor_callback": lambda: callback(np.floor),
    "ceil_callback": lambda: callback(np.ceil),
    "sign_callback": lambda: callback(np.sign),
    "failing_callback": lambda: callback(lambda _: 1 // 0),
    "stateful": stateful,
    "unknown_call": unknown_call,
    "too_large": too_large,
    "pallas": pallas,
    "other_pallas": lambda: pallas(3.0),
}


def outcome(case):
    try:
        return [np.asarray(leaf).tobytes().hex() for leaf in jax.tree.leaves(case())]
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        dispatch.runtime_tokens.clear()  # A failed effect would fail all those after it.
        return str(error)


if __name__ == "__main__":
    os.chdir("/")
    outcomes = {}
    for name in sys.argv[1:]:
        outcomes[name] = outcome(CASES[name.rstrip("'")])
    device = jax.devices()[0]
    outcomes["platform"] = [device.platform, device.device_kind, jax.device_count()]
    with open("/proc/self/maps") as libraries:
        outcomes["has_plugin"] = "xla_cpu_pjrt" in libraries.read()
    print(json.dumps(outcomes))
