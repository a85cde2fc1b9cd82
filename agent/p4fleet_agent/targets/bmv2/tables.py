"""Fits a program's P4Info to the tables of its JSON."""

from collections.abc import Sequence
from dataclasses import replace

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.p4info import Action, Field, Profile, Table
from p4fleet_agent.targets.bmv2.lines import AS_TERNARY
from p4fleet_agent.targets.bmv2.program import MARK, Node, bare, header_types, key_bits, tables_of


def fitted(tables: Sequence[Table], program: Node) -> list[Table]:
    """Widths are the JSON's: the P4Info gives a translated type the width that a controller sees."""
    held = {bare(table["name"]): table for table in tables_of(program)}
    # p4c drops a table that can never be applied.
    return [_table(table, held[bare(table.name)], program) for table in tables if bare(table.name) in held]


def _table(table: Table, held: Node, program: Node) -> Table:
    by_id = {action["id"]: action for action in program["actions"]}
    actions = {bare(by_id[number]["name"]): by_id[number] for number in held["action_ids"]}
    own_actions = tuple(_action(action, actions[bare(action.name)]) for action in table.actions)
    widths = header_types(program)
    return replace(
        table,
        symbol=held["name"],
        keys=tuple(_key(key, own, widths) for key, own in zip(table.keys, held["key"], strict=True)),
        actions=own_actions,
        size=held["max_size"],
        profile=table.profile and _profile(table.profile, held, own_actions, program),
    )


def _key(key: Field, held: Node, widths: dict[str, dict[str, int]]) -> Field:
    is_made_ternary = key.match == "lpm" and held["match_type"] == "ternary"
    return replace(key, bits=key_bits(held, widths), symbol=AS_TERNARY if is_made_ternary else key.symbol)


def _profile(profile: Profile, table: Node, actions: tuple[Action, ...], program: Node) -> Profile:
    why = None if MARK in program else "this switch was built without action profiles; edit the program"
    return replace(profile, symbol=table["action_profile"], actions=actions, unsupported=why)


def _action(action: Action, held: Node) -> Action:
    """p4c may drop a parameter that is never read. Entries still give it, but it gets no symbol."""
    widths = {each["name"]: each["bitwidth"] for each in held["runtime_data"]}
    params = tuple(
        replace(each, symbol=each.name, bits=widths[each.name]) if each.name in widths else each
        for each in action.params
    )
    if [each.symbol for each in params if each.symbol] != list(widths):
        raise InvalidEntry(f"p4c's P4Info and JSON disagree on the parameters of {action}; try another p4c")
    return replace(action, symbol=held["name"], params=params)
