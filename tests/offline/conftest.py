"""Recordings of cases.py, on XLA's CPU plugin through the tap and on the simulator."""

import importlib.util
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TPURR = Path(os.environ.get("TPURR", ROOT / "build/tpurr")).resolve()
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


def tpurr(*arguments, status=0, **options):
    command = [TPURR, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def column(trace, query):
    with closing(sqlite3.connect(trace)) as database:
        return [row[0] for row in database.execute(query)]


def find_plugin():
    package = importlib.util.find_spec("xla_plugins.xla_cpu_pjrt")
    return Path(package.origin).with_name("xla_cpu_pjrt.so")


@dataclass
class Recording:
    trace: Path
    outcomes: dict


def record(folder, cases, *flags, **options):
    trace = folder / "run.trace"
    result = tpurr("record", "-o", trace, *flags, "--", sys.executable, CASES, *cases, **options)
    return Recording(trace, json.loads(result.stdout))


@pytest.fixture(scope="session")
def tapped(tmp_path_factory):
    variables = {
        "PJRT_NAMES_AND_LIBRARY_PATHS": f"xcpu:{find_plugin()}",
        "JAX_PLATFORMS": "xcpu,cpu",
    }
    cases = [*EVERYWHERE, "layouts"]
    return record(tmp_path_factory.mktemp("tap"), cases, env={**os.environ, **variables})


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return record(tmp_path_factory.mktemp("sim"), EVERYWHERE + ON_A_TPU, "--on", SIM)
