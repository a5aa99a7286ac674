"""What one client of `tpurr serve` cannot do to another."""

import grpc
import peer
import programs
import pytest
import soak
from peer import NOT_FOUND, OK, PERMISSION_DENIED, RESOURCE_EXHAUSTED, Client, field
from processes import eventually, serving


@pytest.fixture(scope="module", params=["direct", "proxy", "sync"])
def server(request):
    on = "sim://?executor=sync" if request.param == "sync" else "sim://"
    with serving(on, "--backlog", 8, proxied=request.param == "proxy") as server:
        yield server


@pytest.fixture
def owner(server):
    with Client(server) as client:
        yield client.stream()


@pytest.fixture
def other(server):
    with Client(server) as client:
        yield client.stream()


def test_anothers_handle_is_unknown(owner, other):
    buffer = owner.succeed(peer.alloc(4))
    answer = other.ask(peer.download(buffer))
    assert (answer.code, answer.data) == (NOT_FOUND, None)
    assert str(buffer) in answer.message


def test_an_entry_under_anothers_id_is_refused_and_leaves_that_id_free(owner, other):
    buffer = owner.succeed(peer.alloc(6))
    owner.succeed(peer.upload(buffer, b"secret"))
    requests = [peer.download(buffer), peer.upload(buffer, b"forged"), peer.dealloc(buffer)]
    for ahead, request in enumerate(requests, start=2):
        answer = other.answer(other.send(request, entry_id=buffer + ahead))
        assert (answer.code, answer.data) == (PERMISSION_DENIED, None)
    for _ in requests:
        assert owner.ask(peer.download(buffer)).data == b"secret"


def test_the_rest_of_such_a_message_goes_on(owner, other):
    theirs, ours = owner.client.next_id(), other.client.next_id()
    other.send_message(field(30, [peer.alloc(4) + field(21, id_) for id_ in (theirs, ours)]))
    assert (other.answer(theirs).code, other.answer(ours).code) == (PERMISSION_DENIED, OK)


def test_an_entry_cannot_lie_in_wait_for_the_next_client(other):
    early = (other.client.id + 1) << 44 | 9
    assert other.answer(other.send(peer.alloc(4), entry_id=early)).code == NOT_FOUND


def test_a_client_cannot_be_closed_or_abandoned_by_another(owner, other):
    with pytest.raises(grpc.RpcError) as raised:
        other.client.close(owner.client.id)
    assert raised.value.code() == grpc.StatusCode.PERMISSION_DENIED
    other.answer(other.send(peer.alloc(4), entry_id=owner.client.id << 44 | 999))
    other.send_message(b"\xff\xff\xff")
    with pytest.raises(grpc.RpcError):
        other.finish()
    assert owner.round_trip(b"still here") == b"still here"


def test_endless_loops_and_waits_hold_up_no_one_else(owner, other):
    other.send(peer.alloc(4), wait_for=[other.client.id << 44 | 9999])
    for _ in range(3):
        other.client.stream().start_endless_loop(programs.endless())
    square = owner.load_module(programs.square())
    source, target = (owner.succeed(peer.alloc_shape([4])) for _ in range(2))
    owner.succeed(peer.execute(square, [source], target))


def test_a_client_that_does_not_read_costs_only_its_backlog(owner, other):
    buffer = other.succeed(peer.alloc(4 << 20))
    ids = other.send_together(*[peer.download(buffer)] * 40)
    watcher = other.client.stream()
    watcher.ask(peer.alloc(1), wait_for=ids[-1:])
    assert owner.round_trip(b"unhindered") == b"unhindered"
    answers = [other.answer(id_) for id_ in ids]
    assert {answer.code for answer in answers} == {OK, RESOURCE_EXHAUSTED}
    assert all("--backlog" in answer.message for answer in answers if answer.code)
    assert len(other.ask(peer.download(buffer)).data) == 4 << 20


def test_an_endless_loop_that_starts_when_a_client_is_cleaned_up_stops_no_other_clean_up():
    with serving("sim://?executor=sync&hbm=64M") as server, Client(server) as looper:
        stream = looper.stream()
        loaded = stream.load_module(programs.endless())
        buffer = stream.succeed(peer.alloc_shape([4]))
        # A second client's entry is in the way of the loop, until its other stream breaks.
        doomed, carrier = looper.open() << 44, looper.stream()
        carrier.answer(carrier.send(peer.alloc(1), entry_id=doomed | 1))
        herald, loop = looper.next_id(), looper.next_id()
        entries = [
            peer.alloc(1) + field(21, herald),
            peer.alloc(1) + field(20, doomed | 2) + field(21, doomed | 3),
            peer.execute(loaded, [buffer], buffer) + field(21, loop),
        ]
        stream.send_message(field(30, entries))
        stream.answer(herald)
        carrier.call.cancel()
        stream.answer(doomed | 3)
        with Client(server) as gone:
            gone.stream().succeed(peer.alloc(40 << 20))
        with Client(server) as heir:
            watching = heir.stream()
            eventually(lambda: watching.ask(peer.alloc(40 << 20)).code == OK)


def test_many_clients_of_which_some_die_get_right_results():
    soak.hold(seconds=3)
