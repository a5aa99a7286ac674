"""Sharded programs on sim://v5e-8 against JAX's CPU backend with 8 devices: time and host memory.

Run it with the Python of the JAX environment. TPURR names the command (default: build/tpurr).
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from places import TPURR

URI = "sim://v5e-8?numerics=exact"  # The same arithmetic as the peer's.
LAYERS = 4
ARRAYS = 500
MOST_GROWTH = 1.25

# A function from a state to the next, and the first state.
Workload = tuple[Callable[[Any], Any], Any]
# Makes an array as large as the given one, with the given sharding.
Source = Callable[[Any, NamedSharding], Any]

jax.config.update("jax_num_cpu_devices", 8)


def loss(layers: Any, batch: Any) -> Any:
    for up, down in layers:
        batch += jax.nn.relu(batch @ up) @ down
    return jnp.mean(batch**2)


def training(mesh: Mesh, width: int, specs: tuple[P, P, P], gradient: Any) -> Workload:
    """`specs` shard the batch and the two matrices of a layer."""

    def place(spec: P, *shape: int) -> Any:
        array = np.random.default_rng(0).normal(0, 0.5 * shape[0] ** -0.5, shape)
        return jax.device_put(array.astype(np.float32), NamedSharding(mesh, spec))

    def update(state: Any) -> Any:
        layers, batch = state
        return jax.tree.map(lambda w, g: w - 0.01 * g, layers, gradient(layers, batch)), batch

    layers = [
        (place(specs[1], width, 4 * width), place(specs[2], 4 * width, width))
        for _ in range(LAYERS)
    ]
    return jax.jit(update, donate_argnums=0), (layers, place(specs[0], width, width))


def fully_sharded(mesh: Mesh, width: int) -> Workload:
    return training(mesh, width, (P("x"), P("x", "y"), P("y", "x")), jax.grad(loss))


def shard_mapped(mesh: Mesh, width: int) -> Workload:
    specs = P(("x", "y")), P(), P()
    gradient = jax.shard_map(jax.grad(loss), mesh=mesh, in_specs=(P(), specs[0]), out_specs=P())
    return training(mesh, width, specs, gradient)


def many_arrays(mesh: Mesh, width: int) -> Workload:
    arrays = [np.zeros((8, width // 16), np.float32)] * ARRAYS
    step = jax.jit(lambda arrays: [array + 1 for array in arrays], donate_argnums=0)
    return step, jax.device_put(arrays, NamedSharding(mesh, P("x", "y")))


def compare_steps(name: str, make: Callable[[Mesh], Workload], rounds: int) -> bool:
    """Takes turns, so that both sides see the same machine. The first round compiles."""
    meshes = (Mesh(np.array(jax.devices(p)).reshape(2, 4), ("x", "y")) for p in ("tpu", "cpu"))
    sides = [make(mesh) for mesh in meshes]
    seconds: list[list[float]] = [[], []]
    for _ in range(rounds + 1):
        for side, (step, state) in enumerate(sides):
            start = time.perf_counter()
            sides[side] = step, jax.block_until_ready(step(state))
            seconds[side].append(time.perf_counter() - start)
    ours, peer = (statistics.median(side[1:]) for side in seconds)
    print(
        f"{name}: {ours * 1e3:.2f} ms a step, {peer / ours:.2f} times as fast; "
        f"target faster: {'met' if ours < peer else 'MISSED'}; CPU backend: {peer * 1e3:.2f} ms"
    )
    return ours < peer


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def uploaded(data: Any, sharding: NamedSharding) -> Any:
    return jax.device_put(data, sharding)


def computed(data: Any, sharding: NamedSharding) -> Any:
    return jax.jit(lambda: jnp.arange(data.size) * 3, out_shardings=sharding)()


def growth(source: Source, mebibytes: int, platform: str, replicas: int) -> float:
    """The MiB of host memory that a replicated array adds to this process."""
    data = np.arange(mebibytes << 18, dtype=np.int32)
    sharding = NamedSharding(Mesh(np.array(jax.devices(platform)[:replicas]), "x"), P())
    jax.block_until_ready(source(data[:1], sharding))  # Starts the compiler and the threads.
    before = resident_bytes()
    kept = jax.block_until_ready(source(data, sharding))
    after = resident_bytes()
    del kept
    return (after - before) / 2**20


def compare_memory(source: Source, mebibytes: int) -> bool:
    """Each array gets a new process, which has no freed memory to reuse or to give back."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as children:
        one, eight, peer = (
            children.submit(growth, source, mebibytes, platform, replicas).result()
            for platform, replicas in [("tpu", 1), ("tpu", 8), ("cpu", 8)]
        )
    met = eight <= MOST_GROWTH * one
    print(
        f"{source.__name__}: {eight:.0f} MiB for 8 replicas, {one:.0f} MiB for one; "
        f"target at most {MOST_GROWTH} times: {'met' if met else 'MISSED'}; "
        f"CPU backend: {peer:.0f} MiB for 8"
    )
    return met


def measure(width: int, rounds: int, mebibytes: int) -> bool:
    workloads = {
        "fully sharded": fully_sharded,
        "shard_map": shard_mapped,
        f"{ARRAYS} small arrays": many_arrays,
    }
    met = [
        compare_steps(name, functools.partial(make, width=width), rounds)
        for name, make in workloads.items()
    ]
    return all(met + [compare_memory(source, mebibytes) for source in (uploaded, computed)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=512, help="of the model, and its batch size")
    parser.add_argument("--rounds", type=int, default=15, help="steps on each side")
    parser.add_argument("--mebibytes", type=int, default=128, help="of the replicated array")
    arguments = parser.parse_args()
    if os.environ.get("TPURR_ON") != URI:
        command = [TPURR, "run", "--on", URI, "--", sys.executable, *sys.argv]
        return subprocess.run(command, check=False).returncode
    return 0 if measure(arguments.width, arguments.rounds, arguments.mebibytes) else 1


if __name__ == "__main__":
    sys.exit(main())
