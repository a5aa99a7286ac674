"""Starts tpurr, and the legacy client, as a user would."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TPURR = os.environ.get("TPURR", str(ROOT / "build/tpurr"))
PATIENCE = 220  # Seconds. Only a failing test waits this long.


def tpurr(*arguments):
    command = [TPURR, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def succeed(*arguments):
    """Runs tpurr, which must exit with 0, and returns its output."""
    result = tpurr(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Server:
    """`tpurr serve` on a free port. It must exit with 0, unless the test kills it."""

    def __init__(self, on="sim://", *options):
        command = [TPURR, "serve", "--listen", "127.0.0.1:0", "--on", on, *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout:
            line = self.process.stdout.readline()
        assert line.startswith("listening on 127.0.0.1:"), line
        self.address = line.split()[-1]
        self.uri = f"grpc://{self.address}"

    def stop(self, how=signal.SIGTERM):
        if self.process.returncode is not None:
            return
        self.process.send_signal(how)
        try:
            assert self.process.wait(PATIENCE) == (-how if how == signal.SIGKILL else 0)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()


@contextlib.contextmanager
def serving(on, *options, proxied=False):
    """A server, or a proxy in front of it. Both have the `options`."""
    with Server(on, *options) as host:
        if proxied:
            with Server(host.uri, *options) as proxy:
                yield proxy
        else:
            yield host


def client_environment(server):
    """Points JAX at `server`, or at its CPU backend if that is None. Both have eight devices."""
    environment = dict(
        os.environ,
        TPU_SKIP_MDS_QUERY="1",
        XLA_FLAGS="--xla_force_host_platform_device_count=8 --xla_backend_optimization_level=0",
        JAX_PLATFORMS="tpu_driver,cpu" if server else "cpu",
        JAX_PLATFORM_NAME="tpu_driver" if server else "cpu",
    )
    return dict(environment, JAX_BACKEND_TARGET=server.uri) if server else environment


def run_client(server, *arguments):
    """Runs Python to its end, and returns its output."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=client_environment(server),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def train(server, *models):
    """The losses of each of the models in traces/legacy."""
    platform = "tpu" if server else "cpu"
    return json.loads(run_client(server, ROOT / "traces/legacy/run_models.py", platform, *models))


def query(trace, sql):
    with contextlib.closing(sqlite3.connect(f"file:{trace}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
