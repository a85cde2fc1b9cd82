"""The lines that native/contents.py takes. Each is a key and its value, as JSON; bytes are in hex.

[["entry", TABLE, PRIORITY, [KIND, VALUE, MASK or LENGTH or END]...], [ACTION, PARAMETER...]]
[["default", TABLE], [ACTION, PARAMETER...]]
[["group", ID], [[INSTANCE, [PORT...]]...]]
[["session", ID], [PORT or null, GROUP or null]]
"""

import orjson

from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Field
from p4fleet_agent.control.written import MAX_PRIORITY, Copies
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.targets.base import Contents

_SESSION_GROUPS = 1 << 16  # Ids from here on are beyond what a program's mcast_grp can name.


def encode(contents: Contents) -> list[str]:
    lines = [_group(group.id, group) for group in contents.groups]
    for session in contents.sessions:
        lines += _session(session)
    return lines + [_entry(entry) for entry in contents.entries]


def _line(key: list[object], value: object) -> str:
    return orjson.dumps([key, value]).decode()


def _hex(value: int, field: Field) -> str:
    return value.to_bytes((field.bits + 7) // 8).hex()


def _entry(entry: Entry) -> str:
    table = entry.table
    params = zip(entry.params, entry.action.params, strict=True)
    call = [entry.action.symbol, *(_hex(value, param) for value, param in params if param.symbol)]
    if entry.match is None:
        return _line(["default", table.symbol], call)
    # For BMv2 the lowest wins, and some releases never match an entry with the largest.
    priority = MAX_PRIORITY - 1 - entry.priority if table.has_priorities else 0
    match = [_key(key, *values) for key, values in zip(table.keys, entry.match, strict=True)]
    return _line(["entry", table.symbol, priority, *match], call)


def _key(key: Field, value: int, other: int) -> list[object]:
    match key.match:
        case "exact":
            return ["exact", _hex(value, key)]
        case "lpm":
            return ["lpm", _hex(value, key), other.bit_count()]
    return ["range" if key.match == "range" else "ternary", _hex(value, key), _hex(other, key)]


def _group(number: int, copies: Copies) -> str:
    ports: dict[int, list[int]] = {}
    for port, instance in copies.replicas:
        ports.setdefault(instance, []).append(port)
    return _line(["group", number], list(ports.items()))


def _session(session: Copies) -> list[str]:
    if session.max_bytes:
        raise InvalidEntry(
            f"{session.place}: BMv2 cannot cut a clone short; remove packet_length_bytes, and call truncate() in egress"
        )
    match session.replicas:
        case [(port, 0)]:
            return [_line(["session", session.id], [port, None])]
    group = _SESSION_GROUPS + session.id
    return [_group(group, session), _line(["session", session.id], [None, group])]
