"""How often the gates are right. Run it with the Python that has JAX and XLA's CPU plugin.

Each check prints its figure and target, and the script fails if one is missed.
"""

import argparse
import contextlib
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from places import REAL_PLUGIN, ROOT, TPURR

JOB = [sys.executable, str(ROOT / "bench" / "gating_job.py")]
TRACE = str(ROOT / "traces" / "flax-mlp.trace")
SIMULATOR = "sim://v5e-1"
PLUGIN = f"pjrt://{REAL_PLUGIN}"

# Busy and idle by turns, at random, which is harder on a gate than a steady load.
NEIGHBOUR = """
import os, random, time
parent = os.getppid()
while os.getppid() == parent:
    end = time.monotonic() + random.expovariate(1 / 0.3)
    while time.monotonic() < end:
        bytes(1 << 22).count(1)
    time.sleep(random.expovariate(1 / 0.1))
"""


@dataclass
class Trial:
    report: dict[str, Any]
    seconds: float

    @property
    def verdict(self) -> str:
        return str(self.report["verdict"])

    def blames(self, program: str) -> bool:
        """Whether this program, and no other, has regressed."""
        rows = self.report["programs"]
        return [row["name"] for row in rows if row["verdict"] == "regressed"] == [program]


def gate(*words: str) -> Trial:
    start = time.monotonic()
    result = subprocess.run([TPURR, *words, "--json"], stdout=subprocess.PIPE, check=False)
    if result.returncode not in (0, 1, 3):
        sys.exit(f"tpurr {words[0]} exited with {result.returncode}")
    return Trial(json.loads(result.stdout), time.monotonic() - start)


def bench(trace: str, base: str, new: str, seconds: float) -> Trial:
    return gate("bench", trace, "--base", base, "--new", new, f"--time-limit={seconds}")


def record(path: Path, uri: str, *switches: str) -> str:
    words = [TPURR, "record", "-o", str(path), "--on", uri, "--", *JOB, *switches]
    subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
    return str(path)


def report(name: str, trials: list[Trial], count: int, least: float, most: float) -> bool:
    seconds = [trial.seconds for trial in trials]
    target = f"at least {least:g}" if least else f"at most {most:g}"
    met = least <= count <= most
    print(f"{name}: {count} of {len(trials)} (target {target}{'' if met else ': MISSED'})")
    print(
        f"  {dict(Counter(trial.verdict for trial in trials))};",
        f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s",
        flush=True,
    )
    return met


@contextlib.contextmanager
def busy_neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) as process:
        try:
            yield
        finally:
            process.kill()


def false_alarms(options: argparse.Namespace, _: Path) -> bool:
    def run(count: int) -> list[Trial]:
        return [bench(TRACE, SIMULATOR, SIMULATOR, options.self_limit) for _ in range(count)]

    trials = run(options.trials // 2)
    with busy_neighbour():
        trials += run(options.trials - len(trials))
    alarms = sum(trial.verdict == "regressed" for trial in trials)
    return report("false regressions", trials, alarms, 0, len(trials) / 100)


def slowdown(options: argparse.Namespace, _: Path) -> bool:
    slow = SIMULATOR + "?slowdown=1.1"
    trials = [bench(TRACE, SIMULATOR, slow, 29) for _ in range(options.trials)]
    caught = sum(trial.verdict == "regressed" and trial.seconds <= 30 for trial in trials)
    return report("slowdown=1.1 caught in 30 s", trials, caught, 0.95 * len(trials), len(trials))


def xla_flag(options: argparse.Namespace, folder: Path) -> bool:
    trace = record(folder / "flag.trace", PLUGIN)
    slow = PLUGIN + "?xla.xla_backend_optimization_level=0"
    trials = [bench(trace, PLUGIN, slow, 60) for _ in range(options.real_trials)]
    pinned = sum(trial.verdict == "regressed" and trial.blames("jit_train") for trial in trials)
    return report("an XLA flag pinned on jit_train", trials, pinned, len(trials), len(trials))


def heavier_layer(options: argparse.Namespace, _: Path) -> bool:
    job = shlex.join([*JOB, "--steps=40"])
    words = ["--on", PLUGIN, "--base-command", job, "--new-command", f"{job} --hidden=256"]
    trials = [gate("bench", *words, "--time-limit=120") for _ in range(options.real_trials)]
    pinned = sum(trial.verdict == "regressed" and trial.blames("jit_train") for trial in trials)
    return report("a heavier layer pinned on jit_train", trials, pinned, len(trials), len(trials))


def cost(options: argparse.Namespace, folder: Path) -> bool:
    base = record(folder / "base.trace", SIMULATOR)
    met = True
    for name, switches, key, verdict in [
        ("the same job passes", [], "launches", "unchanged"),
        ("a download per step fails", ["--log-loss"], "host_round_trips", "regressed"),
        ("a shape-driven recompile fails", ["--ragged"], "compiles", "regressed"),
    ]:
        trials = [
            gate("compare", "--by=cost", base, record(folder / f"{key}{i}", SIMULATOR, *switches))
            for i in range(options.real_trials)
        ]
        right = sum(t.verdict == t.report["costs"][key]["verdict"] == verdict for t in trials)
        met &= report(f"by cost, {name}", trials, right, len(trials), len(trials))
    return met


CHECKS = {
    check.__name__.replace("_", "-"): check
    for check in (false_alarms, slowdown, xla_flag, heavier_layer, cost)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"of {', '.join(CHECKS)}")
    parser.add_argument("--trials", type=int, default=100, help="of the first two checks")
    parser.add_argument("--real-trials", type=int, default=1, help="of the others")
    parser.add_argument(
        "--self-limit", type=float, default=2.5, help="seconds for each trial of false-alarms"
    )
    options = parser.parse_args()
    if set(options.checks) - set(CHECKS) or min(options.trials, options.real_trials) < 1:
        parser.error("there is no such check, or no trial")
    with tempfile.TemporaryDirectory() as folder:
        met = [CHECKS[name](options, Path(folder)) for name in options.checks or CHECKS]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
