"""Runs one workload on one back end, in a process of its own, a sample at a time."""

import contextlib
import math
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import jax
import numpy as np
from workloads import Workload

PEER = "cpu"
SAMPLE_SECONDS = 0.05


@dataclass
class Start:
    """The first call: the seconds that it took, those of its compile call, and what it returned."""

    seconds: float
    compile_seconds: float
    arrays: list[Any]


def open_back_end(uri: str) -> None:
    """For a process that runs under `tpurr run`, and has opened none yet."""
    os.environ["TPURR_ON"] = uri
    if uri == PEER:
        jax.config.update("jax_platforms", "cpu")
    assert jax.default_backend() == ("cpu" if uri == PEER else "tpu")


class Runner:
    def __init__(self, uri: str, make: Callable[[], Workload]) -> None:
        open_back_end(uri)
        self.uri, self.workload = uri, make()
        self.state, self.inputs = jax.device_put((self.workload.state, self.workload.inputs))
        self.state = jax.tree.map(lambda array: array.copy(), self.state)  # Fit to be donated.
        self.workload.state, self.workload.inputs = None, ()
        # What a process pays once, such as starting LLVM, is charged to no workload.
        jax.jit(lambda x: (x @ x).sum())(np.ones((3, 3), np.float32)).block_until_ready()
        jax.block_until_ready((self.state, self.inputs))
        jax.clear_caches()
        self.step = jax.jit(self.workload.step, donate_argnums=0)
        self.start_peak_bytes = 0

    def tolerance(self) -> float:
        is_exact = self.uri == PEER or "numerics=exact" in self.uri
        return self.workload.exact_tolerance if is_exact else self.workload.tpu_tolerance

    def start(self) -> Start:
        begun = time.perf_counter()
        lowered = self.step.lower(self.state, *self.inputs)
        compiling = time.perf_counter()
        compiled = lowered.compile()
        compile_seconds = time.perf_counter() - compiling
        returned = jax.block_until_ready(compiled(self.state, *self.inputs))
        seconds = time.perf_counter() - begun
        self.state = returned[0]
        self.start_peak_bytes = peak_bytes()
        return Start(seconds, compile_seconds, [np.array(x) for x in jax.tree.leaves(returned)])

    def forget_copies(self) -> None:
        """Leaves out of the peak what it took to send the results."""
        Path("/proc/self/clear_refs").write_text("5")

    def sample(self, steps: int) -> float:
        """The seconds for a warm step. Each is waited for."""
        begun = time.perf_counter()
        for _ in range(steps):
            returned = self.step(self.state, *self.inputs)
            self.state = returned[0]
            jax.tree.leaves(returned)[-1].block_until_ready()
            del returned
        jax.block_until_ready(self.state)
        return (time.perf_counter() - begun) / steps

    def peak_bytes(self) -> int:
        return max(self.start_peak_bytes, peak_bytes())


def peak_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) << 10


def serve(connection: Connection, other_end: Connection, make_runner: Callable[[], Any]) -> None:
    other_end.close()  # So that the parent's death ends this too.
    runner = make_runner()
    connection.send(None)
    for method, arguments in iter(connection.recv, None):
        connection.send(getattr(runner, method)(*arguments))


class Side:
    """A forked runner. It shares the parent's imports, so that it starts at once.

    A call raises EOFError if the runner has failed.
    """

    def __init__(self, make_runner: Callable[[], Any]) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(
            target=serve, args=(theirs, self.connection, make_runner), daemon=True
        )
        self.process.start()
        theirs.close()
        self.connection.recv()

    def call(self, method: str, *arguments: Any, seconds: float | None = None) -> Any:
        self.connection.send((method, arguments))
        if not self.connection.poll(seconds):
            self.process.kill()
            raise TimeoutError(method)
        return self.connection.recv()

    def __enter__(self) -> "Side":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # It is dead, which call() has reported.
            self.connection.send(None)
        self.process.join()


def take_turns(sides: list[Side], rounds: int) -> list[float]:
    """The median seconds for a warm step of each side."""
    for side in sides:
        side.call("sample", 1)
    steps = [math.ceil(SAMPLE_SECONDS / side.call("sample", 2)) for side in sides]
    samples = [[side.call("sample", n) for side, n in zip(sides, steps)] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples)]
