"""Runs programs as a user would. None has a time limit but the test's own, from pytest-timeout."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from subprocess import PIPE

from support.places import TPURR


def start(*command, cwd=None, stderr=PIPE, preexec_fn=None, **variables):
    """The words and the variables may be paths or numbers. The streams must hold UTF-8."""
    return subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        stdin=PIPE,
        stdout=PIPE,
        stderr=stderr,
        encoding="utf-8",
        preexec_fn=preexec_fn,
    )


def finish(process, status=0, stdin=""):
    """Waits for what start() began, which must exit with `status`."""
    try:
        output, errors = process.communicate(stdin)
    finally:
        process.kill()
    assert process.returncode == status, f"status {process.returncode}:\n{output}{errors or ''}"
    return subprocess.CompletedProcess(process.args, status, output, errors)


def run(*command, status=0, stdin="", **options):
    return finish(start(*command, **options), status, stdin)


class Tpurr:
    """The tpurr command, in a folder. Its calls take the options of run()."""

    path = str(TPURR)

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, **options):
        return run(self.path, *words, cwd=self.folder, **options)

    def start(self, *words, **options):
        return start(self.path, *words, cwd=self.folder, **options)

    @contextlib.contextmanager
    def running(self, *words, **options):
        """A process that is killed if it outlives the block. Its stderr is the test's."""
        with self.start(*words, stderr=None, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def serving(self, *flags):
        """A server on loopback, with a `uri`. It must exit with 0 when the block ends."""
        with self.running("serve", "--listen", "127.0.0.1:0", *flags) as server:
            server.uri = "grpc://" + server.stdout.readline().split()[-1]
            yield server
            server.terminate()
            assert server.wait() == 0

    def python(self, source):
        """The words that end a `run` or `record` of a script."""
        (self.folder / "script.py").write_text(textwrap.dedent(source))
        return "--", sys.executable, "script.py"

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def info(self, trace):
        return self.json("info", trace)
