"""Recordings of cases.py, on XLA's CPU plugin through the tap and on the simulator."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.commands import Tpurr
from support.places import ON_REAL_PLUGIN

CASES = Path(__file__).with_name("cases.py")
SIM = "sim://v5e-4?hbm=64M"
EVERYWHERE = [
    "training",
    "lowered_by_platform",
    "sharded",
    "copies",
    "threads",
    "through_host",
    "sorting",
    "stabilities",
    "stateful",
    "unknown_call",
]
ON_A_TPU = ["floor_callback", "ceil_callback", "recalls", "accuracies", "too_large", "pallas"]


@dataclass
class Recording:
    trace: Path
    outcomes: dict


def record(folder, cases, *flags, **options):
    trace = folder / "run.trace"
    command = ["--", sys.executable, CASES, *cases]
    result = Tpurr(folder)("record", "-o", trace, *flags, *command, **options)
    return Recording(trace, json.loads(result.stdout))


@pytest.fixture(scope="session")
def tapped(tmp_path_factory):
    cases = [*EVERYWHERE, "layouts"]
    return record(tmp_path_factory.mktemp("tap"), cases, **ON_REAL_PLUGIN)


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return record(tmp_path_factory.mktemp("sim"), EVERYWHERE + ON_A_TPU, "--on", SIM)
