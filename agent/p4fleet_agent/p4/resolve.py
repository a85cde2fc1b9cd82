"""Looks up a draft's names and values in a program. Each function raises ValueError with what is wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from p4fleet_agent.p4 import stf_entries, values
from p4fleet_agent.p4.drafts import EntryDraft, Values
from p4fleet_agent.p4.entities import MAX_PRIORITY, Call, Entry
from p4fleet_agent.p4.names import Names, find, means
from p4fleet_agent.p4.p4info import Action, Field, Table

T = TypeVar("T")


def entry_of(draft: EntryDraft, tables: Sequence[Table], names: Names) -> Entry:
    table = names.find(draft.table, tables, "table", "the program")
    owner = f"table {table}"
    action = names.find(draft.action, table.actions, "action", owner)
    if draft.dialect == "cli" and table.has_priorities and not draft.default:
        draft = _with_cli_priority(draft, action)
    call = Call(
        action, _by_field(names, draft.params, action.params, "parameter", f"action {action}", _parameter)
    )
    if draft.default:
        if draft.match:
            raise ValueError("a default entry has no match")
        return Entry(table, None, 0, call)
    if draft.dialect == "stf":
        draft = _with_stf_keys(draft, table)
    read_key = partial(values.key, masking=draft.dialect != "ours")
    match = _by_field(names, draft.match, table.keys, "field", owner, read_key)
    if table.has_priorities and draft.priority is None:
        raise ValueError(f"{owner} is ternary, so give a priority")
    return Entry(table, match, draft.priority or 0, call)


def _with_cli_priority(draft: EntryDraft, action: Action) -> EntryDraft:
    """For simple_switch_CLI, the lowest wins."""
    if len(draft.params) <= len(action.params):
        raise ValueError(f"give the {len(action.params)} parameters of action {action}, and then a priority")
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


def _parameter(written: object, field: Field) -> int:
    if written is None:
        raise ValueError("it needs a value")
    return values.number(written, field.bits)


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

    def value_of(value: object, field: Field) -> T:
        try:
            return read(value, field)
        except ValueError as error:
            raise ValueError(f"{kind} {field}: {error}") from None

    return tuple(map(value_of, written, fields))
