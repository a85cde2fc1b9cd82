"""A program's `const entries`, for which a .spec has no place. The artifact has them as P4Runtime's updates."""

import base64
from collections.abc import Sequence

from p4fleet_agent.p4.entities import Call, Entry
from p4fleet_agent.p4.p4info import Field, Table
from p4fleet_api.model import Model

FILE = "entries.json"


class _Value(Model):
    value: str = ""
    mask: str = ""
    prefix_len: int = 0
    low: str = ""
    high: str = ""


class _Match(Model):
    field_id: int
    exact: _Value | None = None
    ternary: _Value | None = None
    lpm: _Value | None = None
    optional: _Value | None = None
    range: _Value | None = None


class _Call(Model):
    action_id: int
    params: list[_Value] = []


class _Action(Model):
    action: _Call


class _TableEntry(Model):
    table_id: int
    match: list[_Match] = []
    action: _Action
    priority: int = 0
    is_const: bool = False


class _Entity(Model):
    table_entry: _TableEntry


class _Update(Model):
    entity: _Entity


class _Request(Model):
    updates: list[_Update] = []


class _Preamble(Model):
    id: int
    name: str


class _Named(Model):
    preamble: _Preamble


class _Names(Model):
    tables: list[_Named] = []
    actions: list[_Named] = []


def read(text: str, p4info: str, tables: Sequence[Table]) -> list[Entry]:
    """`tables` have the P4Info's names. Raises ValueError if an entry does not fit them."""
    updates = _Request.model_validate_json(text or "{}").updates
    if not updates:
        return []
    info = _Names.model_validate_json(p4info)
    names = {each.preamble.id: each.preamble.name for each in (*info.tables, *info.actions)}
    by_name = {table.name: table for table in tables}
    by_key: dict[object, Entry] = {}
    for given in (update.entity.table_entry for update in updates):
        call = given.action.action
        try:
            table = by_name[names[given.table_id]]
            action = {each.name: each for each in table.actions}[names[call.action_id]]
        except KeyError as error:
            raise ValueError(f"the .spec has nothing for {error}") from None
        matches = {each.field_id: each for each in given.match}  # p4c numbers the keys from 1, in order.
        match = tuple(_key(matches.pop(number, None), key) for number, key in enumerate(table.keys, 1))
        if matches or len(call.params) != len(action.params):
            raise ValueError(f"the .spec has other fields for {table}")
        params = tuple(_number(each.value) for each in call.params)
        entry = Entry(table, match, given.priority, Call(action, params), is_const=given.is_const)
        # Of two with the same key, only the first can match, unless a client may delete it.
        by_key.setdefault((table.name, match, 0 if table.fixed_entries else given.priority), entry)
    return list(by_key.values())


def _number(text: str) -> int:
    return int.from_bytes(base64.b64decode(text))


def _key(given: _Match | None, key: Field) -> tuple[int, int]:
    everything = (1 << key.bits) - 1
    match key.match, given:
        case ("exact", _Match(exact=_Value(value=value))) | (
            "optional",
            _Match(optional=_Value(value=value)),
        ):
            return _number(value), everything
        case "ternary", _Match(ternary=_Value(value=value, mask=mask)):
            return _number(value), _number(mask)
        case "lpm", _Match(lpm=_Value(value=value, prefix_len=length)):
            return _number(value), everything ^ (everything >> length)
        case "range", _Match(range=_Value(low=low, high=high)):
            return _number(low), _number(high)
        case "ternary" | "lpm" | "optional" | "range", None:
            return key.anything
    raise ValueError(f"the .spec matches {key} in another way")
