"""Looks up a draft's names and values in a program. Each function raises ValueError with what is wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from p4fleet_agent.p4 import stf_entries, values
from p4fleet_agent.p4.drafts import CallDraft, EntryDraft, MeterDraft, ProfileDraft, RegisterDraft, Values
from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    ActionGroup,
    Call,
    Choice,
    Entry,
    EntryMeter,
    GroupId,
    InitialValue,
    Member,
    MemberId,
    MeterCell,
    OneShot,
)
from p4fleet_agent.p4.names import Names, find, means
from p4fleet_agent.p4.p4info import Array, Field, P4Info, Profile, Table

T = TypeVar("T")


def entry_of(draft: EntryDraft, tables: Sequence[Table], names: Names) -> Entry:
    table = names.find(draft.table, tables, "table", "the program")
    owner = f"table {table}"
    if draft.dialect == "cli" and table.has_priorities and not draft.default:
        draft = _with_cli_priority(draft, table, names)
    call = _choice(draft, table, names)
    if draft.default:
        if draft.match:
            raise ValueError("a default entry has no match")
        return Entry(table, None, 0, call)
    if draft.dialect == "stf":
        draft = _with_stf_keys(draft, table)
    read_key = partial(values.key, masking=draft.dialect in ("cli", "stf"), signed=draft.dialect == "json")
    match = _by_field(names, draft.match, table.keys, "field", owner, read_key)
    if table.has_priorities and draft.priority is None:
        raise ValueError(f"{owner} is ternary, so give a priority")
    return Entry(table, match, draft.priority or 0, call)


def _choice(draft: EntryDraft, table: Table, names: Names) -> Choice:
    if isinstance(draft.action, str):
        return _call(CallDraft(draft.action, draft.params), table, names, signed=draft.dialect == "json")
    if draft.params:
        raise ValueError("only an entry with one action has parameters of its own")
    if isinstance(draft.action, MemberId | GroupId):
        return draft.action
    return OneShot(tuple((_call(each, table, names), each.weight) for each in draft.action))


def _call(draft: CallDraft, table: Table | Profile, names: Names, signed: bool = False) -> Call:
    action = names.find(draft.action, table.actions, "action", f"table {table}")
    read = partial(_parameter, signed=signed)
    return Call(action, _by_field(names, draft.params, action.params, "parameter", f"action {action}", read))


def member_or_group_of(
    draft: ProfileDraft, profiles: Sequence[Profile], names: Names
) -> Member | ActionGroup:
    profile = names.find(draft.profile, profiles, "action profile", "the program")
    if isinstance(draft.content, CallDraft):
        return Member(profile, draft.id, _call(draft.content, profile, names))
    return ActionGroup(profile, draft.id, tuple((each, 1) for each in draft.content))


def array_in(name: str, info: P4Info, kind: str) -> tuple[Array, Table | None]:
    """A "counter" or a "meter", with its table if it is a direct one."""
    direct = {
        array: table for table in info.tables if (array := table.meter if kind == "meter" else table.counter)
    }
    found = find(name, [*(info.meters if kind == "meter" else info.counters), *direct], kind, "the program")
    return found, direct.get(found)


def entry_at(handle: int, entries: Mapping[int, Entry], table: Table) -> Entry:
    if handle not in entries:
        raise ValueError(f"table {table} has no entry with the handle {handle}")
    return entries[handle]


def rates_of(
    draft: MeterDraft, meter: Array, table: Table | None, entries: Mapping[int, Entry]
) -> list[MeterCell | EntryMeter]:
    """`entries` are those of a direct meter's table, by their handles."""
    if table is None:
        return [MeterCell(meter, draft.cell, draft.rates)]
    if not entries:
        raise ValueError(f"the rates of meter {meter} belong to the entries of table {table}, which has none")
    chosen = entries.values() if draft.cell is None else [entry_at(draft.cell, entries, table)]
    return [EntryMeter(each.key, draft.rates) for each in chosen]


def value_of(draft: RegisterDraft, info: P4Info) -> InitialValue:
    register = find(draft.register, info.registers, "register", "the program")
    return InitialValue(register, draft.cell, values.number(draft.value, register.bits, signed=True))


def _with_cli_priority(draft: EntryDraft, table: Table, names: Names) -> EntryDraft:
    """For simple_switch_CLI, the lowest wins."""
    action = (
        names.find(draft.action, table.actions, "action", f"table {table}")
        if isinstance(draft.action, str)
        else None
    )
    if len(draft.params) <= (count := len(action.params) if action else 0):
        before = f"the {count} parameters of action {action}" if action else "a handle"
        raise ValueError(f"give {before}, and then a priority")
    *params, priority = draft.params
    return replace(draft, params=params, priority=MAX_PRIORITY - values.number(priority, 31))


def _with_stf_keys(draft: EntryDraft, table: Table) -> EntryDraft:
    def key_named(name: str) -> Field:
        known = [alias for key in table.keys for alias in (key.name, *key.aliases)]
        spelled = (each for each in stf_entries.spellings(name) if any(means(each, alias) for alias in known))
        return find(next(spelled, name), table.keys, "field", f"table {table}")

    assert isinstance(draft.match, Mapping)
    by_key = {key_named(name): value for name, value in draft.match.items()}
    return stf_entries.in_our_terms(draft, table, by_key)


def _parameter(written: object, field: Field, signed: bool) -> int:
    if written is None:
        raise ValueError("it needs a value")
    return values.number(written, field.bits, signed)


def _by_field(
    names: Names,
    written: Values,
    fields: Sequence[Field],
    kind: str,
    owner: str,
    read: Callable[[object, Field], T],
) -> tuple[T, ...]:
    if isinstance(written, Mapping):
        by_name = {names.find(name, fields, kind, owner).name: value for name, value in written.items()}
        if len(by_name) < len(written):
            raise ValueError(f"a {kind} of {owner} is given twice, among {', '.join(written)}")
        written = [by_name.get(field.name) for field in fields]
    elif len(written) != len(fields):
        listed = ", ".join(map(str, fields)) or "none"
        raise ValueError(f"{owner} has {len(fields)} {kind}s ({listed}), not {len(written)}")

    def read_one(value: object, field: Field) -> T:
        try:
            return read(value, field)
        except ValueError as error:
            raise ValueError(f"{kind} {field}: {error}") from None

    return tuple(map(read_one, written, fields))
