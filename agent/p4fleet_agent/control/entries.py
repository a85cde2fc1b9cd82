"""Matches each written entry to a table, or says exactly what is wrong with it, and where."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from p4fleet_agent.control import stf_entries, values
from p4fleet_agent.control.p4info import Action, Field, Named, Table
from p4fleet_agent.control.written import MAX_PRIORITY, Values, WrittenEntry
from p4fleet_agent.errors import InvalidEntry

N = TypeVar("N", bound=Named)
T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    place: str
    table: Table
    # For each key a value and a mask, or the ends of a range. None sets the default.
    match: tuple[tuple[int, int], ...] | None
    priority: int
    action: Action
    params: tuple[int, ...]
    idle_timeout_ns: int = 0
    metadata: bytes = b""  # A client's own, which it gets back unchanged.
    controller_metadata: int = 0  # The same, in P4Runtime's older form.


def resolve(tables: Sequence[Table], *layers: Sequence[WrittenEntry]) -> list[Entry]:
    """An entry of a later layer replaces one with the same key."""
    by_key: dict[object, Entry] = {}
    for layer in layers:
        by_key |= _resolve_layer(tables, layer)
    room = {table.name: table.size for table in tables}
    for entry in by_key.values():
        table = entry.table
        room[table.name] -= entry.match is not None
        if room[table.name] < 0:
            count = sum(each.table is table and each.match is not None for each in by_key.values())
            raise InvalidEntry(
                f"{entry.place}: table {table} has room for {table.size} entries, not {count}; raise its size"
            )
    return list(by_key.values())


def _resolve_layer(tables: Sequence[Table], layer: Sequence[WrittenEntry]) -> dict[object, Entry]:
    by_key: dict[object, Entry] = {}
    names = Names()
    for written in layer:
        try:
            entry = _entry(written, tables, names)
            key = (entry.table.name, entry.match)
            may_repeat = written.default and (written.from_cli or written.from_stf)
            if key in by_key and not may_repeat:
                kind = "key" if entry.match else "default"
                raise ValueError(f"duplicate {kind}: {by_key[key].place} has the same")
        except ValueError as error:
            raise InvalidEntry(f"{written.place}: {error}") from None
        by_key[key] = entry
    return by_key


class Names:
    """Remembers what `find` has found, as thousands of entries have the same few names. The choices must outlive it."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int], Any] = {}

    def find(self, name: str, choices: Sequence[N], kind: str, owner: str) -> N:
        if (name, id(choices)) not in self._found:
            self._found[name, id(choices)] = find(name, choices, kind, owner)
        found: N = self._found[name, id(choices)]
        return found


def _entry(written: WrittenEntry, tables: Sequence[Table], names: Names) -> Entry:
    table = names.find(written.table, tables, "table", "the program")
    owner = f"table {table}"
    action = names.find(written.action, table.actions, "action", owner)
    if written.from_cli and table.has_priorities and not written.default:
        written = _with_cli_priority(written, action)
    params = _by_field(names, written.params, action.params, "parameter", f"action {action}", _parameter)
    if written.default:
        if written.match:
            raise ValueError("a default entry has no match")
        if table.fixed_default:
            raise ValueError(f"the default action of {owner} is const")
        return Entry(written.place, table, None, 0, action, params)
    if table.unsupported or not table.keys:
        why = table.unsupported or "it has no key, so set its default action"
        raise ValueError(f"{owner} takes no entries: {why}")
    if written.from_stf:
        written = _with_stf_keys(written, table)
    read_key = partial(values.key, masking=written.from_cli or written.from_stf)
    match = _by_field(names, written.match, table.keys, "field", owner, read_key)
    if table.has_priorities and written.priority is None:
        raise ValueError(f"{owner} is ternary, so give a priority")
    if not table.has_priorities and written.priority is not None:
        raise ValueError(f"{owner} has no ternary key, so remove priority")
    return Entry(written.place, table, match, written.priority or 0, action, params)


def _with_cli_priority(written: WrittenEntry, action: Action) -> WrittenEntry:
    """For simple_switch_CLI, the lowest wins."""
    if len(written.params) <= len(action.params):
        raise ValueError(f"give the {len(action.params)} parameters of action {action}, and then a priority")
    *params, priority = written.params
    return replace(written, params=params, priority=MAX_PRIORITY - values.number(priority, 31))


def _with_stf_keys(written: WrittenEntry, table: Table) -> WrittenEntry:
    def key_named(name: str) -> Field:
        known = [alias for key in table.keys for alias in (key.name, *key.aliases)]
        spelled = (each for each in stf_entries.spellings(name) if any(means(each, alias) for alias in known))
        return find(next(spelled, name), table.keys, "field", f"table {table}")

    assert isinstance(written.match, Mapping)
    given = {key_named(name): value for name, value in written.match.items()}
    return stf_entries.in_our_terms(written, table, given)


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
        given = {names.find(name, fields, kind, owner).name: value for name, value in written.items()}
        if len(given) < len(written):
            raise ValueError(f"a {kind} of {owner} is given twice, among {', '.join(written)}")
        written = [given.get(field.name) for field in fields]
    elif len(written) != len(fields):
        listed = ", ".join(map(str, fields)) or "none"
        raise ValueError(f"{owner} has {len(fields)} {kind}s ({listed}), not {len(written)}")

    def value_of(value: object, field: Field) -> T:
        try:
            return read(value, field)
        except ValueError as error:
            raise ValueError(f"{kind} {field}: {error}") from None

    return tuple(map(value_of, written, fields))


def find(name: str, choices: Sequence[N], kind: str, owner: str) -> N:
    found = (
        [each for each in choices if str(each) == name]
        or [each for each in choices if means(name, each.name)]
        or [each for each in choices if any(means(name, alias) for alias in each.aliases)]
    )
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f'{kind} "{name}" is ambiguous in {owner}; say {" or ".join(map(str, found))}')
    raise ValueError(f'{owner} has no {kind} "{name}"; it has {", ".join(map(str, choices)) or "none"}')


def means(written: str, name: str) -> bool:
    """Whether what is written is the end of the name."""
    given, parts = written.strip().lstrip(".").split("."), name.split(".")
    if parts[0] == "*" and len(given) == len(parts):
        return given[1:] == parts[1:]
    return given == parts[-len(given) :]
