"""A server for the commands to use."""

import pytest


@pytest.fixture
def server(tpurr):
    """Its URI."""
    with tpurr.serving("--on", "sim://v5e-1") as process:
        yield process.uri
