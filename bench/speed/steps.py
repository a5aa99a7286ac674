"""Times the workloads on the simulator and on JAX's CPU backend, and checks their results."""

import contextlib
import math
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from report import Report, against, duration
from sides import PEER, Runner, Side, take_turns
from workloads import Workload, Workloads, relative_error

DEFAULT, EXACT = "sim://", "sim://?numerics=exact"
OUTSIDE_THE_MEAN = "scalar_loop"


@dataclass
class Figures:
    compile: float
    first: float
    error: float
    warm: float = math.nan
    peak: float = math.nan


def measure(make: Callable[[], Workload], uris: list[str], rounds: int) -> dict[str, Figures]:
    """Each error is a share of what the workload tolerates."""
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(Side(partial(Runner, uri, make))) for uri in (PEER, *uris)]
        starts = [side.call("start") for side in sides]
        figures = {}
        for uri, side, start in zip((PEER, *uris), sides, starts):
            error = relative_error(start.arrays, starts[0].arrays) / side.call("tolerance")
            figures[uri] = Figures(start.compile_seconds, start.seconds, error)
            side.call("forget_copies")
        for row, side, seconds in zip(figures.values(), sides, take_turns(sides, rounds)):
            row.warm, row.peak = seconds, side.call("peak_bytes")
    return figures


def measure_apart(make: Callable[[], Workload], uris: list[str], rounds: int) -> dict[str, Figures]:
    """In a child, so that later workloads inherit none of the memory that this takes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(measure, make, uris, rounds).result()


def run_warm(report: Report, workloads: Workloads, uris: list[str], rounds: int) -> None:
    """A line for each workload as soon as it is known, for tuning."""
    report.table("Warm step", "Workload", "XLA:CPU", *(f"`{uri}`" for uri in uris))
    for name, make in workloads.items():
        figures = measure(make, uris, rounds)
        report.row(name, *cells(figures, "warm"))
        check_results(report, name, figures)


def cells(figures: dict[str, Figures], field: str) -> list[str]:
    peer, *ours = (getattr(row, field) for row in figures.values())
    if field == "peak":
        return [f"{size / 2**20:.0f} MiB" for size in (peer, *ours)]
    return [duration(peer), *(against(peer, time) for time in ours)]


def check_results(report: Report, name: str, figures: dict[str, Figures]) -> None:
    for uri, row in figures.items():
        if row.error > 1:
            report.fail(f"{name} on {uri} is WRONG, by {row.error:.3g} times its tolerance")


def run(report: Report, workloads: Workloads, uris: list[str], rounds: int) -> None:
    results = {name: measure_apart(make, uris, rounds) for name, make in workloads.items()}
    headings = "XLA:CPU", *(f"`{uri}`" for uri in uris)
    report.table("Warm step", "Workload", "What", *headings)
    for name, figures in results.items():
        report.row(name, str(workloads[name].__doc__), *cells(figures, "warm"))
        check_results(report, name, figures)
    for title, field in (
        ("Compile call", "compile"),
        ("First call", "first"),
        ("Peak memory", "peak"),
    ):
        report.table(title, "Workload", *headings)
        for name, figures in results.items():
            report.row(name, *cells(figures, field))

    def goal(title: str, field: str, names: list[str], combine: Any, least: float) -> None:
        def ratio(name: str, uri: str) -> Any:
            return getattr(results[name][PEER], field) / getattr(results[name][uri], field)

        if names:
            report.goal(title, least, [combine([ratio(n, uri) for n in names]) for uri in uris])

    mean, every = statistics.geometric_mean, list(results)
    inside = [name for name in every if name != OUTSIDE_THE_MEAN]
    goal("Compile call, geometric mean", "compile", every, mean, 10)
    goal("First call, geometric mean", "first", every, mean, 3)
    goal("Warm step, geometric mean", "warm", inside, mean, 1.25)
    goal("Warm step, the worst", "warm", inside, min, 1 / 1.5)
    goal("Scalar loop", "warm", [name for name in every if name not in inside], min, 1 / 8)
    goal("Peak memory, the worst", "peak", every, min, 1)
