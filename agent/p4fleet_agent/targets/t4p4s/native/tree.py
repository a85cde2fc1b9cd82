"""p4c's own tree of the program, from the JSON that t4p4s has p4test write."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]
_MAX_BITS = 128


class Unsupported(Exception):
    """Its message names a construct that would not do what the program says."""


def kind(node: Node) -> str:
    return str(node["Node_Type"])


def items(vector: Node) -> list[Node]:
    return list(vector["vec"])


def arguments(call: Node) -> list[Node]:
    return [each["expression"] for each in items(call["arguments"])]


def parameters(callable_: Node) -> list[Node]:
    return items(callable_["parameters"]["parameters"])


def name_of(path: Node) -> str:
    return str(path["path"]["name"])


def control_plane_name(declaration: Node) -> str:
    named = [each for each in items(declaration["annotations"]["annotations"]) if each["name"] == "name"]
    return str(items(named[0]["expr"])[0]["value"] if named else declaration["name"])


def descendants(node: Any) -> Iterator[Node]:
    """Itself too, but no type."""
    if isinstance(node, dict):
        if "Node_Type" in node:
            yield node
        node = [child for field, child in node.items() if field != "type"]
    for child in node if isinstance(node, list) else ():
        yield from descendants(child)


def place_of(node: Node) -> str:
    """p4c's own additions have no place, so that of a part of it serves."""
    for each in descendants(node):
        source = each.get("Source_Info")
        if source and source["filename"].startswith("/source/"):
            return f"{source['filename'].removeprefix('/source/')}:{source['line']}"
    return ""


class Tree:
    def __init__(self, path: Path) -> None:
        by_id: dict[int, Node] = {}

        def in_full(node: Node) -> Node:  # A node's repeats hold only its id.
            return by_id.setdefault(node["Node_ID"], node) if "Node_ID" in node else node

        program = json.loads(path.read_bytes(), object_hook=in_full)
        self.nodes = list(by_id.values())
        self.declared = {each.get("name"): each for each in items(program["objects"])}
        self.main = self.declared["main"]
        package = self.main["type"]
        self.architecture = name_of(package.get("baseType", package))

    def blocks(self) -> list[Node]:
        """The parser and the controls of a V1Switch, in its order."""
        return [self.declared[name_of(each["constructedType"])] for each in arguments(self.main)]

    def resolved(self, type_: Node) -> Node:
        while kind(type_) in ("Type_Name", "Type_Typedef", "Type_Newtype"):
            type_ = self.declared[name_of(type_)] if kind(type_) == "Type_Name" else type_["type"]
        return type_

    def type_of(self, node: Node) -> Node:
        return self.resolved(node["type"])

    def width(self, node: Node) -> int:
        """Of an expression, a field or a parameter."""
        type_ = self.type_of(node)
        widths = {"Type_Boolean": 1, "Type_Error": 32, "Type_Enum": 32, "Type_InfInt": _MAX_BITS}
        if kind(type_) == "Type_Bits" and type_["size"] > _MAX_BITS:
            raise Unsupported(f"a value of over {_MAX_BITS} bits")
        if kind(type_) != "Type_Bits" and kind(type_) not in widths:
            raise Unsupported(f"a {kind(type_).removeprefix('Type_').lower()} as a value")
        return int(widths.get(kind(type_)) or type_["size"])

    def constant(self, node: Node) -> int:
        """As its bits."""
        if kind(node) == "Member" and kind(node["expr"]) == "TypeNameExpression":  # Of an enum, or an error.
            declared = self.declared[name_of(node["expr"]["typeName"])]
            return [each["name"] for each in items(declared["members"])].index(node["member"])
        if kind(node) not in ("Constant", "BoolLiteral"):
            raise Unsupported("a value that is not constant here")
        return int(node["value"]) % (1 << self.width(node))
