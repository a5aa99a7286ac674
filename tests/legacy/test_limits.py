"""A stream that sends more than a server should hold."""

import time

import grpc
import peer
import programs
import pytest
from peer import Client, field
from processes import Server, eventually

MEBIBYTE = 1 << 20
MOST_HELD = 256  # MiB, as docs/limits.md states.
IN_TRANSIT = 96  # MiB. What gRPC and the sockets may hold besides.


def test_a_flood_behind_an_endless_loop_is_held_back_and_others_go_on():
    with Server() as server, Client(server) as other:
        with Client(server) as client:
            stream = client.stream()
            upload = peer.upload(stream.succeed(peer.alloc(MEBIBYTE)), bytes(MEBIBYTE))
            stream.start_endless_loop(programs.endless())
            flood = MOST_HELD + 2 * IN_TRANSIT
            message = field(30, upload + field(21, client.next_id()))
            for _ in range(flood):
                stream.send_message(message)
            eventually(lambda: flood - stream.outgoing.qsize() > MOST_HELD - IN_TRANSIT)
            unsent = None
            while unsent != stream.outgoing.qsize():
                unsent = stream.outgoing.qsize()
                time.sleep(1)
            assert flood - unsent < MOST_HELD + IN_TRANSIT
            assert other.stream().round_trip(b"here") == b"here"
        assert other.stream().round_trip(b"still") == b"still"


def test_a_message_of_countless_empty_entries_ends_only_its_stream():
    with Server() as server, Client(server) as client:
        stream = client.stream()
        stream.send_message(field(30, b"") * 300_000)
        with pytest.raises(grpc.RpcError, match="at most 262144 entries"):
            stream.finish()
        assert client.stream().round_trip(b"next") == b"next"
