"""One tpurr command for all the tests, and a recording that they share."""

import sys
from pathlib import Path

import pytest
from support.commands import Tpurr


@pytest.fixture(scope="session")
def tpurr(tmp_path_factory):
    return Tpurr(tmp_path_factory.mktemp("reports"))


@pytest.fixture(scope="session")
def job(tpurr):
    """The name of a recording of job.py."""
    script = Path(__file__).with_name("job.py")
    tpurr("record", "-o", "job", "--on", "sim://v5e-4", "--", sys.executable, script)
    return "job"
