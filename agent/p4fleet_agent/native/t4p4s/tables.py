"""Runs in the sandbox, after t4p4s: writes the program's tables, as t4p4s saw them, to /output."""

from __future__ import annotations  # The node's Python may be old.

import gzip
import json
import pickle
import sys
from pathlib import Path
from typing import Any

DEFAULT_SIZE = 1024
BUILD, OUTPUT = Path("build/last"), Path("/output")
sys.path.insert(0, "src")  # For the classes in the pickle.
sys.setrecursionlimit(10_000)


def const_defaults(text: bytes) -> set[str]:
    """From p4c's own tree, which says what t4p4s's leaves out. There, a node's repeats hold only its id."""
    nodes: dict[Any, Any] = {}

    def in_full(node: dict[str, Any]) -> Any:
        return nodes.setdefault(node["Node_ID"], node) if "Node_ID" in node else node

    json.loads(text, object_hook=in_full)
    return {
        table["name"]
        for table in nodes.values()
        if table.get("Node_Type") == "P4Table"
        for each in table["properties"]["properties"]["vec"]
        if each["name"] == "default_action" and each["isConstant"]
    }


def name_of(key: Any) -> Any:
    annotation = key.annotations.annotations.get("name")
    return annotation.expr[0].value if annotation else key.field_name


def describe(table: Any, fixed: set[str]) -> dict[str, Any]:
    keys = sorted(table.key.keyElements, key=lambda key: key.match_order)
    actions = [action.action_object for action in table.actions]
    return {
        "name": table.canonical_name,
        "keys": [[name_of(key), key.size, key.matchType.path.name] for key in keys],
        "plain": all(key.expression.node_type in ("Member", "PathExpression") for key in keys),
        "actions": [
            [action.canonical_name, [[each.name, each.urtype.size] for each in action.parameters.parameters]]
            for action in actions
        ],
        "size": 0 if "entries" in table else table.size.expression.value if "size" in table else DEFAULT_SIZE,
        "fixed": table.name in fixed,
    }


with gzip.open(next(BUILD.glob("cache/*.hlir.attributed.cached"))) as file:
    program = pickle.load(file)
fixed = const_defaults(next(BUILD.glob("cache/*.json.cached")).read_bytes())
tables = [describe(table, fixed) for table in program.tables if not table.is_hidden]
(OUTPUT / "tables.json").write_text(json.dumps({"tables": tables}))
exact = [table["size"] for table in tables if all(key[2] == "exact" for key in table["keys"])]
(OUTPUT / "largest-exact-table").write_text(str(max(exact, default=0)))
