"""What P4Runtime allows of one update, whatever the switch holds. Each check raises Refusal."""

from p4fleet_agent.control import copies
from p4fleet_agent.control.entities import (
    Change,
    Code,
    CounterCell,
    DigestConfig,
    Entity,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    MeterCell,
    Rates,
    Refusal,
    RegisterCell,
    Session,
)
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import CONST_ENTRIES, Array, Digest, Field
from p4fleet_agent.control.written import MAX_PRIORITY, Copies

_MAX_METER_CELLS = 65536  # For one update.


def check(change: Change, entity: Entity) -> None:
    match entity:
        case Entry() | EntryKey():
            _check_entry(change, entity)
        case Group() | Session():
            kind = copies.GROUP if isinstance(entity, Group) else copies.SESSION
            if fault := copies.fault_of(Copies("", entity.id, entity.replicas), kind[1]):
                raise Refusal(Code.INVALID_ARGUMENT, f"{describe(entity)} {fault}")
        case DigestConfig():
            check_kept(entity.digest)
        case _ if change != Change.MODIFY:
            raise Refusal(Code.INVALID_ARGUMENT, f"{describe(entity)} is always there, so use MODIFY")
        case MeterCell():
            _check_rates(entity.rates)
            if len(indexes(entity.meter, entity.index)) > _MAX_METER_CELLS:
                raise Refusal(Code.RESOURCE_EXHAUSTED, f"meter {entity.meter} is too large to set whole")
        case EntryMeter():
            check_direct(entity.entry, entity.entry.table.meter, "meter")
            _check_rates(entity.rates)
        case EntryCounts():
            check_direct(entity.entry, entity.entry.table.counter, "counter")


def _check_entry(change: Change, entry: Entry | EntryKey) -> None:
    table = entry.table
    if entry.match is None:
        if change != Change.MODIFY:
            raise Refusal(Code.INVALID_ARGUMENT, f"table {table} always has a default, so use MODIFY")
        if table.fixed_default:
            raise Refusal(Code.PERMISSION_DENIED, f"the default action of table {table} is const")
    elif table.unsupported:
        code = Code.PERMISSION_DENIED if table.unsupported == CONST_ENTRIES else Code.UNIMPLEMENTED
        raise Refusal(code, f"table {table} takes no entries: {table.unsupported}")
    elif not table.keys:
        raise Refusal(Code.INVALID_ARGUMENT, f"table {table} has no key, so set its default action")
    if entry.match and table.has_priorities:
        # The manifest may give 0, and a client that names such an entry should hear whose it is.
        if not (1 if change == Change.INSERT else 0) <= entry.priority <= MAX_PRIORITY:
            raise Refusal(Code.INVALID_ARGUMENT, f"table {table} is ternary, so give a priority over 0")
    elif entry.priority:
        raise Refusal(Code.INVALID_ARGUMENT, f"this entry of table {table} can have no priority")
    if isinstance(entry, EntryKey):
        if entry.match is not None and change != Change.DELETE:
            raise Refusal(Code.INVALID_ARGUMENT, f"an entry of table {table} needs an action")
    elif change != Change.DELETE:
        _check_action(entry)


def _check_action(entry: Entry) -> None:
    if entry.action.scope == ("DEFAULT_ONLY" if entry.match else "TABLE_ONLY"):
        use = "its default" if entry.match else "its entries"
        raise Refusal(Code.PERMISSION_DENIED, f"table {entry.table} has action {entry.action} only for {use}")
    if entry.idle_timeout_ns and not (
        entry.idle_timeout_ns > 0 and entry.match and entry.table.has_idle_timeout
    ):
        raise Refusal(
            Code.INVALID_ARGUMENT, f"this entry of table {entry.table} can have no such idle timeout"
        )


def _check_rates(rates: Rates | None) -> None:
    if rates and (min(rates) < 0 or rates.committed_rate > rates.peak_rate):
        raise Refusal(
            Code.INVALID_ARGUMENT, "a meter needs a committed rate from 0 to its peak rate, and bursts from 0"
        )


def check_direct(entry: Entry | EntryKey, array: Array | None, kind: str) -> None:
    if array is None:
        raise Refusal(Code.INVALID_ARGUMENT, f"table {entry.table} has no direct {kind}")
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


def describe(entity: Entity) -> str:
    match entity:
        case Entry(match=None) | EntryKey(match=None):
            return f"the default of table {entity.table}"
        case Entry() | EntryKey():
            keys = ", ".join(map(_describe_key, entity.table.keys, entity.match or ()))
            priority = f", priority {entity.priority}" if entity.priority else ""
            return f"the entry of table {entity.table} for {keys}{priority}"
        case EntryCounts() | EntryMeter():
            return (
                f"the {'meter' if isinstance(entity, EntryMeter) else 'counter'} of {describe(entity.entry)}"
            )
        case CounterCell(array, index) | RegisterCell(array, index) | MeterCell(array, index):
            return str(array) if index is None else f"{array}[{index}]"
        case DigestConfig():
            return f"the configuration of digest {entity.digest}"
    return f"{'multicast group' if isinstance(entity, Group) else 'clone session'} {entity.id}"


def _describe_key(key: Field, pair: tuple[int, int]) -> str:
    value, other = pair
    rest = {"exact": "", "lpm": f"/{other.bit_count()}", "range": f"->{other:#x}"}
    return f"{key}={value:#x}{rest.get(key.match, f'&&&{other:#x}')}"
