"""The pytest plugin's options. It does nothing without one of them, or `tpurr run`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

_MARKER = (
    "tpurr(record='once', miss='fail'): give the test a trace of its own, which answers in place "
    "of the device. record is once, none or all; miss='sim' simulates what the trace lacks."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tpurr", "TPU programs without a TPU")
    group.addoption(
        "--tpurr",
        metavar="URI",
        help="The back end that JAX takes for its TPU, such as sim://v5e-4 or "
        "pjrt:///path/libtpu.so (default with another --tpurr option: sim://)",
    )
    group.addoption(
        "--tpurr-record",
        choices=("once", "none", "all", "off"),
        help="Which tests marked tpurr are recorded rather than served from their traces: those "
        "without one (once, the default), none or all. off ignores the marker and the traces",
    )
    group.addoption(
        "--tpurr-interpret-pallas",
        action="store_true",
        help="Run Pallas kernels in JAX's own TPU interpret mode",
    )
    parser.addini("tpurr_traces", "The folder of traces, from the rootdir", default="tpurr-traces")


# A conftest.py may already use the device.
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.tpurr == "":  # As from an unset variable. The suite would pass on the CPU.
        raise pytest.UsageError("tpurr: --tpurr needs a URI, such as sim://v5e-4")
    is_asked = options.tpurr or options.tpurr_record or options.tpurr_interpret_pallas
    if not is_asked and "TPURR_ON" not in os.environ:
        return
    from tpurr.library import Error

    try:
        _start(early_config, bool(is_asked))
    except Error as error:
        if is_asked:
            raise pytest.UsageError(f"tpurr: {error}") from error


def _start(config: pytest.Config, is_asked: bool) -> None:
    from tpurr import library
    from tpurr.pallas import interpret_pallas
    from tpurr.runs import Runs
    from tpurr.sharing import Sharing
    from tpurr.summary import Summary
    from tpurr.traces import Traces

    options = config.known_args_namespace
    if os.environ.get("TPURR_PROCESS_COUNT"):
        raise library.Error("the --tpurr options do not work in a job of several processes")
    if options.tpurr or (is_asked and not library.is_under_command()):
        library.become_tpu(options.tpurr or os.environ.get("TPURR_ON") or "sim://")
    if not library.is_under_command():
        return
    if options.tpurr_interpret_pallas:
        interpret_pallas()
    mode = options.tpurr_record or "once"
    traces = Traces(config.rootpath / Path(config.getini("tpurr_traces")).expanduser(), mode)
    config.add_cleanup(traces.close)
    sharing = None if mode == "off" else Sharing(traces, mode, config.rootpath)
    if sharing:
        sharing.watcher.start()
        config.add_cleanup(sharing.watcher.stop)
        config.pluginmanager.register(sharing, "tpurr-sharing")
    config.pluginmanager.register(Runs(traces, sharing, options.tpurr_record), "tpurr-runs")
    config.pluginmanager.register(Summary(), "tpurr-summary")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_report_collectionfinish(config: pytest.Config, items: Any) -> list[str]:
    is_marked = any(item.get_closest_marker("tpurr") for item in items)
    if is_marked and not config.pluginmanager.has_plugin("tpurr-runs"):
        return ["tpurr: the marked tests run without their traces; use --tpurr or --tpurr-record"]
    return []
