"""Hosts that another launcher starts find each other, and a name, through the key-value store."""

import socket

import pytest
from spans import spanning_launches
from support.commands import finish
from support.tables import meta


@pytest.mark.parametrize("recorder", ["shim", "tap"])
def test_windows_open_at_the_same_launch_whatever_a_host_does_alone(tpurr, tmp_path, recorder):
    folder = tmp_path / "job"
    record = "record", "-o", f"{folder}/", "--window", "jit_step:4:1"
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        address = f"localhost:{reserved.getsockname()[1]}"
        hosts = []
        for index in range(2):
            place = "--on", "sim://v5e-4", "--processes", 2, "--process-index", index
            words = (
                record + place if recorder == "shim" else ("run", *place, "--", tpurr.path, *record)
            )
            script = tpurr.script("faulty.py", "detours")
            hosts.append(tpurr.start(*words, *script, JAX_COORDINATOR_ADDRESS=address))
        for host in hosts:
            finish(host)
    traces = [folder / f"process-{index}.trace" for index in range(2)]
    for trace in traces:
        assert spanning_launches(trace) == [(4, [0, 0, 1, 1], [0, 1, 0, 1], None)]
        assert meta(trace)["back_end"].startswith("pjrt" if recorder == "tap" else "sim")
    assert meta(traces[0])["job"] == meta(traces[1])["job"] != "unnamed"
