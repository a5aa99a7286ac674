"""Runs pytest on a copy of sample/, with the package and the command of $TPURR's build."""

import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from subprocess import STDOUT

import pytest
from support.commands import run
from support.places import TPURR

HERE = Path(__file__).resolve().parent

UNNEEDED = ["-pno:cacheprovider", "-pno:hypothesispytest"]

collect_ignore = ["sample"]


class Suite:
    """A folder of tests."""

    def __init__(self, folder, source=None):
        self.folder = folder
        if source:
            shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
        folder.mkdir(exist_ok=True)
        (folder / "pytest.ini").write_text("[pytest]\n")

    def write(self, name, source):
        (self.folder / name).write_text(textwrap.dedent(source))

    def edit(self, name, old, new):
        source = (self.folder / name).read_text()
        assert old in source
        self.write(name, source.replace(old, new))

    def traces(self):
        folder = self.folder / "tpurr-traces"
        files = filter(Path.is_file, folder.rglob("*"))
        return {str(path.relative_to(folder)): path.read_bytes() for path in files}

    def tpurr(self, *words, status=0, **variables):
        return self._run([TPURR, *words], status, variables)

    def pytest(self, *words, status=0, under=None, **variables):
        """`under` is the words of a verb to start pytest. Otherwise the package is on its path."""
        command = [sys.executable, "-m", "pytest", "-q", *UNNEEDED, *words]
        if under:
            return self.tpurr(*under, "--", *command, status=status, **variables)
        variables["PYTHONPATH"] = str(TPURR.with_name("packaging") / "python")
        return self._run(command, status, variables)

    def _run(self, command, status, variables):
        with tempfile.TemporaryDirectory() as results:
            result = run(
                *command,
                status=status,
                cwd=self.folder,
                stderr=STDOUT,
                RESULTS=results,
                **variables,
            )
            result.notes = {path.name: path.read_bytes() for path in Path(results).iterdir()}
        return result


@pytest.fixture(scope="session")
def new_suite(tmp_path_factory):
    """Makes a copy of a folder, or of the sample, in a path with awkward characters."""
    return lambda source=HERE / "sample": Suite(tmp_path_factory.mktemp("s") / "a b?%41", source)


@pytest.fixture
def suite(new_suite):
    return new_suite(None)
