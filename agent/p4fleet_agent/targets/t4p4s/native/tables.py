"""A table as the agent must know it beyond its P4Info, and the C that makes its key."""

from __future__ import annotations

from typing import Any

from expressions import Expressions
from tree import Node, Tree, Unsupported, arguments, control_plane_name, items, kind, name_of, parameters

_SIZE_IF_NONE = 250_000
_MAX_KEY_BYTES = 128
_MAX_ENTRY_BYTES = 240  # t4p4s keeps the size of an entry in one byte.


class Table:
    def __init__(self, tree: Tree, control: Node, node: Node) -> None:
        self.node = node
        self.symbol: str = node["name"]
        self._tree = tree
        self._locals = {each["name"]: each for each in items(control["controlLocals"])}
        self._properties = {each["name"]: each["value"] for each in items(node["properties"]["properties"])}
        self._keys = items(self._properties["key"]["keyElements"]) if "key" in self._properties else []
        self.is_counted = "counters" in self._properties
        is_hidden = any(each["name"] == "hidden" for each in items(node["annotations"]["annotations"]))
        # Of a table that p4c has made, t4p4s sets the default right unless it has parameters.
        self.needs_entries = (
            not is_hidden or self._keys or arguments(self._properties["default_action"]["expression"])
        )

    def _key_widths(self) -> list[int]:
        return [self._tree.width(each["expression"]) for each in self._keys]

    @property
    def key_bytes(self) -> int:
        return sum((width + 7) // 8 for width in self._key_widths())

    @property
    def lookup(self) -> str:
        """Which of t4p4s's three kinds of table can hold it."""
        kinds = [name_of(each["matchType"]) for each in self._keys]
        if set(kinds) <= {"exact"}:
            return "exact"
        width = self._key_widths()[0]
        return "lpm" if kinds == ["lpm"] and (width <= 32 or width % 8 == 0) else "ternary"

    def check(self) -> None:
        if unknown := {name_of(each["matchType"]) for each in self._keys} - {
            "exact",
            "lpm",
            "ternary",
            "range",
            "optional",
        }:
            raise Unsupported(f"a key of the kind {unknown.pop()}")
        if unknown := self._properties.keys() - {
            "key",
            "actions",
            "default_action",
            "entries",
            "size",
            "counters",
        }:
            raise Unsupported(f"a table with {min(unknown)}")
        if self.key_bytes > _MAX_KEY_BYTES:
            raise Unsupported(f"a key of over {_MAX_KEY_BYTES} bytes")
        for action in self._actions():
            if sum((self._tree.width(each) + 7) // 8 + 3 for each in parameters(action)) > _MAX_ENTRY_BYTES:
                raise Unsupported("an action with so many parameters")

    def key_function(self, expressions: Expressions) -> str:
        parts = [
            f"key = put_key(key, {expressions.value(each['expression'])}, {self._tree.width(each['expression'])});\n"
            for each in self._keys
        ]
        head = f"void table_{self.symbol}_key(packet_descriptor_t *pd, uint8_t *key KEYTXTPARAMS)"
        return f"{head}\n{{\n{''.join(parts)}}}\n" if parts else ""

    def _action(self, call: Node) -> Node:
        name = name_of(call.get("method", call))
        return self._locals.get(name) or self._tree.declared[name]

    def _actions(self) -> list[Node]:
        return [self._action(each["expression"]) for each in items(self._properties["actions"]["actionList"])]

    def _call(self, call: Node) -> dict[str, Any]:
        params = [hex(self._tree.constant(each)) for each in arguments(call)]
        return {"action": control_plane_name(self._action(call)).lstrip("."), "params": params}

    def _match(self, key: Node, keyset: Node) -> list[str]:
        """A value and a mask, or the ends of a range."""
        width, is_range = self._tree.width(key["expression"]), name_of(key["matchType"]) == "range"
        everything = (1 << width) - 1
        if kind(keyset) == "DefaultExpression":
            pair = (0, everything if is_range else 0)
        elif kind(keyset) in ("Mask", "Range") and is_range == (kind(keyset) == "Range"):
            pair = (
                self._tree.constant(keyset["left"]) & everything,
                self._tree.constant(keyset["right"]) & everything,
            )
        else:
            value = self._tree.constant(keyset) & everything
            pair = (value, value if is_range else everything)
        if is_range and self._tree.type_of(key["expression"]).get("isSigned"):
            raise Unsupported("a range of signed numbers")
        return [hex(pair[0] if is_range else pair[0] & pair[1]), hex(pair[1])]

    def _entries(self) -> list[dict[str, Any]]:
        """The first that matches wins, unless BMv2's @priority says otherwise."""
        ranked = []
        for index, entry in enumerate(
            items(self._properties["entries"]["entries"]) if "entries" in self._properties else []
        ):
            given = [
                each for each in items(entry["annotations"]["annotations"]) if each["name"] == "priority"
            ]
            match = list(map(self._match, self._keys, items(entry["keys"]["components"])))
            rank = int(items(given[0]["body"])[0]["text"], 0) if given else index + 1
            ranked.append((rank, index, {"match": match, **self._call(entry["action"])}))
        return [entry for *_, entry in sorted(ranked)]

    def layout(self, is_repaired: bool) -> dict[str, Any]:
        """Unless its program is repaired, t4p4s makes its keys and loads its const entries."""
        size = self._properties.get("size")
        plain = all(kind(each["expression"]) in ("Member", "PathExpression") for each in self._keys)
        return {
            "name": control_plane_name(self.node).lstrip("."),
            "symbol": self.symbol,
            "keys": [[self._tree.width(key["expression"]), name_of(key["matchType"])] for key in self._keys],
            "lookup": self.lookup,
            "size": self._tree.constant(size["expression"]) if size else _SIZE_IF_NONE,
            "plainKeys": plain,
            "hasEntries": "entries" in self._properties,
            "entries": self._entries() if is_repaired else [],
            "actions": {
                control_plane_name(action).lstrip("."): {
                    "symbol": action["name"],
                    "params": [[each["name"], self._tree.width(each)] for each in parameters(action)],
                }
                for action in self._actions()
            },
            "default": self._call(self._properties["default_action"]["expression"]),
        }
