"""The lines that native/contents.py takes. Each is a key and its value, as JSON; bytes are in hex.

[["entry", TABLE, PRIORITY, [KIND, VALUE, MASK or LENGTH or END]...], [ACTION, PARAMETER...]]
    and, for one that can be idle, a third item: [ID OF ITS TABLE, MILLISECONDS]
    In the place of an action may stand {"profile": PROFILE} with "member": ID, "group": ID or "set": [[CALL, WEIGHT]...]
[["member", PROFILE, ID], [ACTION, PARAMETER...]]
[["actionGroup", PROFILE, ID], [[MEMBER, WEIGHT]...]]
[["digest", ID], MILLISECONDS]
[["default", TABLE], [ACTION, PARAMETER...]]
[["entryMeter", TABLE, PRIORITY, ...], [CIR, CBURST, PIR, PBURST]]
[["meter", NAME, INDEX], [CIR, CBURST, PIR, PBURST]]
[["group", ID], [[INSTANCE, [PORT...]]...]]
[["session", ID], [PORT or null, GROUP or null]]
[["queue", "depth" or "rate", PORT, PRIORITY], VALUE], where the key may end before the priority or the port
[["cpu", "port"], PORT]
"""

from collections.abc import Sequence
from typing import assert_never

import orjson

from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    ActionGroup,
    Call,
    Choice,
    Code,
    Entry,
    EntryKey,
    EntryMeter,
    GroupId,
    Member,
    MemberId,
    MeterCell,
    OneShot,
    QueueLimit,
    Refusal,
    Replica,
    Session,
)
from p4fleet_agent.p4.p4info import Field, Table

NOTHING = "p4fleet.nothing"  # An action. native/profiles.py has its name too.
AS_TERNARY = "ternary"  # The symbol of an lpm key that keysets.py has made ternary.
_SESSION_GROUPS = 1 << 16  # Ids from here on are beyond what a program's mcast_grp can name.
_MAX_I32 = 2**31 - 1


def cpu_port(number: int) -> str:
    return _line(["cpu", "port"], number)


def queue(limit: QueueLimit) -> str:
    return _line(["queue", limit.kind, *limit.scope], limit.value)


def _line(key: list[object], *values: object) -> str:
    return orjson.dumps([key, *values]).decode()


def _hex(value: int, field: Field) -> str:
    return value.to_bytes((field.bits + 7) // 8).hex()


def reversed_priority(priority: int) -> int:
    """For BMv2 the lowest wins, and some releases never match an entry with the largest."""
    return MAX_PRIORITY - 1 - priority


def entry(held: Entry, table_id: int | None = None) -> str:
    """Only an entry with an idle timeout needs its table's id."""
    call = _choice(held.call, held.table)
    if held.match is None:
        return _line(["default", held.table.symbol], call)
    if table_id is None:
        return _line(_entry_key("entry", held), call)
    return _line(
        _entry_key("entry", held), call, [table_id, min(-(-held.idle_timeout_ns // 10**6), _MAX_I32)]
    )


def _choice(choice: Choice, table: Table) -> object:
    profile = {"profile": table.profile.symbol} if table.profile else {}
    match choice:
        case Call():
            return _call(choice)
        case MemberId():
            return profile | {"member": choice.id}
        case GroupId():
            return profile | {"group": choice.id}
        case OneShot():
            return profile | {"set": [(_call(call), weight) for call, weight in choice.calls]}
        case _:
            assert_never(choice)


def _call(call: Call) -> list[str]:
    params = zip(call.params, call.action.params, strict=True)
    return [call.action.symbol, *(_hex(value, param) for value, param in params if param.symbol)]


def member(held: Member) -> str:
    assert held.call
    return _line(["member", held.profile.symbol, held.id], _call(held.call))


def action_group(held: ActionGroup) -> str:
    return _line(["actionGroup", held.profile.symbol, held.id], held.members)


def digest(learn_list: str) -> str:
    """By itself, BMv2 would hold a sample back for a second."""
    return _line(["digest", int(learn_list)], 1)


def _entry_key(kind: str, held: Entry | EntryKey) -> list[object]:
    table = held.table
    match = [_key(key, *values) for key, values in zip(table.keys, held.match or (), strict=True)]
    masks = [
        mask for key, (_, mask) in zip(table.keys, held.match or (), strict=True) if key.symbol == AS_TERNARY
    ]
    by_prefix = reversed_priority(masks[0].bit_count()) if masks else 0
    return [
        kind,
        table.symbol,
        reversed_priority(held.priority) if table.has_priorities else by_prefix,
        *match,
    ]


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
        case "lpm" if key.symbol != AS_TERNARY:
            return ["lpm", _hex(value, key), other.bit_count()]
    return ["range" if key.match == "range" else "ternary", _hex(value, key), _hex(other, key)]


def group(number: int, replicas: Sequence[Replica]) -> str:
    ports: dict[int, list[int]] = {}
    for each in replicas:
        ports.setdefault(each.instance, []).append(each.port)
    return _line(["group", number], list(ports.items()))


def session(clones: Session) -> list[str]:
    if clones.max_bytes:
        message = "BMv2 cannot cut a clone short; remove packet_length_bytes, and call truncate() in egress"
        raise Refusal(Code.UNIMPLEMENTED, message)
    match clones.replicas:
        case [Replica(port, 0)]:
            return [_line(["session", clones.id], [port, None])]
    number = _SESSION_GROUPS + clones.id
    return [group(number, clones.replicas), _line(["session", clones.id], [None, number])]
