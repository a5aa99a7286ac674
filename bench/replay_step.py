"""A replay's time per step against the live program's, on XLA's CPU plugin.

Run it with the Python of the JAX environment. TPURR names the command (default: build/tpurr).
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

from places import REAL_PLUGIN, TPURR

WARM_UP_STEPS = 10
TARGET_PERCENT = 2.0
WIDTH = 512


def train(steps: int) -> float:
    """Trains an MLP whose steps keep the device busy. Returns the nanoseconds for each."""
    import jax
    import jax.numpy as jnp
    import numpy as np

    def loss(layers: Any, batch: Any) -> Any:
        for weights in layers:
            batch = jnp.tanh(batch @ weights)
        return jnp.mean(batch**2)

    def update(layers: Any, batch: Any) -> Any:
        return [w - 0.01 * g for w, g in zip(layers, jax.grad(loss)(layers, batch))]

    def run(layers: Any, count: int) -> Any:
        for _ in range(count):
            layers = step(layers, batch)
        return [weights.block_until_ready() for weights in layers]

    step = jax.jit(update, donate_argnums=0)
    arrays = np.random.default_rng(0).normal(0, WIDTH**-0.5, (5, WIDTH, WIDTH)).astype(np.float32)
    batch, *layers = (jnp.array(array) for array in arrays)
    layers = run(layers, WARM_UP_STEPS)
    start = time.perf_counter_ns()
    layers = run(layers, steps)
    elapsed = time.perf_counter_ns() - start
    run(layers, 1)  # Ends the replay's range where the clock stopped here.
    return elapsed / steps


def output_of(command: list[str]) -> str:
    environment = dict(
        os.environ, PJRT_NAMES_AND_LIBRARY_PATHS=f"xcpu:{REAL_PLUGIN}", JAX_PLATFORMS="xcpu,cpu"
    )
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def measure(rounds: int, steps: int, trace: str) -> tuple[list[float], list[float]]:
    """Takes turns, so that both sides see the same machine. Returns live and replayed times."""
    program = [sys.executable, __file__, "--train", f"--steps={steps}"]
    output_of([TPURR, "record", "-o", trace, "--", *program])
    measured = f"jit_update:{WARM_UP_STEPS + 1}..{WARM_UP_STEPS + steps}"
    replay = [
        TPURR,
        "replay",
        trace,
        "--on",
        f"pjrt://{REAL_PLUGIN}",
        "--range",
        measured,
        "--json",
    ]
    live, replayed = [], []
    for _ in range(rounds):
        live.append(float(output_of(program)))
        (run,) = json.loads(output_of(replay))["runs"]
        replayed.append(run["measured_ns"] / run["measured_runs"])
    return live, replayed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="processes on each side")
    parser.add_argument("--steps", type=int, default=60, help="measured steps in each")
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.train:
        print(train(arguments.steps))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        live, replayed = measure(arguments.rounds, arguments.steps, f"{folder}/run.trace")
    changes = [100 * (after / before - 1) for before, after in zip(live, replayed)]
    change = statistics.median(changes)
    met = abs(change) <= TARGET_PERCENT
    print(
        f"replayed step: {statistics.median(replayed) / 1e6:.2f} ms, {change:+.1f}% "
        f"(rounds from {min(changes):+.1f}% to {max(changes):+.1f}%); "
        f"target within {TARGET_PERCENT}%: {'met' if met else 'MISSED'}; "
        f"live: {statistics.median(live) / 1e6:.2f} ms"
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
