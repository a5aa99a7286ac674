"""The life of `tpurr serve`: how it starts and stops, and what it does when others disappear."""

import json
import signal
import subprocess
import sys

import peer
import programs
import pytest
from peer import OK, Client
from processes import Server, client_environment, eventually, query, succeed, tpurr

MOST_OF_HBM = 40 << 20


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "served.trace"


@pytest.fixture
def server(trace):
    with Server("sim://?hbm=64M", "--record", trace) as server:
        yield server


def closes(trace):
    return query(trace, "SELECT client FROM calls WHERE method = 'Close' AND status = 0")


def is_complete(trace):
    return json.loads(tpurr("info", "--json", trace).stdout)["complete"]


@pytest.mark.parametrize("ending", ["open", "half-closed", "cancelled", "busy"])
def test_a_client_that_vanishes_gives_back_its_memory(server, trace, ending):
    with Client(server) as survivor:
        watching = survivor.stream()
        with Client(server) as client:
            stream = client.stream()
            stream.succeed(peer.alloc(MOST_OF_HBM))
            assert watching.ask(peer.alloc(MOST_OF_HBM)).code == peer.RESOURCE_EXHAUSTED
            if ending == "half-closed":
                stream.finish()
            elif ending == "busy":
                stream.start_endless_loop(programs.endless())
            elif ending == "cancelled":
                stream.call.cancel()
                eventually(lambda: closes(trace))
        eventually(lambda: watching.ask(peer.alloc(MOST_OF_HBM)).code == OK)
        eventually(lambda: closes(trace) == [(client.id,)])


def test_a_client_that_never_sent_an_entry_is_closed_only_once_it_is_gone(server, trace):
    with Client(server) as quiet:
        with Client(server) as gone:
            pass
        eventually(lambda: closes(trace))
        assert closes(trace) == [(gone.id,)]
        quiet.stream().succeed(peer.alloc(4))


def test_a_killed_jax_is_cleaned_up(server, trace):
    script = "import jax, os; float(jax.numpy.ones(9).sum()); os.kill(os.getpid(), 9)"
    result = subprocess.run([sys.executable, "-c", script], env=client_environment(server))
    assert result.returncode == -signal.SIGKILL
    eventually(lambda: closes(trace))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_an_endless_loop_and_completes_the_trace(server, trace, how):
    with Client(server) as client:
        client.stream().start_endless_loop(programs.endless())
        server.stop(how)
    assert is_complete(trace)
    assert query(trace, "SELECT status FROM entries WHERE kind = 'execute'") == [(peer.CANCELLED,)]


def test_a_proxy_stops_although_its_back_end_is_frozen(trace):
    with Server() as host, Server(host.uri, "--record", trace) as proxy, Client(proxy) as client:
        client.stream().succeed(peer.alloc(4))
        host.process.send_signal(signal.SIGSTOP)
        try:
            proxy.stop()
        finally:
            host.process.send_signal(signal.SIGCONT)
    assert is_complete(trace)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_entries_fail_when_the_host_behind_a_proxy_dies(how):
    options = "?keepalive=0.1&timeout=1" if how == signal.SIGSTOP else ""
    with Server() as host, Server(host.uri + options) as proxy, Client(proxy) as client:
        stream = client.stream()
        running = stream.start_endless_loop(programs.endless())
        host.process.send_signal(how)
        try:
            for answer in [stream.answer(running), stream.ask(peer.alloc(4))]:
                assert answer.code == peer.UNAVAILABLE
                assert host.address in answer.message
        finally:
            host.stop(signal.SIGKILL)


def test_a_free_that_comes_after_the_close_succeeds_and_replays(server, trace):
    with Client(server) as client:
        stream = client.stream()
        buffer = stream.succeed(peer.alloc(4))
        client.close()
        stream.succeed(peer.dealloc(buffer))
    server.stop()
    succeed("replay", trace)


def test_a_killed_recording_says_so_and_replays(server, trace):
    with Client(server) as client:
        stream = client.stream()
        buffer = stream.succeed(peer.alloc(4))
        stream.succeed(peer.upload(buffer, b"kept"))
        stream.succeed(peer.download(buffer))
        eventually(lambda: query(trace, "SELECT count(done_ns) FROM entries") == [(3,)])
        server.stop(signal.SIGKILL)
    assert not is_complete(trace)
    succeed("replay", trace, "--verify")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--listen", "8470"], "HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "HOST:PORT"),
        (["--listen", "127.0.0.1:"], "HOST:PORT"),
        (["--listen", "127.0.0.1:0", "--backlog", "0"], "--backlog"),
        (["--listen", "127.0.0.1:0", "--quota", "-1"], "--quota"),
        (["--listen", "127.0.0.1:0", "--on", "tape://"], "tape"),
        (["--listen", "127.0.0.1:0", "--on", "grpc://127.0.0.1"], "HOST:PORT"),
    ],
)
def test_a_bad_start_leaves_no_trace(trace, arguments, words):
    result = tpurr("serve", "--record", trace, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
    assert not trace.exists()


def test_a_busy_port_leaves_no_trace(trace):
    with Server() as other:
        result = tpurr("serve", "--listen", other.address, "--record", trace)
    assert result.returncode == 2
    assert f"cannot listen on {other.address}" in result.stderr
    assert not trace.exists()


def test_only_force_overwrites_a_file(trace):
    trace.write_text("precious")
    result = tpurr("serve", "--listen", "127.0.0.1:0", "--record", trace)
    assert result.returncode == 2
    assert "--force" in result.stderr
    assert trace.read_text() == "precious"
    Server("sim://", "--record", trace, "--force").stop()
    assert is_complete(trace)
