"""The lines that native/contents.py takes. Each is a key and its value, as JSON; bytes are in hex.

[["entry", TABLE, PRIORITY, [KIND, VALUE, MASK or LENGTH or END]...], [ACTION, PARAMETER...]]
    and, for one that can be idle, a third item: [ID OF ITS TABLE, MILLISECONDS]
[["default", TABLE], [ACTION, PARAMETER...]]
[["entryMeter", TABLE, PRIORITY, ...], [CIR, CBURST, PIR, PBURST]]
[["meter", NAME, INDEX], [CIR, CBURST, PIR, PBURST]]
[["group", ID], [[INSTANCE, [PORT...]]...]]
[["session", ID], [PORT or null, GROUP or null]]
[["cpu", "port"], PORT]
"""

from collections.abc import Sequence

import orjson

from p4fleet_agent.control.entities import Code, EntryKey, EntryMeter, MeterCell, Refusal, Session
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Field
from p4fleet_agent.control.written import MAX_PRIORITY
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.targets.base import Contents

_SESSION_GROUPS = 1 << 16  # Ids from here on are beyond what a program's mcast_grp can name.
_MAX_I32 = 2**31 - 1


def encode(contents: Contents) -> list[str]:
    lines = [group(each.id, each.replicas) for each in contents.groups]
    for each in contents.sessions:
        try:
            lines += session(Session(each.id, each.replicas, each.max_bytes))
        except Refusal as refusal:
            raise InvalidEntry(f"{each.place}: {refusal}") from None
    lines += [] if contents.cpu_port is None else [_line(["cpu", "port"], contents.cpu_port)]
    return lines + [entry(each) for each in contents.entries]


def _line(key: list[object], *values: object) -> str:
    return orjson.dumps([key, *values]).decode()


def _hex(value: int, field: Field) -> str:
    return value.to_bytes((field.bits + 7) // 8).hex()


def reversed_priority(priority: int) -> int:
    """For BMv2 the lowest wins, and some releases never match an entry with the largest."""
    return MAX_PRIORITY - 1 - priority


def entry(given: Entry, table_id: int | None = None) -> str:
    """Only an entry with an idle timeout needs its table's id."""
    params = zip(given.params, given.action.params, strict=True)
    call = [given.action.symbol, *(_hex(value, param) for value, param in params if param.symbol)]
    if given.match is None:
        return _line(["default", given.table.symbol], call)
    if table_id is None:
        return _line(_entry_key("entry", given), call)
    return _line(
        _entry_key("entry", given), call, [table_id, min(-(-given.idle_timeout_ns // 10**6), _MAX_I32)]
    )


def _entry_key(kind: str, given: Entry | EntryKey) -> list[object]:
    table = given.table
    match = [_key(key, *values) for key, values in zip(table.keys, given.match or (), strict=True)]
    return [kind, table.symbol, reversed_priority(given.priority) if table.has_priorities else 0, *match]


def meter(cell: MeterCell | EntryMeter) -> str:
    assert cell.rates
    if max(cell.rates.committed_burst, cell.rates.peak_burst) > _MAX_I32:
        raise Refusal(Code.OUT_OF_RANGE, f"BMv2 takes bursts of up to {_MAX_I32}")
    if isinstance(cell, EntryMeter):
        return _line(_entry_key("entryMeter", cell.entry), list(cell.rates))
    return _line(["meter", cell.meter.symbol, cell.index], list(cell.rates))


def _key(key: Field, value: int, other: int) -> list[object]:
    match key.match:
        case "exact":
            return ["exact", _hex(value, key)]
        case "lpm":
            return ["lpm", _hex(value, key), other.bit_count()]
    return ["range" if key.match == "range" else "ternary", _hex(value, key), _hex(other, key)]


def group(number: int, replicas: Sequence[tuple[int, int]]) -> str:
    ports: dict[int, list[int]] = {}
    for port, instance in replicas:
        ports.setdefault(instance, []).append(port)
    return _line(["group", number], list(ports.items()))


def session(given: Session) -> list[str]:
    if given.max_bytes:
        message = "BMv2 cannot cut a clone short; remove packet_length_bytes, and call truncate() in egress"
        raise Refusal(Code.UNIMPLEMENTED, message)
    match given.replicas:
        case [(port, 0)]:
            return [_line(["session", given.id], [port, None])]
    number = _SESSION_GROUPS + given.id
    return [group(number, given.replicas), _line(["session", given.id], [None, number])]
