"""Sizes a fully sharded training step of a 70-billion-parameter transformer on v5p-256.

Usage: python bench/sizing.py, in JAX's environment. The peer is JAX's own tracing and lowering.
"""

import resource
import subprocess
import sys
import time
from typing import Any

from places import TPURR

URI = "sim://v5p-256?compute=none&temporaries=strict"
LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 80, 8192, 28672, 64, 8, 128256
BATCH, LENGTH = 128, 2048
HEAD = WIDTH // HEADS
LAYER_SHAPES = {
    "query": (WIDTH, HEADS * HEAD),
    "key": (WIDTH, KEY_HEADS * HEAD),
    "value": (WIDTH, KEY_HEADS * HEAD),
    "out": (HEADS * HEAD, WIDTH),
    "gate": (WIDTH, HIDDEN),
    "up": (WIDTH, HIDDEN),
    "down": (HIDDEN, WIDTH),
}


def size_a_step() -> bool:
    """Returns whether both targets are met."""
    import jax
    import jax.numpy as jnp
    import optax

    mesh = jax.make_mesh((jax.device_count(),), ("x",), (jax.sharding.AxisType.Auto,))

    def on_axis(axis: int) -> jax.NamedSharding:
        return jax.NamedSharding(mesh, jax.P(*[None] * axis, "x"))

    def norm(x: Any) -> Any:
        return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)

    def layer(x: Any, weights: Any) -> tuple[Any, None]:
        w = jax.tree.map(lambda array: array.astype(jnp.bfloat16), weights)
        q, k, v = (
            (norm(x) @ w[name]).reshape(BATCH, LENGTH, -1, HEAD)
            for name in ("query", "key", "value")
        )
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["out"]
        x += (jax.nn.silu(norm(x) @ w["gate"]) * (norm(x) @ w["up"])) @ w["down"]
        return jax.lax.with_sharding_constraint(x, on_axis(0)), None

    def loss(params: Any, tokens: Any) -> Any:
        x = params["embed"][tokens].astype(jnp.bfloat16)
        x, _ = jax.lax.scan(jax.checkpoint(layer), x, params["layers"])
        logits = norm(x) @ params["unembed"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens).mean()

    def step(params: Any, state: Any, tokens: Any) -> Any:
        value, gradient = jax.value_and_grad(loss)(params, tokens)
        updates, state = optimizer.update(gradient, state, params)
        return optax.apply_updates(params, updates), state, value

    def abstract(shape: tuple[int, ...], axis: int, dtype: Any = jnp.float32) -> Any:
        return jax.ShapeDtypeStruct(shape, dtype, sharding=on_axis(axis))

    optimizer = optax.adamw(1e-4)
    params = {
        "embed": abstract((VOCABULARY, WIDTH), 1),
        "unembed": abstract((WIDTH, VOCABULARY), 0),
        "layers": {name: abstract((LAYERS, *shape), 1) for name, shape in LAYER_SHAPES.items()},
    }
    count = jax.ShapeDtypeStruct((), jnp.int32, sharding=jax.NamedSharding(mesh, jax.P()))
    first, *rest = jax.eval_shape(optimizer.init, params)
    arguments = (
        params,
        (first._replace(count=count, mu=params, nu=params), *rest),
        abstract((BATCH, LENGTH), 0, jnp.int32),
    )

    start = time.perf_counter()
    lowered = jax.jit(step, donate_argnums=(0, 1)).lower(*arguments)
    lowering, before = time.perf_counter() - start, peak_memory()

    start = time.perf_counter()
    shardings = jax.tree.map(lambda a: a.sharding, arguments)
    zeros = jax.jit(
        lambda: jax.tree.map(lambda a: jnp.zeros(a.shape, a.dtype), arguments),
        out_shardings=shardings,
    )
    compiled = lowered.compile()
    jax.block_until_ready(compiled(*zeros()))
    sizing, extra = time.perf_counter() - start, peak_memory() - before

    analysis: Any = compiled.memory_analysis()
    parameters = sum(leaf.size for leaf in jax.tree.leaves(params))
    print(f"{parameters / 1e9:.1f} billion parameters on {jax.device_count()} devices")
    print(
        f"each device: {analysis.argument_size_in_bytes / 2**30:.1f} GiB of arguments, and an "
        f"estimated {analysis.temp_size_in_bytes / 2**30:.1f} GiB of temporaries"
    )
    print(f"time: {sizing:.2f} s (target 10 s), beyond JAX's {lowering:.2f} s of lowering")
    print(f"memory: {extra / 1e6:.0f} MB (target 1000 MB), beyond JAX's {before / 1e6:.0f} MB")
    return sizing <= 10 and extra <= 1e9


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


if __name__ == "__main__":
    if sys.argv[1:] == ["--inside"]:
        sys.exit(0 if size_a_step() else 1)
    command = [TPURR, "run", "--on", URI, "--", sys.executable, __file__, "--inside"]
    sys.exit(subprocess.call(command))
