"""What clients wrote, by names rather than ids, so that it can be fitted to another program.

A record is a key and its value, both of them lists that JSON can hold:

    ["entry", TABLE, PRIORITY, [FIELD, KIND, BITS, VALUE, MASK or END]...]
                                       [ACTION, {PARAMETER: VALUE}, IDLE-NS, METADATA, CONTROLLER-METADATA]
    ["entryMeter", TABLE, PRIORITY, ...]          [CIR, CBURST, PIR, PBURST]
    ["meter", NAME, INDEX]                        likewise
    ["group", ID], ["session", ID]                [[[PORT, INSTANCE]...], MAX-BYTES]
    ["digest", NAME]                              [TIMEOUT-NS, LIST-SIZE, ACK-TIMEOUT-NS]

A default is an entry with no field.
"""

from collections.abc import Sequence
from typing import Any

from p4fleet_agent.control.entities import (
    Change,
    DigestConfig,
    EntryKey,
    EntryMeter,
    Group,
    Lasting,
    MeterCell,
    Rates,
    Session,
    Update,
)
from p4fleet_agent.control.entries import Entry, Names
from p4fleet_agent.control.p4info import Field, P4Info, Table

StoredKey = tuple[Any, ...]
Record = tuple[StoredKey, Any]


def record_of(entity: Lasting) -> Record:
    match entity:
        case Entry():
            params = {
                str(field): value for field, value in zip(entity.action.params, entity.params, strict=True)
            }
            extras = entity.idle_timeout_ns, entity.metadata.hex(), entity.controller_metadata
            return _entry_key("entry", entity), (str(entity.action), params, *extras)
        case EntryMeter():
            return _entry_key("entryMeter", entity.entry), entity.rates
        case MeterCell():
            return ("meter", str(entity.meter), entity.index), entity.rates
        case Group():
            return ("group", entity.id), (entity.replicas, 0)
        case Session():
            return ("session", entity.id), (entity.replicas, entity.max_bytes)
    return ("digest", str(entity.digest)), (
        entity.max_timeout_ns,
        entity.max_list_size,
        entity.ack_timeout_ns,
    )


def _entry_key(kind: str, entry: Entry | EntryKey) -> StoredKey:
    pairs = zip(entry.table.keys, entry.match or (), strict=False)
    return (
        kind,
        str(entry.table),
        entry.priority,
        *((str(key), key.match, key.bits, *pair) for key, pair in pairs),
    )


def describe(key: StoredKey) -> str:
    kind, name, *rest = key
    if kind in ("entry", "entryMeter"):
        fields = ", ".join(f"{field}={value:#x}" for field, _, _, value, _ in rest[1:])
        return f"{'the meter of ' * (kind != 'entry')}{name}[{fields or 'default'}]"
    return f"{kind} {name}{''.join(f'[{index}]' for index in rest)}"


class Fitter:
    """Turns records into the updates that would write them to this program."""

    def __init__(self, info: P4Info) -> None:
        self._info = info
        self._find = Names().find

    def update(self, record: Record) -> Update:
        """Raises ValueError with why it does not fit."""
        (kind, name, *rest), value = record
        info = self._info
        match kind:
            case "entry":
                entry = self._entry(self._key(name, *rest), *value)
                return Update(Change.INSERT if entry.match else Change.MODIFY, entry)
            case "entryMeter":
                return Update(Change.MODIFY, EntryMeter(self._key(name, *rest), Rates(*value)))
            case "meter":
                meter = self._find(name, info.meters, "meter", "the program")
                return Update(Change.MODIFY, MeterCell(meter, rest[0], Rates(*value)))
            case "digest":
                digest = self._find(name, info.digests, "digest", "the program")
                return Update(Change.INSERT, DigestConfig(digest, *value))
        replicas = tuple((port, instance) for port, instance in value[0])
        return Update(
            Change.INSERT, Group(name, replicas) if kind == "group" else Session(name, replicas, value[1])
        )

    def _key(self, name: str, priority: int, *fields: Sequence[Any]) -> EntryKey:
        table: Table = self._find(name, self._info.tables, "table", "the program")
        if not fields:
            return EntryKey(table, None)
        given = {
            self._find(field, table.keys, "field", f"table {table}").name: rest for field, *rest in fields
        }
        match = tuple(_matched(key, given.get(key.name)) for key in table.keys)
        if table.has_priorities and not priority:  # It had none, and the longest prefix must still win.
            priority = 1 + sum(mask.bit_count() for _, kind, _, _, mask in fields if kind == "lpm")
        return EntryKey(table, match, priority)

    def _entry(
        self,
        key: EntryKey,
        name: str,
        params: dict[str, int],
        idle_ns: int,
        metadata: str,
        older_metadata: int,
    ) -> Entry:
        action = self._find(name, key.table.actions, "action", f"table {key.table}")
        given = {
            self._find(param, action.params, "parameter", f"action {action}").name: value
            for param, value in params.items()
        }
        values = tuple(_fitting(given.get(each.name), each) for each in action.params)
        return Entry(
            "",
            key.table,
            key.match,
            key.priority,
            action,
            values,
            idle_ns,
            bytes.fromhex(metadata),
            older_metadata,
        )


def _matched(key: Field, stored: Sequence[Any] | None) -> tuple[int, int]:
    """A key that the table has gained matches anything, unless it is exact."""
    everything = (1 << key.bits) - 1
    if stored is None and key.match == "exact":
        raise ValueError(f"it has no value for {key}")
    if stored is None:
        return 0, everything if key.match == "range" else 0
    kind, bits, value, other = stored
    if kind != key.match or (bits != key.bits and kind != "exact"):
        raise ValueError(f"{key} is now {key.bits} bits wide, and matched as {key.match}")
    return _fitting(value, key), everything if kind == "exact" else other


def _fitting(value: int | None, field: Field) -> int:
    if value is None:
        raise ValueError(f"it has no value for {field}")
    if value >> field.bits:
        raise ValueError(f"{value:#x} does not fit the {field.bits} bits of {field}")
    return value
