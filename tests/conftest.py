"""What every folder of tests needs. For this file, pytest also puts support/ within their reach."""

import os
import signal

import pytest
from support.commands import Tpurr

# A shell starts a background job with SIGINT ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Clients that see a TPU would otherwise ask a cloud's metadata server about it.
os.environ["TPU_SKIP_MDS_QUERY"] = "1"


@pytest.fixture
def tpurr(tmp_path):
    return Tpurr(tmp_path)
