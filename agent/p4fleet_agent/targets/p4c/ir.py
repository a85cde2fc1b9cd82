"""A program as p4c sees it after its front end, from the JSON that `--toJSON` writes."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from p4fleet_agent.targets.base import SOURCES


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
        return str(self._fields.get(name) or "")

    def number(self, name: str) -> int:
        return int(self._fields.get(name, 0))

    @property
    def name(self) -> str:
        """Of a declaration, of what a path names, or of a member."""
        return self.text("member") or self.text("name") or self["path"].text("name")

    @property
    def arguments(self) -> list["Node"]:
        return [each["expression"] for each in self["arguments"]]

    @property
    def parameters(self) -> list["Node"]:
        """Of an action, a parser or a control."""
        return list((self["parameters"] or self["type"]["applyParams"])["parameters"])

    def annotation(self, name: str) -> "Node":
        listed = self["annotations"]["annotations"] or self["annotations"]
        return next((each for each in listed if each.name == name), _NOTHING)

    @property
    def public_name(self) -> str:
        """As a controller knows it."""
        named = self.annotation("name")
        given = [each.text("value") for each in named["expr"] or named["body"]["value"]]
        return (given[0] if given else self.name).removeprefix(".")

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
        self.nodes = list(by_id.values())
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
