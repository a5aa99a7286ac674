"""One tpurr command for all the tests, and a job that they share."""

import json
import sys
from pathlib import Path

import pytest
from support.commands import Tpurr


class Jobs(Tpurr):
    def script(self, name, *arguments):
        """The words that end a `run` or `record` of a script in this folder."""
        return "--", sys.executable, Path(__file__).with_name(name), *arguments


@pytest.fixture(scope="session")
def tpurr(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("hosts"))


@pytest.fixture(scope="session")
def job(tpurr, tmp_path_factory):
    """The folder that holds "my job" and "checkpoint", and what training.py printed."""
    folder = tmp_path_factory.mktemp("job")
    script = tpurr.script("training.py", "--checkpoint", folder / "checkpoint")
    result = tpurr("record", "-o", folder / "my job", "--on", "sim://", "--processes", 4, *script)
    return folder, json.loads(result.stdout)
