"""A packet's metadata is a header before its payload, and a digest's sample is its fields in whole bytes."""

from collections.abc import Sequence

from p4fleet_agent.p4.entities import Code, Packet, Refusal
from p4fleet_agent.p4.p4info import Field

_MAX_FRAME = 10_000


def _bytes_of(header: Sequence[Field]) -> int:
    return (sum(each.bits for each in header) + 7) // 8


def frame_of(packet: Packet, header: Sequence[Field]) -> bytes:
    number, size = 0, _bytes_of(header)
    if not 0 < size + len(packet.payload) <= _MAX_FRAME:
        raise Refusal(Code.INVALID_ARGUMENT, f"a packet-out takes 1 to {_MAX_FRAME} bytes, with its metadata")
    for field, value in zip(header, packet.metadata, strict=True):
        number = number << field.bits | value
    return (number << -sum(each.bits for each in header) % 8).to_bytes(size) + packet.payload


def packet_of(frame: bytes, header: Sequence[Field]) -> Packet:
    size = _bytes_of(header)
    number, left, values = int.from_bytes(frame[:size].ljust(size, b"\0")), 8 * size, []
    for field in header:
        left -= field.bits
        values.append(number >> left & (1 << field.bits) - 1)
    return Packet(frame[size:], tuple(values))


def sample_of(data: bytes, fields: Sequence[Field]) -> tuple[int, ...]:
    values = []
    for field in fields:
        size = _bytes_of([field])
        values.append(int.from_bytes(data[:size]))
        data = data[size:]
    return tuple(values)
