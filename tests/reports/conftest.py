"""Recordings that the tests share, and the tpurr command: $TPURR, or the one in build/."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMMAND = os.path.abspath(os.environ.get("TPURR", ROOT / "build" / "tpurr"))


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(scope="session")
def tpurr(folder):
    """Runs the command in `folder`, and returns its output, which must be UTF-8."""

    def run(*words, status=0):
        result = subprocess.run([COMMAND, *words], cwd=folder, capture_output=True, timeout=200)
        assert result.returncode == status, result.stdout + result.stderr
        return (result.stderr if status == 2 else result.stdout).decode()

    return run


@pytest.fixture(scope="session")
def shipped():
    return ROOT / "traces"


@pytest.fixture(scope="session")
def job(tpurr):
    """The name of a recording of job.py."""
    tpurr("record", "-o", "job", "--on", "sim://v5e-4", "--", sys.executable, HERE / "job.py")
    return "job"
