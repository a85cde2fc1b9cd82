"""What P4Runtime allows of one update, whoever makes it and whatever the switch holds. Each check raises Refusal."""

from collections import Counter
from typing import assert_never

from p4fleet_agent.p4 import records
from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    Change,
    Code,
    CounterCell,
    CpuPort,
    DigestConfig,
    Entity,
    Entry,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    MeterCell,
    Rates,
    Refusal,
    RegisterCell,
    Session,
    Stored,
    invalid,
)
from p4fleet_agent.p4.p4info import Array, Digest

_MAX_METER_CELLS = 65536  # For one update.
_MAX_PORT, _MAX_INSTANCE = 510, 65535
_GROUP_IDS, _SESSION_IDS = range(1, 65536), range(32768)  # BMv2's.


def check(change: Change, entity: Entity) -> None:
    if (
        isinstance(entity, CounterCell | RegisterCell | MeterCell | EntryCounts | EntryMeter)
        and change != Change.MODIFY
    ):
        raise invalid("a cell of a counter, a register or a meter is always there, so use MODIFY")
    match entity:
        case Entry() | EntryKey():
            _check_entry(change, entity)
        case Group() | Session():
            _check_copies(entity)
        case DigestConfig():
            check_kept(entity.digest)
        case MeterCell():
            _check_rates(entity.rates)
            if len(indexes(entity.meter, entity.index)) > _MAX_METER_CELLS:
                raise Refusal(Code.RESOURCE_EXHAUSTED, f"meter {entity.meter} is too large to set whole")
        case EntryMeter():
            check_direct(entity.entry, entity.entry.table.meter, "meter")
            _check_rates(entity.rates)
        case EntryCounts():
            check_direct(entity.entry, entity.entry.table.counter, "counter")
        case CounterCell(array, index) | RegisterCell(array, index):
            indexes(array, index)
        case CpuPort():
            pass
        case _:
            assert_never(entity)


def _check_copies(copies: Group | Session) -> None:
    ids = _GROUP_IDS if isinstance(copies, Group) else _SESSION_IDS
    if copies.id not in ids:
        raise invalid(f"{describe(copies)} needs an id from {ids[0]} to {ids[-1]}")
    for (port, instance), count in Counter((each.port, each.instance) for each in copies.replicas).items():
        if not (0 <= port <= _MAX_PORT and 0 <= instance <= _MAX_INSTANCE):
            raise invalid(
                f"{describe(copies)} needs ports from 0 to {_MAX_PORT}, and instances from 0 to {_MAX_INSTANCE}"
            )
        if count > 1:
            raise invalid(
                f"{describe(copies)} has port {port} twice; give each of its replicas another instance"
            )


def _check_entry(change: Change, entry: Entry | EntryKey) -> None:
    table = entry.table
    if entry.match is None:
        if change != Change.MODIFY:
            raise invalid(f"table {table} always has a default, so use MODIFY")
        if table.fixed_default:
            raise Refusal(Code.PERMISSION_DENIED, f"the default action of table {table} is const")
    elif table.fixed_entries:
        raise Refusal(Code.PERMISSION_DENIED, f"table {table} takes no entries: its entries are const")
    elif table.unsupported:
        raise Refusal(Code.UNIMPLEMENTED, f"table {table} takes no entries: {table.unsupported}")
    elif not table.keys:
        raise invalid(f"table {table} has no key, so set its default action")
    if entry.priority and not table.has_priorities:
        raise invalid(f"table {table} has no ternary key, so remove priority")
    if not 0 <= entry.priority <= MAX_PRIORITY:
        raise invalid("a priority cannot be negative")
    if isinstance(entry, EntryKey):
        if entry.match is not None and change != Change.DELETE:
            raise invalid(f"an entry of table {table} needs an action")
    elif change != Change.DELETE:
        _check_action(entry)


def _check_action(entry: Entry) -> None:
    if entry.call.action.scope == ("DEFAULT_ONLY" if entry.match else "TABLE_ONLY"):
        use = "its default" if entry.match else "its entries"
        raise Refusal(
            Code.PERMISSION_DENIED, f"table {entry.table} has action {entry.call.action} only for {use}"
        )
    if entry.idle_timeout_ns and not (
        entry.idle_timeout_ns > 0 and entry.match and entry.table.has_idle_timeout
    ):
        raise invalid(f"this entry of table {entry.table} can have no such idle timeout")


def _check_rates(rates: Rates | None) -> None:
    if rates and (min(rates) < 0 or rates.committed_rate > rates.peak_rate):
        raise invalid("a meter needs a committed rate from 0 to its peak rate, and bursts from 0")


def check_direct(entry: Entry | EntryKey, array: Array | None, kind: str) -> None:
    if array is None:
        raise invalid(f"table {entry.table} has no direct {kind}")
    check_kept(array)
    if entry.match is None:
        raise Refusal(Code.UNIMPLEMENTED, f"no switch keeps a direct {kind} for a default entry")


def check_kept(extern: Array | Digest) -> None:
    if extern.unsupported:
        raise Refusal(Code.UNIMPLEMENTED, f"{extern} is out of a client's reach: {extern.unsupported}")


def indexes(array: Array, index: int | None) -> range:
    check_kept(array)
    if index is None:
        return range(array.size)
    if not 0 <= index < array.size:
        raise Refusal(Code.OUT_OF_RANGE, f"{array} has the indexes 0 to {array.size - 1}, and not {index}")
    return range(index, index + 1)


def describe(entity: Stored | EntryKey) -> str:
    return records.describe(records.key_of(entity))
