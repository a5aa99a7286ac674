"""Fixtures that spawn the tpurr command: $TPURR, or the one in build/."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Tpurr:
    """Runs the command in a folder of the test's own."""

    path = os.path.abspath(os.environ.get("TPURR", ROOT / "build" / "tpurr"))

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, stdin="", **variables):
        result = subprocess.run(
            [self.path, *words],
            cwd=self.folder,
            env={**os.environ, **variables},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def start(self, *words):
        return subprocess.Popen(
            [self.path, *words], cwd=self.folder, stdout=subprocess.PIPE, text=True
        )

    def python(self, source):
        """The words that end a `run` or `record` of a script."""
        (self.folder / "script.py").write_text(textwrap.dedent(source))
        return "--", sys.executable, "script.py"

    def info(self, trace):
        return json.loads(self("info", "--json", trace).stdout)


@pytest.fixture
def tpurr(tmp_path):
    return Tpurr(tmp_path)


@pytest.fixture
def server(tpurr):
    """The URI of a `tpurr serve` on loopback."""
    with tpurr.start("serve", "--listen", "127.0.0.1:0", "--on", "sim://v5e-1") as process:
        try:
            yield "grpc://" + process.stdout.readline().split()[-1]
        finally:
            process.terminate()
