"""Reads the spans of a trace's launches, without the product's decoder."""

from typing import NamedTuple

from support.tables import query

# Field numbers, from proto/tpu_driver.proto.
LAUNCH, SPAN, PROCESS, CORE_ON_HOST, SEQUENCE = 1000, 7, 1, 2, 3


def varint(data, at):
    end = next(i for i in range(at, len(data)) if data[i] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[at:end])), end


def fields(message):
    """The integers and byte strings of a protobuf message, by field number."""
    found, at = {}, 0
    while at < len(message):
        tag, at = varint(message, at)
        value, at = varint(message, at)
        if tag & 7:
            value, at = message[at : at + value], at + value
        found[tag >> 3] = value
    return found


class Launch(NamedTuple):
    sequence: int
    processes: list
    cores: list
    error: str


def spanning_launches(trace):
    rows = query(trace, "SELECT request, error FROM entries WHERE kind = 'launch'")
    spans = [(fields(fields(row[0])[LAUNCH]).get(SPAN, b""), row[1]) for row in rows]
    return [
        Launch(span[SEQUENCE], list(span[PROCESS]), list(span[CORE_ON_HOST]), error)
        for span, error in ((fields(span), error) for span, error in spans if span)
    ]
