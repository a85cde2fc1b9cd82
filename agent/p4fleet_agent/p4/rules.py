"""What P4Runtime allows of one update, whoever makes it and whatever the switch holds. Each check raises Refusal."""

from collections import Counter
from collections.abc import Sequence
from typing import assert_never

from p4fleet_agent.p4 import records
from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    ActionGroup,
    Call,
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
    GroupId,
    InitialValue,
    Member,
    MemberId,
    MeterCell,
    OneShot,
    QueueLimit,
    Rates,
    Refusal,
    RegisterCell,
    Session,
    Stored,
    invalid,
)
from p4fleet_agent.p4.p4info import Array, Digest, Profile

_MAX_METER_CELLS = 65536  # For one update.
_MAX_GROUP_WEIGHT = 4096
_MAX_PORT, _MAX_INSTANCE, _MAX_QUEUE = 510, 65535, 7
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
        case Member() | ActionGroup():
            _check_in_profile(change, entity)
        case Group() | Session():
            _check_copies(entity)
        case DigestConfig():
            check_kept(entity.digest)
        case MeterCell():
            _check_rates(entity.rates)
            each_cell(entity)
        case EntryMeter():
            check_direct(entity.entry, entity.entry.table.meter, "meter")
            _check_rates(entity.rates)
        case EntryCounts():
            check_direct(entity.entry, entity.entry.table.counter, "counter")
        case CounterCell(array, index) | RegisterCell(array, index) | InitialValue(array, index):
            indexes(array, index)
        case QueueLimit():
            if any(each > most for each, most in zip(entity.scope, (_MAX_PORT, _MAX_QUEUE), strict=False)):
                raise invalid(
                    f"a queue has a port from 0 to {_MAX_PORT}, and a priority from 0 to {_MAX_QUEUE}"
                )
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
    elif why := table.unsupported or (table.profile and table.profile.unsupported):
        raise Refusal(Code.UNIMPLEMENTED, f"table {table} takes no entries: {why}")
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
    table, profile = entry.table, entry.table.profile
    match entry.call:
        case Call() if not profile:
            _check_scope(entry.call, f"table {table}", is_default=entry.match is None)
        case MemberId() if profile:
            pass
        case GroupId() if profile and profile.has_selector:
            pass
        case OneShot(calls) if profile and profile.has_selector:
            _check_weights(profile, [weight for _, weight in calls], profile.max_group_size)
            for call, _ in calls:
                _check_scope(call, f"table {table}")
        case _:
            indirect = (
                "a member, a group or a set of actions" if profile and profile.has_selector else "a member"
            )
            raise invalid(f"an entry of table {table} takes {indirect if profile else 'one action'}")
    if entry.idle_timeout_ns and not (
        entry.idle_timeout_ns > 0 and entry.match and entry.table.has_idle_timeout
    ):
        raise invalid(f"this entry of table {entry.table} can have no such idle timeout")


def _check_scope(call: Call, owner: str, is_default: bool = False) -> None:
    if call.action.scope == ("TABLE_ONLY" if is_default else "DEFAULT_ONLY"):
        use = "its entries" if is_default else "its default"
        raise Refusal(Code.PERMISSION_DENIED, f"{owner} has action {call.action} only for {use}")


def _check_in_profile(change: Change, entity: Member | ActionGroup) -> None:
    profile = entity.profile
    check_kept(profile)
    if not entity.id:
        raise invalid(f"the members and groups of {profile} have ids from 1")
    if isinstance(entity, Member):
        if entity.call:
            _check_scope(entity.call, f"action profile {profile}")
        elif change != Change.DELETE:
            raise invalid(f"{describe(entity)} needs an action")
    elif not profile.has_selector:
        raise invalid(f"action profile {profile} has no selector, and so no groups")
    elif change != Change.DELETE:
        if len(dict(entity.members)) < len(entity.members):
            raise invalid(f"{describe(entity)} has a member twice; give it a weight instead")
        if not 0 <= entity.max_size <= (profile.max_group_size or entity.max_size):
            raise invalid(
                f"the max_size of a group of {profile} is from 0 to {profile.max_group_size or 'any'}"
            )
        _check_weights(
            profile, [weight for _, weight in entity.members], entity.max_size or profile.max_group_size
        )


def _check_weights(profile: Profile, weights: Sequence[int], max_size: int) -> None:
    if min(weights, default=1) < 1:
        raise invalid("a weight must be 1 or more")
    if max_size and (size := len(weights) if profile.counts_members else sum(weights)) > max_size:
        raise invalid(f"this group of {profile} may have a size of {max_size}, and not {size}")
    if sum(weights) > _MAX_GROUP_WEIGHT:
        raise Refusal(Code.RESOURCE_EXHAUSTED, f"the weights of a group may add up to {_MAX_GROUP_WEIGHT}")


def _check_rates(rates: Rates | None) -> None:
    if rates and (min(rates) < 0 or rates.committed_rate > rates.peak_rate):
        raise invalid("a meter needs a committed rate from 0 to its peak rate, and bursts from 0")


def check_direct(entry: Entry | EntryKey, array: Array | None, kind: str) -> None:
    if array is None:
        raise invalid(f"table {entry.table} has no direct {kind}")
    check_kept(array)
    if entry.match is None:
        raise Refusal(Code.UNIMPLEMENTED, f"no switch keeps a direct {kind} for a default entry")


def check_kept(extern: Array | Digest | Profile) -> None:
    if extern.unsupported:
        raise Refusal(Code.UNIMPLEMENTED, f"{extern} is out of a client's reach: {extern.unsupported}")


def indexes(array: Array, index: int | None) -> range:
    check_kept(array)
    if index is None:
        return range(array.size)
    if not 0 <= index < array.size:
        raise Refusal(Code.OUT_OF_RANGE, f"{array} has the indexes 0 to {array.size - 1}, and not {index}")
    return range(index, index + 1)


def each_cell(rates: MeterCell) -> list[MeterCell]:
    if len(cells := indexes(rates.meter, rates.index)) > _MAX_METER_CELLS:
        raise Refusal(Code.RESOURCE_EXHAUSTED, f"meter {rates.meter} is too large to set whole")
    return [MeterCell(rates.meter, index, rates.rates) for index in cells]


def describe(entity: Stored | EntryKey) -> str:
    return records.describe(records.key_of(entity))
