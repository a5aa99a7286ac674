"""What crosses the wire is what the trace gives back, byte for byte, on both sides of a proxy."""

import json
import random

import peer
import programs
import pytest
from peer import Client, field, varint
from processes import Server, succeed


def converse(client):
    """Ordinary traffic, and encodings that no protobuf library would choose."""
    first = client.stream()
    data = random.Random(0).randbytes(300_000)
    client.call("QuerySystemInfo", field(9, b"an unknown field"))
    first.load_module(programs.square())
    buffer, uploaded, downloaded = (client.next_id() for _ in range(3))
    batch = [
        peer.alloc(len(data)) + field(21, buffer),
        field(21, uploaded) + field(500, 7) + peer.upload(buffer, data),
        peer.download(buffer)
        + field(20, varint(buffer) + varint(uploaded))
        + field(21, downloaded),
    ]
    first.send_message(field(30, batch) + field(31, b"after the entries"))
    assert first.answer(downloaded).data == data

    second = client.stream()
    padded_zero = varint(1 << 3) + b"\x80\x80\x00"
    second.succeed(field(1, padded_zero + field(2, peer.HBM) + field(3, 4)))
    second.send_message(b"")
    assert second.ask(field(4, field(1, buffer))).code == peer.INVALID_ARGUMENT
    assert second.ask(peer.alloc(4, core=99)).code == peer.NOT_FOUND
    client.close()
    first.finish()
    second.finish()


def rebuild(trace):
    messages = {}
    for message in map(json.loads, succeed("info", trace, "--messages").splitlines()):
        key = message["stream"], message["is_response"]
        messages.setdefault(key, []).append(bytes.fromhex(message["hex"]))
    return messages


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with Server("sim://", "--record", folder / "host.trace") as host:  # noqa: SIM117
        with Server(host.uri, "--record", folder / "proxy.trace") as proxy, Client(proxy) as client:
            converse(client)
    return folder, client


@pytest.mark.parametrize("name", ["proxy.trace", "host.trace"])
def test_every_message_is_rebuilt(recorded, name):
    folder, client = recorded
    captured = {
        (None, False): [request for _, request, _ in client.calls],
        (None, True): [response for _, _, response in client.calls],
    }
    for number, stream in enumerate(client.streams):
        captured[number, False] = stream.sent
        captured[number, True] = stream.received
    assert rebuild(folder / name) == captured


def test_recorded_failures_replay_as_failures(recorded):
    succeed("replay", recorded[0] / "proxy.trace", "--verify")
