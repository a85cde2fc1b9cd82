"""Fits a program's P4Info to the tables of its JSON."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.p4info import Action, Table

_Node = dict[str, Any]


def fitted(tables: Sequence[Table], program: _Node) -> list[Table]:
    """Widths are the JSON's: the P4Info gives a translated type the width that a controller sees."""
    held = {_bare(table["name"]): table for pipeline in program["pipelines"] for table in pipeline["tables"]}
    # p4c drops a table that can never be applied.
    return [_table(table, held[_bare(table.name)], program) for table in tables if _bare(table.name) in held]


def _bare(name: str) -> str:
    return name.removeprefix(".")


def _table(table: Table, held: _Node, program: _Node) -> Table:
    by_id = {action["id"]: action for action in program["actions"]}
    actions = {_bare(by_id[number]["name"]): by_id[number] for number in held["action_ids"]}
    return replace(
        table,
        symbol=held["name"],
        keys=tuple(
            replace(key, bits=_bits(program, *compiled["target"]))
            for key, compiled in zip(table.keys, held["key"], strict=True)
        ),
        actions=tuple(_action(action, actions[_bare(action.name)]) for action in table.actions),
        size=held["max_size"],
    )


def _action(action: Action, held: _Node) -> Action:
    """p4c may drop a parameter that is never read. Entries still give it, but it gets no symbol."""
    widths = {each["name"]: each["bitwidth"] for each in held["runtime_data"]}
    params = tuple(
        replace(each, symbol=each.name, bits=widths[each.name]) if each.name in widths else each
        for each in action.params
    )
    if [each.symbol for each in params if each.symbol] != list(widths):
        raise InvalidEntry(f"p4c's P4Info and JSON disagree on the parameters of {action}; try another p4c")
    return replace(action, symbol=held["name"], params=params)


def _bits(program: _Node, header: str, field: str) -> int:
    if field == "$valid$":
        return 1
    kind = next(each["header_type"] for each in program["headers"] if each["name"] == header)
    fields = next(each["fields"] for each in program["header_types"] if each["name"] == kind)
    return int(next(each[1] for each in fields if each[0] == field))
