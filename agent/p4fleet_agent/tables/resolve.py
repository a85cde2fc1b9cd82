"""Matches each of a spec's entries to a table, or says exactly what is wrong with it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from p4fleet_agent.tables import values
from p4fleet_agent.tables.schema import Action, Entry, Field, Table, invalid
from p4fleet_api.resources.program import TableEntry

Named = TypeVar("Named", Table, Action, Field)
T = TypeVar("T")


def resolve(written: Sequence[TableEntry], tables: Sequence[Table]) -> list[Entry]:
    entries: list[Entry] = []
    first_with_key: dict[object, int] = {}
    for index, each in enumerate(written):
        try:
            entry = _entry(each, tables)
            earlier = first_with_key.setdefault((entry.table, entry.match), index)
            if earlier != index:
                raise ValueError(
                    f"duplicate {'key' if entry.match else 'default'}: tableEntries[{earlier}] has the same"
                )
        except ValueError as error:
            raise invalid(f"tableEntries[{index}]: {error}") from None
        entries.append(entry)
    for table, count in Counter(entry.table for entry in entries if entry.match).items():
        if count > table.size:
            raise invalid(
                f"table {_shown(table)} has room for {table.size} entries, not {count}; raise its size"
            )
    return entries


def _entry(written: TableEntry, tables: Sequence[Table]) -> Entry:
    table = _find(written.table, tables, "table", "the program")
    owner = f"table {_shown(table)}"
    action = _find(written.action, table.actions, "action", owner)
    params = _by_field(
        written.params or {}, action.params, "parameter", f"action {_shown(action)}", _parameter
    )
    if written.default:
        if written.match:
            raise ValueError("a default entry has no match")
        if table.fixed_default:
            raise ValueError(f"the default action of {owner} is const")
        return Entry(table, None, 0, action, params)
    if table.unsupported or not table.keys:
        raise ValueError(
            f"{owner} takes no entries: {table.unsupported or 'it has no key; use default: true'}"
        )
    match = _by_field(written.match or {}, table.keys, "field", owner, values.value_and_mask)
    if any(key.match == "ternary" for key in table.keys) != (written.priority is not None):
        fault = (
            "has no ternary key, so remove priority"
            if written.priority is not None
            else "is ternary, so give a priority"
        )
        raise ValueError(f"{owner} {fault}")
    return Entry(table, match, written.priority or 0, action, params)


def _parameter(written: object, field: Field) -> int:
    if written is None:
        raise ValueError("it needs a value")
    return values.number(written, field.bits)


def _by_field(
    written: Mapping[str, object],
    fields: Sequence[Field],
    kind: str,
    owner: str,
    read: Callable[[object, Field], T],
) -> tuple[T, ...]:
    given = {_find(name, fields, kind, owner).name: value for name, value in written.items()}
    if len(given) < len(written):
        raise ValueError(f"a {kind} of {owner} is given twice, among {', '.join(written)}")

    def value_of(field: Field) -> T:
        try:
            return read(given.get(field.name), field)
        except ValueError as error:
            raise ValueError(f"{kind} {_shown(field)}: {error}") from None

    return tuple(map(value_of, fields))


def _find(name: str, choices: Sequence[Named], kind: str, owner: str) -> Named:
    found = [each for each in choices if _shown(each) == name] or [
        each for each in choices if _means(name, each.name)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f'{kind} "{name}" is ambiguous in {owner}; say {" or ".join(map(_shown, found))}')
    raise ValueError(f'{owner} has no {kind} "{name}"; it has {", ".join(map(_shown, choices)) or "none"}')


def _means(written: str, name: str) -> bool:
    """Whether what is written is the end of the name."""
    given, parts = written.strip().lstrip(".").split("."), name.split(".")
    if parts[0] == "*" and len(given) == len(parts):
        return given[1:] == parts[1:]
    return given == parts[-len(given) :]


def _shown(thing: Table | Action | Field) -> str:
    return thing.name.removeprefix("*.")
