"""What the tap costs a JAX program on XLA's CPU plugin.

    python bench/tap.py [--scale FRACTION] [TPURR]

Workers with and without the tap take turns at short rounds of the same work, in a shuffled order,
so that a machine's drift falls on all alike. Each figure is the median over rounds of a tapped
round against the untapped one beside it, with a 95% interval. Fresh workers take over a few times,
since a process's memory layout alone is worth a percent.
"""

import argparse
import contextlib
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from places import REAL_PLUGIN, TPURR

Step = Callable[[], object]
MODES = ("hash", "full")
GENERATIONS = 4
WEIGHT_BYTES = 100_000_000


def tiny_launch(jax: Any, np: Any) -> Step:
    add, x = jax.jit(lambda x: x + 1), jax.device_put(np.zeros((8, 8), np.float32))
    return lambda: add(x).block_until_ready()


def tiny_upload(jax: Any, np: Any) -> Step:
    x = np.zeros((8, 8), np.float32)
    return lambda: jax.device_put(x).block_until_ready()


def training(jax: Any, np: Any) -> Step:
    """Each step uploads a batch that is new to the trace, and reads the loss."""
    generator = np.random.default_rng(0)
    sizes = [(128, 1024), (1024, 1024), (1024, 1)]
    weights = [jax.device_put(generator.normal(0, 0.03, s).astype(np.float32)) for s in sizes]
    batch = generator.normal(size=(256, 128)).astype(np.float32)

    def loss_of(layers: Any, x: Any) -> Any:
        for layer in layers:
            x = jax.numpy.tanh(x @ layer)
        return ((x - 0.5) ** 2).mean()

    def update(layers: Any, x: Any) -> Any:
        loss, gradients = jax.value_and_grad(loss_of)(layers, x)
        return [w - 1e-4 * g for w, g in zip(layers, gradients, strict=True)], loss

    compiled = jax.jit(update, donate_argnums=0)

    def step() -> float:
        batch[0, 0] += 1e-3
        weights[:], loss = compiled(weights, batch)
        return float(loss)

    return step


def many_arrays(jax: Any, np: Any) -> Step:
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
    arrays = jax.device_put([np.zeros(8, np.float32)] * 500, sharding)
    add = jax.jit(lambda arrays: [x + 1 for x in arrays], donate_argnums=0)

    def step() -> None:
        arrays[:] = add(arrays)
        arrays[0].block_until_ready()

    return step


def same_weights(jax: Any, np: Any) -> Step:
    weights = np.random.default_rng(0).random(WEIGHT_BYTES // 4, np.float32)
    return lambda: jax.device_put(weights).block_until_ready()


class Case(NamedTuple):
    title: str
    make: Callable[[Any, Any], Step]
    steps: int  # In a round.
    rounds: int
    unit: str
    targets: tuple[float | None, float | None]  # For each of MODES.


CASES = [
    Case("tiny launch", tiny_launch, 500, 120, "us", (2, 2)),
    Case("tiny upload", tiny_upload, 200, 120, "us", (2, 2)),
    Case("training step", training, 4, 240, "%", (1, 3)),
    Case("500 arrays on 8 devices", many_arrays, 2, 60, "%", (None, None)),
]


def work() -> None:
    """Answers each line "MAKER STEPS" with the seconds that a step took."""
    import jax
    import numpy as np
    from jax._src import xla_bridge

    register: Any = xla_bridge.register_plugin
    register("xcpu", library_path=REAL_PLUGIN, options={"cpu_device_count": 8})
    steps: dict[str, Step] = {}
    for line in sys.stdin:
        name, count = line.split()
        if name not in steps:
            steps[name] = globals()[name](jax, np)
        start = time.perf_counter()
        for _ in range(int(count)):
            steps[name]()
        print((time.perf_counter() - start) / int(count), flush=True)


@contextlib.contextmanager
def worker(prefix: list[str], folder: str) -> Iterator[Callable[[str, int], float]]:
    environment = os.environ | {
        "JAX_PLATFORMS": "xcpu",
        "JAX_COMPILATION_CACHE_DIR": f"{folder}/cache",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    command = [*prefix, sys.executable, __file__, "--work"]
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=environment
        ) as process,
    ):

        def ask(name: str, count: int) -> float:
            assert process.stdin and process.stdout
            print(name, count, file=process.stdin, flush=True)
            answer = process.stdout.readline()
            if not answer:
                log.seek(0)
                sys.exit(log.read())
            return float(answer)

        yield ask


def recording(tpurr: str, trace: str, mode: str) -> list[str]:
    return [tpurr, "record", "-o", trace, "--force", "--payloads", mode, "--"]


def measure(tpurr: str, folder: str, scale: float) -> dict[str, list[list[float]]]:
    """For each case, each round's step times: without the tap, then in each of MODES."""
    prefixes = [[], *(recording(tpurr, f"{folder}/{mode}.trace", mode) for mode in MODES)]
    times: dict[str, list[list[float]]] = {case.title: [] for case in CASES}
    order = random.Random(0)
    generations = math.ceil(GENERATIONS * scale)
    for _ in range(generations):
        with contextlib.ExitStack() as stack:
            workers = [stack.enter_context(worker(prefix, folder)) for prefix in prefixes]
            for case in CASES:
                for ask in workers:
                    ask(case.make.__name__, case.steps)
                for _ in range(math.ceil(case.rounds * scale / generations)):
                    turns = order.sample(range(len(workers)), len(workers))
                    taken = {i: workers[i](case.make.__name__, case.steps) for i in turns}
                    times[case.title].append([taken[i] for i in sorted(taken)])
    return times


def report(name: str, value: float, unit: str, target: float | None, rest: str) -> bool:
    met = target is None or value <= target
    verdict = "" if target is None else f"; target at most {target}: {'met' if met else 'MISSED'}"
    print(f"{name:<52} {value:9.2f} {unit}{verdict}; {rest}", flush=True)
    return met


def report_case(case: Case, rounds: list[list[float]]) -> bool:
    met = True
    peer = statistics.median(times[0] for times in rounds) * 1e6
    for i, (mode, target) in enumerate(zip(MODES, case.targets, strict=True), 1):
        costs = sorted((t[i] - t[0]) * (1e6 if case.unit == "us" else 100 / t[0]) for t in rounds)
        # The sign test's interval for a median.
        rank = max(0, math.floor(len(costs) / 2 - 0.98 * math.sqrt(len(costs))))
        rest = f"between {costs[rank]:.2f} and {costs[-1 - rank]:.2f}; no tap: {peer:.1f} us"
        name = f"tap, {case.title}, {mode}"
        met &= report(name, statistics.median(costs), case.unit, target, rest)
    return met


def report_storage(tpurr: str, folder: str) -> bool:
    trace = Path(folder, "weights.trace")
    with worker(recording(tpurr, str(trace), "full"), folder) as ask:
        ask(same_weights.__name__, 10)
    size = trace.stat().st_size / 1e6
    return report("tap, the same 100 MB sent ten times", size, "MB", 110, "sent: 1000 MB")


def main() -> None:
    parser = argparse.ArgumentParser(description="What the tap costs a JAX program.")
    parser.add_argument("tpurr", nargs="?", default=TPURR)
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the full rounds")
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.work:
        work()
        return
    with tempfile.TemporaryDirectory() as folder:
        times = measure(arguments.tpurr, folder, arguments.scale)
        met = [report_case(case, times[case.title]) for case in CASES]
        sys.exit(not all([*met, report_storage(arguments.tpurr, folder)]))


if __name__ == "__main__":
    main()
