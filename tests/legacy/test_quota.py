"""A connection that takes all it can is refused, keeps what it has, and leaves room for others."""

import contextlib
import random

import grpc
import peer
import pytest
from peer import OK, RESOURCE_EXHAUSTED, Client, field
from processes import Server, eventually, serving, succeed

QUOTA = 4096 + 4 * 8  # As docs/grpc.md states, for the 8 cores of sim://.


@contextlib.contextmanager
def refused(words):
    with pytest.raises(grpc.RpcError) as raised:
        yield
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert words in raised.value.details()


def assert_both_are_served(server, greedy_stream):
    assert greedy_stream.round_trip(b"kept") == b"kept"
    with Client(server) as other:
        assert other.stream().round_trip(b"served") == b"served"


@pytest.mark.parametrize("proxied, most", [(False, QUOTA), (True, QUOTA // 2)])
def test_endless_opens(proxied, most):
    with serving("sim://", proxied=proxied) as server, Client(server) as greedy:
        greedy.call("QuerySystemInfo")
        ids = [greedy.open() for _ in range(most - 1)]
        with refused(f"{most} clients"):
            greedy.open()
        assert_both_are_served(server, greedy.stream())
        greedy.close(ids[0])
        greedy.open()


def is_taken(stream):
    with contextlib.suppress(grpc.RpcError):
        return stream.ask(peer.alloc(1)).code == OK


def test_endless_streams():
    with Server("sim://", "--quota", 20) as server, Client(server) as greedy:
        streams = [greedy.stream() for _ in range(20)]
        assert all(map(is_taken, streams))
        for _ in range(50):
            with refused("20 streams"):
                greedy.stream().ask(peer.alloc(1))
        assert_both_are_served(server, streams[0])
        streams[1].finish()
        eventually(lambda: is_taken(greedy.stream()))


def test_a_large_unary_request():
    with Server() as server, Client(server) as greedy:
        with refused("256 KiB"):
            greedy.call("Open", field(9, bytes(256 << 10)))
        assert_both_are_served(server, greedy.stream())


def test_responses_left_unread_on_many_streams():
    with Server("sim://", "--backlog", 8) as server, Client(server) as greedy:
        watcher = greedy.stream()
        buffer = watcher.succeed(peer.alloc(4 << 20))
        asked = []
        for stream in (greedy.stream() for _ in range(12)):
            ids = stream.send_together(*[peer.download(buffer)] * 2)
            watcher.ask(peer.alloc(1), wait_for=ids[-1:])
            asked += [(stream, id_) for id_ in ids]
        with Client(server) as other:
            assert other.stream().round_trip(b"served") == b"served"
        answers = [stream.answer(id_) for stream, id_ in asked]
        assert {answer.code for answer in answers} == {OK, RESOURCE_EXHAUSTED}
        assert all(
            "connection has left over 16 MiB" in each.message for each in answers if each.code
        )
        eventually(lambda: watcher.ask(peer.download(buffer)).code == OK)


def test_a_flood_of_uploads_shares_the_recorder(tmp_path):
    trace, data = tmp_path / "flood.trace", random.Random(0).randbytes(1 << 20)
    with Server("sim://", "--record", trace) as server, Client(server) as greedy:
        stream = greedy.stream()
        buffer = stream.succeed(peer.alloc(len(data)))
        uploads = [stream.send(peer.upload(buffer, data)) for _ in range(100)]
        stream.answer(uploads[0])
        assert_both_are_served(server, greedy.stream())
    succeed("check", trace)
