"""Cuts p4c's tree down to what t4p4s's compiler is to see: tables, the parameters of actions, and parser states.

That compiler fails on many valid headers and statements, and we make the code for those ourselves.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from typing import Any

from architectures import METADATA
from tables import Table, parameter_name
from tree import Node, Tree, items, kind, parameters, place_of

_DROPPED = ("Type_Header", "Type_HeaderUnion", "Type_Stack", "Type_SerEnum", "Type_Newtype")


def text_of(tree: Tree, tables: Sequence[Table]) -> str:
    """It spoils the tree."""
    ids = itertools.count(1 + max(each["Node_ID"] for each in tree.nodes))
    kept = {id(node) for table in tables for node in (table.node, *table.actions())}
    for parameter in (each for table in tables for action in table.actions() for each in parameters(action)):
        bits = {"Node_Type": "Type_Bits", "size": tree.width(parameter), "isSigned": False}
        parameter["type"] = {"Node_ID": next(ids), **bits}
    for table in tables:
        _cut_table(table)
    _keep(tree.root["objects"], [each for each in items(tree.root["objects"]) if _is_needed(tree, each)])
    for node in tree.nodes:
        if kind(node) == "Type_Struct" and node["name"] not in METADATA:
            _keep(node["fields"], [])
        elif kind(node) == "P4Parser":
            _cut_parser(node, next(ids), next(ids))
        elif kind(node) == "P4Control":
            _keep(node["controlLocals"], [each for each in items(node["controlLocals"]) if id(each) in kept])
            _keep(node["body"]["components"], [])
    return json.dumps(_with_repeats_by_id(tree.root, set()))


def _keep(vector: Node, nodes: list[Node]) -> None:
    vector["vec"] = nodes


def _is_needed(tree: Tree, declared: Node) -> bool:
    if kind(declared) == "Declaration_Instance":
        return kind(tree.resolved(declared["type"].get("baseType", declared["type"]))) == "Type_Package"
    if kind(declared) == "Type_Typedef":
        # One of the program's could clash with C's, as time_t does.
        fields = (
            each
            for name in METADATA
            if name in tree.declared
            for each in items(tree.declared[name]["fields"])
        )
        is_in_use = any(each["type"].get("path", {}).get("name") == declared["name"] for each in fields)
        if place_of(declared) and not is_in_use:
            return kind(tree.resolved(declared)) == "Type_Struct"
        return kind(tree.resolved(declared)) not in _DROPPED and kind(declared["type"]) != "Type_Specialized"
    return kind(declared) not in (*_DROPPED, "P4Action", "Declaration_Constant", "P4ValueSet")


def _cut_table(table: Table) -> None:
    properties = table.node["properties"]["properties"]
    _keep(
        properties,
        [each for each in items(properties) if each["name"] in ("actions", "default_action", "size")],
    )
    _keep(table.default["arguments"], [])
    for action in table.actions():
        _keep(action["body"]["components"], [])
        for place, parameter in enumerate(parameters(action)):
            parameter["name"] = parameter_name(place, parameter["type"]["size"])


def _cut_parser(parser: Node, expression_id: int, path_id: int) -> None:
    """Its states are named in what `stats` prints."""
    accept = {
        "Node_ID": expression_id,
        "Node_Type": "PathExpression",
        "type": {"Node_ID": -expression_id, "Node_Type": "Type_State"},
        "path": {"Node_ID": path_id, "Node_Type": "Path", "name": "accept", "absolute": False},
    }
    _keep(parser["parserLocals"], [])
    for state in items(parser["states"]):
        _keep(state["components"], [])
        if state.get("selectExpression"):
            state["selectExpression"] = accept


def _with_repeats_by_id(node: Any, seen: set[int]) -> Any:
    if not isinstance(node, dict) or "Node_ID" not in node:
        return node
    if node["Node_ID"] in seen:
        return {"Node_ID": node["Node_ID"]}
    seen.add(node["Node_ID"])
    if "vec" in node:
        vector = [_with_repeats_by_id(each, seen) for each in node["vec"]]
        return {"Node_ID": node["Node_ID"], "Node_Type": node["Node_Type"], "vec": vector}
    return {name: _with_repeats_by_id(child, seen) for name, child in node.items()}
