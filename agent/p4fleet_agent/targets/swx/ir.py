"""A program as p4c sees it after its mid end, from the JSON that `--toJSON` writes."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from p4fleet_agent.targets.base import SOURCES
from p4fleet_agent.targets.verdict import Finding

# These lead to declarations, or to copies of what a walk has seen, rather than to what a node is made of.
_NOT_PARTS = ("type", "destType", "typeArguments", "annotations", "declarations", "Source_Info")


class Node:
    """Its fields have the names of p4c's `ir.def`. One that it lacks is an empty node, which is false."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.kind: str = fields.get("Node_Type", "")

    def __bool__(self) -> bool:
        return bool(self.kind)

    def __getitem__(self, name: str) -> "Node":
        field = self._fields.get(name)
        return field if isinstance(field, Node) else _NOTHING

    def __iter__(self) -> Iterator["Node"]:
        """Of a vector."""
        yield from self._fields.get("vec", ())

    def text(self, name: str) -> str:
        return str(self._fields.get(name, ""))

    def number(self, name: str) -> int:
        return int(self._fields.get(name, 0))

    @property
    def name(self) -> str:
        """Of a declaration, of what a path names, or of a member."""
        return self.text("member") or self.text("name") or self["path"].text("name")

    @property
    def root(self) -> "Node":
        """The `hdr` of hdr.tags[0].id[3:0]."""
        inner = {"Member": "expr", "ArrayIndex": "left", "Slice": "e0"}.get(self.kind)
        return self[inner].root if inner else self

    @property
    def path(self) -> str:
        """As in hdr.tags[0].id."""
        if self.kind == "ArrayIndex":
            return f"{self['left'].path}[{self['right'].text('value')}]"
        return f"{self['expr'].path}.{self.name}" if self.kind == "Member" else self.name

    @property
    def arguments(self) -> list["Node"]:
        return [each["expression"] for each in self["arguments"]]

    @property
    def parts(self) -> Iterator["Node"]:
        yield from self
        for name, field in self._fields.items():
            if isinstance(field, Node) and field and name not in _NOT_PARTS:
                yield field

    @property
    def is_from_architecture(self) -> bool:
        name = self["Source_Info"].text("filename")
        return name.startswith("/") and not name.startswith(f"{SOURCES}/")

    @property
    def place(self) -> str:
        """Empty for what p4c has made up, or has inlined from the architecture's file."""
        info = self["Source_Info"]
        name = info.text("filename").removeprefix(f"{SOURCES}/")
        return f"{name}:{info.text('line')}" if name and not self.is_from_architecture else ""

    def walk(self, outer_place: str = "") -> Iterator[tuple["Node", str]]:
        """It and all that it is made of, each with the nearest place in the user's source."""
        pending = [(self, outer_place)]
        while pending:
            node, place = pending.pop()
            place = node.place or place
            yield node, place
            pending += [(part, place) for part in reversed(list(node.parts))]

    def finding(self, what: str, outer_place: str) -> Finding:
        return Finding(what=what, place=next((place for _, place in self.walk() if place), outer_place))


_NOTHING = Node({})


class Program:
    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        by_id: dict[int, Node] = {}

        def node_of(fields: dict[str, Any]) -> Node:
            """p4c writes a node in full once, and afterwards only its id."""
            if "Node_ID" not in fields:
                return Node(fields)
            return by_id.setdefault(fields["Node_ID"], Node(fields))

        root: Node = json.loads(text, object_hook=node_of, strict=False)
        self.declared = {each.name: each for each in root["objects"]}

    @property
    def package(self) -> str:
        kind = self.declared["main"]["type"]
        return (kind["baseType"] or kind).name

    @cached_property
    def blocks(self) -> list[Node]:
        """The parsers and controls of `main`, in the order of the package's parameters."""
        return list(self._blocks_of(self.declared["main"]))

    def _blocks_of(self, instance: Node) -> Iterator[Node]:
        for given in instance.arguments:
            made = self.declared[given.name] if given.kind == "PathExpression" else given
            kind = made["constructedType"] or made["type"]
            declared = self.declared[(kind["baseType"] or kind).name]
            if declared.kind == "Type_Package":
                yield from self._blocks_of(made)
            elif declared.kind in ("P4Parser", "P4Control"):
                yield declared


def called(call: Node) -> str:
    """`Register.read` for an extern's method, or else the bare name. Empty for what is no call."""
    method = call["method"]
    owner = method["expr"]["type"]
    owner = owner["baseType"] or owner
    return f"{owner.name}.{method.name}" if owner.kind == "Type_Extern" else method.name


def walk_block(block: Node) -> Iterator[tuple[Node, str]]:
    """As `walk`, but an action of the architecture's, such as send_to_port, has the place of its call."""
    calls = {
        called(node): place for node, place in block["body"].walk() if node.kind == "MethodCallExpression"
    }
    for part in block.parts:
        for each in list(part) or [part]:
            yield from each.walk(calls.get(each.name) or block.place)
