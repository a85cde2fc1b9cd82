"""p4c's own tree of the program, from the JSON that t4p4s has p4test write."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]
MAX_BITS = 128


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


def locals_of(block: Node) -> list[Node]:
    return items(block.get("controlLocals") or block["parserLocals"])


def annotated(declaration: Node, name: str) -> list[Node]:
    return [each for each in items(declaration["annotations"]["annotations"]) if each["name"] == name]


def member(owner: Node, field: Node) -> Node:
    """The expression for a field of a struct, a header or a union."""
    return {"Node_Type": "Member", "expr": owner, "member": field["name"], "type": field["type"]}


def control_plane_name(declaration: Node) -> str:
    named = annotated(declaration, "name")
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

        self.root: Node = json.loads(path.read_bytes(), object_hook=in_full)
        self.nodes = list(by_id.values())
        self.declared = {each.get("name"): each for each in items(self.root["objects"])}
        self.main = self.declared["main"]
        package = self.main["type"]
        self.architecture = name_of(package.get("baseType", package))
        self._complete_types()

    def _complete_types(self) -> None:
        """p4c gives no type to the uses of a variable that it adds late, such as the key of a `switch`."""
        types = {each["name"]: each["type"] for each in self.nodes if kind(each) == "Declaration_Variable"}
        for each in self.nodes:
            if kind(each) == "PathExpression" and kind(each["type"]) == "Type_Unknown":
                each["type"] = types.get(name_of(each), each["type"])

    def blocks(self, package: Node) -> Iterator[Node]:
        """Its parsers and controls, in its order."""
        for each in arguments(package):
            if kind(each) == "PathExpression":
                yield from self.blocks(self.declared[name_of(each)])
            elif kind(each["type"]) in ("Type_Parser", "Type_Control", "P4Parser", "P4Control"):
                yield self.declared[name_of(each["constructedType"])]
            else:
                yield from self.blocks(each)

    def resolved(self, type_: Node) -> Node:
        while kind(type_) in ("Type_Name", "Type_Typedef", "Type_Newtype"):
            type_ = self.declared[name_of(type_)] if kind(type_) == "Type_Name" else type_["type"]
        return type_

    def type_of(self, node: Node) -> Node:
        return self.resolved(node["type"])

    def is_a(self, node: Node, type_: str) -> bool:
        return kind(self.type_of(node)) == f"Type_{type_}"

    def fields(self, node: Node) -> list[Node]:
        return items(self.type_of(node)["fields"])

    def field_width(self, field: Node) -> int:
        """In a header, where a value may be of any width. Of a varbit, the most."""
        return int(self.type_of(field).get("size", 1))

    def is_wide(self, node: Node) -> bool:
        return self.is_a(node, "Bits") and self.field_width(node) > MAX_BITS

    def leaves(self, data: Node) -> Iterator[Node]:
        """The expression for each number or varbit in a list, a struct or a header."""
        if kind(data) in ("StructExpression", "ListExpression"):
            parts = [each.get("expression", each) for each in items(data["components"])]
        elif self.is_a(data, "Struct") or self.is_a(data, "Header"):
            parts = [member(data, each) for each in self.fields(data)]
        else:
            yield data
            return
        for each in parts:
            yield from self.leaves(each)

    def is_in_header(self, node: Node) -> bool:
        return kind(node) == "Member" and self.is_a(node["expr"], "Header")

    def width(self, node: Node) -> int:
        """Of an expression, a field or a parameter."""
        if kind(node) == "BoolLiteral":  # Those that p4c adds late have no type.
            return 1
        type_ = self.type_of(node)
        widths = {"Type_Boolean": 1, "Type_Error": 32, "Type_Enum": 32, "Type_InfInt": MAX_BITS}
        if self.is_wide(node):
            raise Unsupported(f"a value of over {MAX_BITS} bits")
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
