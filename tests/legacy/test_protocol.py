"""Good and bad entries from an independent peer, sent directly and through a proxy."""

import random
import struct
from concurrent.futures import ThreadPoolExecutor

import grpc
import peer
import programs
import pytest
from peer import INVALID_ARGUMENT, NOT_FOUND, OK, Client, decode, field
from processes import serving


@pytest.fixture(scope="module", params=["direct", "proxy"])
def server(request):
    with serving("sim://v5e-8?hbm=256M", proxied=request.param == "proxy") as server:
        yield server


@pytest.fixture
def stream(server):
    """A stream that must still work after the test, and then end well."""
    with Client(server) as client:
        stream = client.stream()
        yield stream
        assert stream.round_trip(b"carried on") == b"carried on"
        client.close()
        stream.finish()


def assert_fails(stream, request, code, words):
    """The entry fails, and so does one that waits for it. Both name the cause."""
    failed = stream.send(request)
    dependant = stream.send(peer.alloc(4), wait_for=[failed])
    for answer in map(stream.answer, [failed, dependant]):
        assert (answer.code, answer.data) == (code, None), answer.message
        assert words in answer.message


def test_system_info_lists_the_cores(stream):
    info = decode(decode(stream.client.call("QuerySystemInfo"))[1][0])
    cores = [decode(core)[1][0] for chip in info[1] for core in decode(chip)[1]]
    assert cores == list(range(8))


def test_a_program_runs(stream):
    loaded = stream.load_module(programs.square())
    source, target = stream.send(peer.alloc_shape([4])), stream.send(peer.alloc_shape([4]))
    stream.send(peer.upload(source, struct.pack("<4f", 1, 2, 3, 4)))
    stream.send(peer.execute(loaded, [source], target))
    assert stream.ask(peer.download(target)).data == struct.pack("<4f", 1, 4, 9, 16)


@pytest.mark.parametrize("size", [0, 1, 21 << 20])
def test_data_of_any_size_comes_back(stream, size):
    data = random.Random(size).randbytes(size)
    assert stream.round_trip(data) == data


def test_a_copy_waits_for_a_target_that_has_not_arrived(stream):
    source = stream.succeed(peer.alloc(3))
    stream.succeed(peer.upload(source, b"abc"))
    target = stream.client.next_id()
    copied = stream.deliver(peer.copy(source, target))
    other = stream.client.stream()
    other.send(peer.alloc(3, core=1), entry_id=target)
    assert other.ask(peer.download(target), wait_for=[copied]).data == b"abc"
    other.finish()


@pytest.mark.parametrize(
    "request_, code, words",
    [
        (b"", INVALID_ARGUMENT, "no request"),
        (field(77, b"from the future"), INVALID_ARGUMENT, "no request"),
        (field(4, field(1, 5)), INVALID_ARGUMENT, "transfer_to lacks the required field data"),
        (field(1, field(2, 1)), INVALID_ARGUMENT, "alloc lacks the required field core_id"),
        (field(3, b"\x08"), INVALID_ARGUMENT, "dealloc is cut short"),
        (field(3, field(1, b"text")), INVALID_ARGUMENT, "dealloc has a field of the wrong type"),
        (peer.alloc(4, core=8), NOT_FOUND, "no core 8"),
        (peer.alloc(4, core=-1), NOT_FOUND, "no core -1"),
        (peer.alloc(-4), INVALID_ARGUMENT, "-4"),
        (peer.alloc(1 << 40), peer.RESOURCE_EXHAUSTED, "HBM"),
        (peer.alloc_shape([2, -3]), INVALID_ARGUMENT, "negative"),
        (peer.alloc_shape([1 << 40] * 2), INVALID_ARGUMENT, "limit"),
        (peer.alloc_shape([2], element_type=99), INVALID_ARGUMENT, "99"),
        (peer.compile_module(b"\xff" * 9), INVALID_ARGUMENT, "not a valid"),
        (peer.compile_module(programs.square()[:-40]), INVALID_ARGUMENT, "not a valid"),
        (peer.download(12345), NOT_FOUND, "12345"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_fails_with_its_dependants(stream, request_, code, words):
    assert_fails(stream, request_, code, words)


def test_a_handle_that_nothing_created_is_named(stream):
    unknown = stream.client.next_id()
    assert_fails(stream, peer.download(unknown), NOT_FOUND, str(unknown))


def test_a_freed_handle_is_named(stream):
    buffer = stream.succeed(peer.alloc(4))
    stream.succeed(peer.dealloc(buffer))
    for request in [peer.download(buffer), peer.upload(buffer, b"1234"), peer.dealloc(buffer)]:
        assert_fails(stream, request, NOT_FOUND, f"{buffer} is unknown or has been freed")


def test_a_handle_of_the_wrong_kind_is_named(stream):
    buffer = stream.succeed(peer.alloc(4))
    assert_fails(stream, peer.load(buffer), INVALID_ARGUMENT, f"{buffer} is a buffer")


def test_an_upload_of_the_wrong_size_spoils_what_is_computed_from_it(stream):
    loaded = stream.load_module(programs.square())
    source, target = stream.send(peer.alloc_shape([4])), stream.send(peer.alloc_shape([4]))
    stream.send(peer.upload(source, bytes(15)))
    stream.send(peer.execute(loaded, [source], target))
    assert_fails(stream, peer.download(target), INVALID_ARGUMENT, "15 bytes")


def test_arguments_that_do_not_fit_the_program_are_refused(stream):
    loaded = stream.load_module(programs.square())
    right, wrong = stream.send(peer.alloc_shape([4])), stream.send(peer.alloc_shape([3]))
    assert_fails(stream, peer.execute(loaded, [wrong], right), INVALID_ARGUMENT, "f32[4]")
    assert_fails(stream, peer.execute(loaded, [right], wrong), INVALID_ARGUMENT, "f32[4]")
    assert_fails(stream, peer.execute(loaded, [], right), INVALID_ARGUMENT, "given 0")


def test_good_entries_survive_bad_ones_in_the_same_message(stream):
    first, bad, last = (stream.client.next_id() for _ in range(3))
    entries = [
        peer.alloc(2) + field(21, first),
        field(5, b"") + field(21, bad),
        peer.alloc(2),
        peer.upload(first, b"ok") + field(21, last),
    ]
    stream.send_message(field(30, entries))
    assert "source_handle" in stream.answer(bad).message
    assert "operation_id" in stream.answer(0).message
    assert stream.ask(peer.download(first)).data == b"ok"


def test_a_repeated_id_is_refused(stream):
    buffer = stream.succeed(peer.alloc(4))
    del stream.answers[buffer]
    stream.send(peer.alloc(8), entry_id=buffer)
    assert "used before" in stream.answer(buffer).message
    assert len(stream.ask(peer.download(buffer)).data) == 4


def test_corrupted_entries_are_each_answered(stream):
    generator = random.Random(2)
    originals = [peer.alloc_shape([2, 3]), peer.compile_module(programs.square())]
    sent = []
    for _ in range(300):
        number, [contents] = decode(generator.choice(originals)).popitem()
        corrupted = bytearray(contents)
        corrupted[generator.randrange(len(corrupted))] = generator.randrange(256)
        sent.append(stream.send(field(number, bytes(corrupted))))
    assert {OK, INVALID_ARGUMENT} <= {stream.answer(entry).code for entry in sent}


def test_a_message_that_is_not_protobuf_ends_only_its_own_stream(server, stream):
    with Client(server) as other, pytest.raises(grpc.RpcError) as raised:
        doomed = other.stream()
        doomed.send_message(b"\xff\xff\xff")
        doomed.finish()
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "not a StreamRequest" in raised.value.details()


@pytest.mark.parametrize(
    "method, request_, code, words",
    [
        ("Launch", b"", grpc.StatusCode.UNIMPLEMENTED, "Launch"),
        ("Close", b"", grpc.StatusCode.INVALID_ARGUMENT, "CloseRequest"),
        ("Close", b"\x0d\x00\x00\x0f\x00", grpc.StatusCode.NOT_FOUND, "client 983040"),
    ],
)
def test_a_bad_call_is_refused(stream, method, request_, code, words):
    with pytest.raises(grpc.RpcError) as raised:
        stream.client.call(method, request_)
    assert raised.value.code() == code
    assert words in raised.value.details()


def test_several_clients_work_at_once(server):
    def work(seed):
        with Client(server) as client:
            stream = client.stream()
            for size in range(40):
                data = random.Random(seed * 100 + size).randbytes(size * 100)
                assert stream.round_trip(data) == data
            client.close()
            stream.finish()
            return client.id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(work, range(6)))) == 6


def test_a_reset_ends_every_client(server):
    with Client(server) as old, Client(server) as resetter:
        stream = old.stream()
        buffer = stream.succeed(peer.alloc(200 << 20))
        resetter.call("Reset")
        assert stream.ask(peer.download(buffer)).code in (peer.CANCELLED, peer.FAILED_PRECONDITION)
    with Client(server) as new:
        new.stream().succeed(peer.alloc(200 << 20))
        new.close()
