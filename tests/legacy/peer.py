"""A CloudTpuDriver client that shares no code or schema with tpurr, and can send anything."""

import itertools
import queue
import struct

import grpc
from processes import PATIENCE

SERVICE = "/tpu_driver.CloudTpuDriver/"
OK, CANCELLED, INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED = 0, 1, 3, 5, 8
PERMISSION_DENIED, FAILED_PRECONDITION, UNAVAILABLE = 7, 9, 14
HBM, F32 = 1, 11


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    """Encodes an integer, bytes, or a list of either."""
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def decode(message):
    """The values of each field, by number."""
    position = 0

    def read_varint():
        nonlocal position
        value = 0
        for shift in itertools.count(0, 7):
            value |= (message[position] & 127) << shift
            position += 1
            if message[position - 1] < 128:
                return value

    fields = {}
    while position < len(message):
        number, wire_type = divmod(read_varint(), 8)
        if wire_type == 0:
            value = read_varint()
        else:
            size = read_varint() if wire_type == 2 else {1: 8, 5: 4}[wire_type]
            value = message[position : position + size]
            position += size
        fields.setdefault(number, []).append(value)
    return fields


def alloc(size, core=0):
    return field(1, field(1, core) + field(2, HBM) + field(3, size))


def alloc_shape(dimensions, element_type=F32):
    shape = field(2, element_type) + field(3, dimensions)
    return field(1, field(1, 0) + field(2, HBM) + field(4, shape))


def dealloc(handle):
    return field(3, field(1, handle))


def upload(handle, data):
    return field(4, field(1, handle) + field(2, data))


def download(handle):
    return field(5, field(1, handle))


def compile_module(module):
    return field(6, field(1, field(1, module)) + field(2, 1))


def load(program, core=0):
    return field(7, field(1, core) + field(2, program))


def execute(loaded, inputs, output):
    return field(9, field(1, loaded) + field(2, inputs) + field(3, output))


def copy(source, target):
    return field(10, field(1, source) + field(2, target))


class Answer:
    def __init__(self, entry):
        fields = decode(entry)
        status = decode(fields[10][0])
        self.id = fields[11][0]
        self.code = status[1][0]
        self.message = status.get(2, [b""])[0].decode()
        self.data = decode(fields[3][0])[2][0] if 3 in fields else None


class Stream:
    def __init__(self, client):
        self.client = client
        self.sent, self.received = [], []
        self.answers = {}
        self.outgoing = queue.Queue()
        method = client.channel.stream_stream(SERVICE + "StreamExecute")
        self.call = method(iter(self.outgoing.get, None), timeout=PATIENCE)

    def send_message(self, message):
        self.sent.append(message)
        self.outgoing.put(message)

    def send(self, request, wait_for=(), entry_id=None):
        """Sends one entry, and returns its id."""
        entry_id = self.client.next_id() if entry_id is None else entry_id
        self.send_message(field(30, request + field(20, list(wait_for)) + field(21, entry_id)))
        return entry_id

    def receive(self, message):
        self.received.append(message)
        for answer in map(Answer, decode(message)[20]):
            self.answers[answer.id] = answer

    def answer(self, entry_id):
        while entry_id not in self.answers:
            self.receive(next(self.call))
        return self.answers[entry_id]

    def ask(self, request, wait_for=()):
        return self.answer(self.send(request, wait_for))

    def succeed(self, request):
        answer = self.ask(request)
        assert answer.code == OK, answer.message
        return answer.id

    def round_trip(self, data):
        buffer = self.send(alloc(len(data)))
        self.send(upload(buffer, data))
        answer = self.ask(download(buffer))
        self.send(dealloc(buffer))
        return answer.data

    def send_together(self, *requests):
        """Sends the entries in one message, and returns their ids."""
        ids = [self.client.next_id() for _ in requests]
        self.send_message(field(30, [each + field(21, id_) for each, id_ in zip(requests, ids)]))
        return ids

    def deliver(self, request):
        """Sends one entry, and returns its id once it has arrived."""
        herald, entry_id = self.send_together(alloc(1), request)
        self.answer(herald)
        return entry_id

    def load_module(self, module):
        return self.succeed(load(self.succeed(compile_module(module))))

    def start_endless_loop(self, module):
        loaded = self.load_module(module)
        source, target = (self.succeed(alloc_shape([4])) for _ in range(2))
        return self.deliver(execute(loaded, [source], target))

    def finish(self):
        """Half-closes, and reads to the end. Raises unless the server ends the stream well."""
        self.outgoing.put(None)
        for message in self.call:
            self.receive(message)


class Client:
    """One client on a connection of its own. Leaving the `with` block drops the connection."""

    def __init__(self, server, credentials=None):
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", 0),
            ("grpc.use_local_subchannel_pool", 1),
        ]
        if credentials:
            self.channel = grpc.secure_channel(server.address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(server.address, options)
        self.streams = []
        self.calls = []
        self.id = self.open()
        self.counter = itertools.count(1)

    def call(self, method, request=b""):
        response = self.channel.unary_unary(SERVICE + method)(request, timeout=PATIENCE)
        self.calls.append((method, request, response))
        return response

    def open(self):
        """Opens one more client on the connection, and returns its id."""
        return decode(self.call("Open"))[1][0]

    def next_id(self):
        return self.id << 44 | next(self.counter)

    def stream(self):
        self.streams.append(Stream(self))
        return self.streams[-1]

    def close(self, client_id=None):
        self.call("Close", varint(1 << 3 | 5) + struct.pack("<I", client_id or self.id))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()
        for stream in self.streams:
            stream.outgoing.put(None)
