"""A packet's metadata is a header before its payload, and a digest's sample is its fields in whole bytes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from p4fleet_agent.p4.entities import Code, Packet, Refusal
from p4fleet_agent.p4.p4info import Field, P4Info

_MAX_FRAME = 10_000


def _bytes_of(header: Sequence[Field]) -> int:
    return (sum(each.bits for each in header) + 7) // 8


def with_real_headers(info: P4Info, header_types: Iterable[Mapping[str, int]]) -> P4Info:
    """From the widths of the fields of each header type in the compiled program.

    The P4Info gives a translated field the width that a controller sees, and leaves a hidden one out.
    """
    types = list(header_types)
    return replace(
        info, packet_in=_laid_out(info.packet_in, types), packet_out=_laid_out(info.packet_out, types)
    )


def _laid_out(listed: tuple[Field, ...], types: Sequence[Mapping[str, int]]) -> tuple[Field, ...]:
    """A hidden field has no id. If the header cannot be told from another, it stays part of the payload."""
    by_name = {each.name: each for each in listed}
    layouts = {
        tuple(
            replace(by_name.get(name, Field(name=name, bits=0)), bits=bits) for name, bits in widths.items()
        )
        for widths in types
        if [name for name in widths if name in by_name] == list(by_name)
        and all(each.is_translated or each.bits == widths[each.name] for each in listed)
    }
    if not listed or listed in layouts or not (layouts or any(each.is_translated for each in listed)):
        return listed
    closest = [each for each in layouts if len(each) == len(listed)] or list(layouts)
    return closest[0] if len(closest) == 1 else ()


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
