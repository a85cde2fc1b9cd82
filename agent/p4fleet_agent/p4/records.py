"""The one stored form of an entity. It goes by names rather than ids, so that it can be fitted to another program.

A record is a key and its value, each the text of a JSON list:

    ["entry", TABLE, PRIORITY, [FIELD, KIND, BITS, VALUE, MASK or END]...]
                                       [ACTION, {PARAMETER: VALUE}, IDLE-NS, METADATA, CONTROLLER-METADATA]
    ["member", PROFILE, ID]                       [ACTION, {PARAMETER: VALUE}]
    ["actionGroup", PROFILE, ID]                  [[[MEMBER, WEIGHT]...], MAX-SIZE]
    ["entryMeter", TABLE, PRIORITY, ...]          [CIR, CBURST, PIR, PBURST]
    ["meter", NAME, INDEX]                        likewise
    ["group", ID], ["session", ID]                [[[PORT, INSTANCE, IN-BYTES]...], MAX-BYTES]
    ["digest", NAME]                              [TIMEOUT-NS, LIST-SIZE, ACK-TIMEOUT-NS]
    ["register", NAME, INDEX]                     [INITIAL-VALUE]
    ["queue", "depth" or "rate", PORT, PRIORITY]  [VALUE]; the key may end before the priority or the port
    ["cpuPort", 0]                                [NUMBER]

A default is an entry with no field. In the place of an entry's action and its parameters may stand null and
{"member": ID}, {"group": ID} or {"set": [[ACTION, {PARAMETER: VALUE}, WEIGHT]...]}. The value `false` says that a
client has deleted one of the program's own entries.

As text, an entry takes a third of the memory that it does as objects.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, assert_never

from p4fleet_agent.p4.entities import (
    ActionGroup,
    Call,
    Choice,
    CpuPort,
    DigestConfig,
    Entry,
    EntryKey,
    EntryMeter,
    Group,
    GroupId,
    InitialValue,
    Member,
    MemberId,
    MeterCell,
    OneShot,
    QueueLimit,
    Rates,
    Replica,
    Session,
    Stored,
)
from p4fleet_agent.p4.names import Names
from p4fleet_agent.p4.p4info import Field, P4Info, Profile, Table

Record = tuple[str, str | None]  # With no value, it removes its key.
text_of = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode  # orjson stops at 64 bits.
DELETED = "false"
_KINDS = {"actionGroup": "action group", "group": "multicast group", "session": "clone session"}
_parse = json.JSONDecoder().decode


def key_of(entity: Stored | EntryKey) -> str:
    match entity:
        case Entry() | EntryKey():
            return _entry_key("entry", entity)
        case Member():
            return text_of(("member", str(entity.profile), entity.id))
        case ActionGroup():
            return text_of(("actionGroup", str(entity.profile), entity.id))
        case EntryMeter():
            return _entry_key("entryMeter", entity.entry)
        case MeterCell():
            return text_of(("meter", str(entity.meter), entity.index))
        case Group():
            return text_of(("group", entity.id))
        case Session():
            return text_of(("session", entity.id))
        case DigestConfig():
            return text_of(("digest", str(entity.digest)))
        case CpuPort():
            return text_of(("cpuPort", 0))
        case InitialValue():
            return text_of(("register", str(entity.register), entity.index))
        case QueueLimit():
            return text_of(("queue", entity.kind, *entity.scope))
        case _:
            assert_never(entity)


def _entry_key(kind: str, entry: Entry | EntryKey) -> str:
    pairs = zip(entry.table.keys, entry.match or (), strict=False)
    fields = [(str(key), key.match, key.bits, *pair) for key, pair in pairs]
    return text_of((kind, str(entry.table), entry.priority, *fields))


def value_of(entity: Stored) -> str:
    match entity:
        case Entry():
            extras = entity.idle_timeout_ns, entity.metadata.hex(), entity.controller_metadata
            return text_of((*_call(entity.call), *extras))
        case Member():
            return text_of(entity.call and _call(entity.call))
        case ActionGroup():
            return text_of((entity.members, entity.max_size))
        case EntryMeter() | MeterCell():
            return text_of(entity.rates)
        case Group():
            return text_of((entity.replicas, 0))
        case Session():
            return text_of((entity.replicas, entity.max_bytes))
        case DigestConfig():
            return text_of((entity.max_timeout_ns, entity.max_list_size, entity.ack_timeout_ns))
        case CpuPort():
            return text_of([entity.number])
        case InitialValue() | QueueLimit():
            return text_of([entity.value])
        case _:
            assert_never(entity)


def _call(call: Choice) -> tuple[str | None, dict[str, Any]]:
    match call:
        case Call(action, params):
            return str(action), dict(zip(map(str, action.params), params, strict=True))
        case MemberId():
            return None, {"member": call.id}
        case GroupId():
            return None, {"group": call.id}
        case OneShot():
            return None, {"set": [(*_call(each), weight) for each, weight in call.calls]}
        case _:
            assert_never(call)


def referred_first(stored: Mapping[str, str]) -> Iterator[Record]:
    """In an order in which each comes after those that it refers to, and after those that make room for it."""
    first = ('["member"', '["actionGroup"')
    for kind in first:
        yield from (each for each in stored.items() if each[0].startswith(kind))
    yield from (each for each in stored.items() if each[1] == DELETED)
    yield from (each for each in stored.items() if each[1] != DELETED and not each[0].startswith(first))


def describe(key: str) -> str:
    kind, name, *rest = _parse(key)
    if kind not in ("entry", "entryMeter"):
        return f"{_KINDS.get(kind, kind)} {name}{''.join(f'[{index}]' for index in rest)}"
    fields = [_describe_field(*each) for each in rest[1:]] + ([f"priority {rest[0]}"] if rest[0] else [])
    return f"{'the meter of ' * (kind != 'entry')}{name}[{', '.join(fields) or 'default'}]"


def _describe_field(name: str, kind: str, bits: int, value: int, other: int) -> str:
    rest = {"exact": "", "lpm": f"/{other.bit_count()}", "range": f"->{other:#x}"}
    return f"{name}={value:#x}{rest.get(kind, f'&&&{other:#x}')}"


class Fitter:
    """Turns records into the entities of one program."""

    def __init__(self, info: P4Info) -> None:
        self._info = info
        self._find = Names().find

    def entity(self, key: str, text: str) -> Stored:
        """Raises ValueError with why it does not fit."""
        (kind, name, *rest), value, info = _parse(key), _parse(text), self._info
        match kind:
            case "entry":
                table, match, priority = self._key(name, *rest)
                action, params, idle_ns, metadata, older_metadata = value
                call = self._choice(table, params) if action is None else self._call(table, action, params)
                return Entry(table, match, priority, call, idle_ns, bytes.fromhex(metadata), older_metadata)
            case "member":
                profile = self._find(name, info.profiles, "action profile", "the program")
                return Member(profile, rest[0], self._call(profile, *value))
            case "actionGroup":
                profile = self._find(name, info.profiles, "action profile", "the program")
                return ActionGroup(profile, rest[0], tuple(map(tuple, value[0])), value[1])
            case "entryMeter":
                return EntryMeter(self._key(name, *rest), Rates(*value))
            case "meter":
                return MeterCell(
                    self._find(name, info.meters, "meter", "the program"), rest[0], Rates(*value)
                )
            case "group":
                return Group(name, tuple(Replica(*each) for each in value[0]))
            case "session":
                return Session(name, tuple(Replica(*each) for each in value[0]), value[1])
            case "digest":
                return DigestConfig(self._find(name, info.digests, "digest", "the program"), *value)
            case "cpuPort":
                return CpuPort(*value)
            case "register":
                return InitialValue(
                    self._find(name, info.registers, "register", "the program"), rest[0], value[0]
                )
            case "queue":
                return QueueLimit(name, tuple(rest), value[0])
        raise ValueError(f"this p4fleet knows no {kind}")

    def entry_key(self, key: str) -> EntryKey:
        return self._key(*_parse(key)[1:])

    def _key(self, name: str, priority: int, *fields: Sequence[Any]) -> EntryKey:
        table = self._find(name, self._info.tables, "table", "the program")
        if not fields:
            return EntryKey(table, None)
        owner = f"table {table}"
        stored = {self._find(field, table.keys, "field", owner).name: rest for field, *rest in fields}
        match = tuple([_matched(key, stored.get(key.name)) for key in table.keys])
        if table.has_priorities and not priority and all(kind in ("exact", "lpm") for _, kind, *_ in fields):
            # The table had none, and the longest prefix must still win.
            priority = 1 + sum(mask.bit_count() for _, kind, _, _, mask in fields if kind == "lpm")
        return EntryKey(table, match, priority)

    def _choice(self, table: Table, stored: dict[str, Any]) -> Choice:
        if "set" in stored:
            return OneShot(tuple((self._call(table, *call), weight) for *call, weight in stored["set"]))
        return MemberId(stored["member"]) if "member" in stored else GroupId(stored["group"])

    def _call(self, table: Table | Profile, name: str, params: dict[str, int]) -> Call:
        action = self._find(name, table.actions, "action", f"table {table}")
        owner = f"action {action}"
        stored = {
            self._find(param, action.params, "parameter", owner).name: each for param, each in params.items()
        }
        return Call(action, tuple([_fitting(stored.get(each.name), each) for each in action.params]))


def _matched(key: Field, stored: Sequence[Any] | None) -> tuple[int, int]:
    """A key that the table has gained matches anything, unless it is exact."""
    if stored is None:
        return _fitting(None if key.match == "exact" else 0, key), key.anything[1]
    kind, bits, value, other = stored
    if kind != key.match or (bits != key.bits and kind != "exact"):
        raise ValueError(f"{key} is now {key.bits} bits wide, and matched as {key.match}")
    return _fitting(value, key), (1 << key.bits) - 1 if kind == "exact" else other


def _fitting(value: int | None, field: Field) -> int:
    if value is None:
        raise ValueError(f"it has no value for {field}")
    if value >> field.bits:
        raise ValueError(f"{value:#x} does not fit the {field.bits} bits of {field}")
    return value


def apply(records: Iterable[Record], stored: dict[str, str]) -> None:
    for key, value in records:
        if value:
            stored[key] = value
        else:
            stored.pop(key, None)


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[Record]:
    gone: list[Record] = [(key, None) for key in old if key not in new]
    return gone + [(key, value) for key, value in new.items() if old.get(key) != value]
