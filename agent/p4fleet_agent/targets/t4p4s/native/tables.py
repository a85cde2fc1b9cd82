"""A table as t4p4s and the agent must know it, beyond its P4Info."""

from __future__ import annotations

from typing import Any

from tree import (
    Node,
    Tree,
    Unsupported,
    annotated,
    arguments,
    control_plane_name,
    items,
    kind,
    name_of,
    parameters,
)

_SIZE_IF_NONE = 250_000
_FEW_ENTRIES = 16  # They are searched in turn, as DPDK's table of prefixes takes over 128 MiB.
_MAX_KEY_BYTES = 128
_MAX_ENTRY_BYTES = 240  # t4p4s keeps the size of an entry in one byte.
_KINDS = (
    "exact",
    "range",
    "lpm",
    "ternary",
    "optional",
)  # In the order in which a controller of t4p4s's sends them.
_PROPERTIES = (
    *("key", "actions", "default_action", "entries", "size"),
    *("counters", "meters", "implementation", "support_timeout"),
)


def parameter_name(place: int, width: int) -> str:
    """In C. A name of the program's could be a word of C's, and t4p4s wants one type for each name in a control."""
    return f"p{place}_of_{width}"


def symbol_of(action: Node) -> str:
    """As t4p4s names it to a controller."""
    return control_plane_name(action) if annotated(action, "name") else f"({action['name']})"


class Table:
    def __init__(self, tree: Tree, control: Node, node: Node) -> None:
        self.node = node
        self.symbol: str = node["name"]
        self._tree = tree
        self._locals = {each["name"]: each for each in items(control["controlLocals"])}
        self._properties = {each["name"]: each["value"] for each in items(node["properties"]["properties"])}
        keys = items(self._properties["key"]["keyElements"]) if "key" in self._properties else []
        self.keys = [each for each in keys if name_of(each["matchType"]) != "selector"]
        self.selectors = [each["expression"] for each in keys if name_of(each["matchType"]) == "selector"]
        self.default: Node = self._properties["default_action"]["expression"]
        self._given_entries = (
            items(self._properties["entries"]["entries"]) if "entries" in self._properties else []
        )
        # p4c makes such a table of each run of statements.
        self.is_just_a_call = bool(annotated(node, "hidden")) and not keys and not arguments(self.default)
        self.has_timeouts = bool((self.setting("support_timeout") or {}).get("value"))
        self.has_cells = bool(self.setting("counters") or self.setting("meters") or self.has_timeouts)

    def setting(self, property_: str) -> Node | None:
        """What a property is set to."""
        return self._properties[property_]["expression"] if property_ in self._properties else None

    def _key_widths(self) -> list[int]:
        return [self._tree.width(each["expression"]) for each in self.keys]

    @property
    def key_bytes(self) -> int:
        return sum((width + 7) // 8 for width in self._key_widths())

    @property
    def lookup(self) -> str:
        """Which of t4p4s's three kinds of table can hold it."""
        kinds = [name_of(each["matchType"]) for each in self.keys]
        if set(kinds) <= {"exact"}:
            return "exact"
        width = self._key_widths()[0]
        fits = kinds == ["lpm"] and (width <= 32 or width % 8 == 0)
        return "lpm" if fits and not 0 < len(self._given_entries) <= _FEW_ENTRIES else "ternary"

    def check(self) -> None:
        if unknown := {name_of(each["matchType"]) for each in self.keys} - set(_KINDS):
            raise Unsupported(f"a key of the kind {min(unknown)}")
        if unknown := self._properties.keys() - set(_PROPERTIES):
            raise Unsupported(f"a table with {min(unknown)}")
        if self.key_bytes > _MAX_KEY_BYTES:
            raise Unsupported(f"a key of over {_MAX_KEY_BYTES} bytes")
        for action in self.actions():
            if sum((self._tree.width(each) + 7) // 8 + 3 for each in parameters(action)) > _MAX_ENTRY_BYTES:
                raise Unsupported("an action with so many parameters")

    def sent_as(self, key: Node) -> int:
        """Its place in a message from a controller of t4p4s's."""
        order = sorted(self.keys, key=lambda each: _KINDS.index(name_of(each["matchType"])))
        return next(place for place, each in enumerate(order) if each is key)

    def default_line(self) -> str:
        """For entries.c."""
        words = [self.symbol, "0", "-", symbol_of(self._action(self.default))]
        for value, parameter in zip(arguments(self.default), parameters(self._action(self.default))):  # noqa: B905
            width = self._tree.width(parameter)
            held = self._tree.constant(value) % (1 << width)
            words.append(held.to_bytes((width + 7) // 8, "little" if width <= 32 else "big").hex())
        return " ".join(words)

    def _action(self, call: Node) -> Node:
        name = name_of(call.get("method", call))
        return self._locals.get(name) or self._tree.declared[name]

    def actions(self) -> list[Node]:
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
        for index, entry in enumerate(self._given_entries):
            given = annotated(entry, "priority")
            match = list(map(self._match, self.keys, items(entry["keys"]["components"])))
            rank = int(items(given[0]["body"])[0]["text"], 0) if given else index + 1
            ranked.append((rank, index, {"match": match, **self._call(entry["action"])}))
        return [entry for *_, entry in sorted(ranked)]

    def layout(self) -> dict[str, Any]:
        size = self._properties.get("size")
        return {
            "name": control_plane_name(self.node).lstrip("."),
            "symbol": self.symbol,
            "keys": [[self._tree.width(key["expression"]), name_of(key["matchType"])] for key in self.keys],
            "lookup": self.lookup,
            "size": self._tree.constant(size["expression"]) if size else _SIZE_IF_NONE,
            "hasEntries": "entries" in self._properties,
            "entries": self._entries(),
            "actions": {
                control_plane_name(action).lstrip("."): {
                    "symbol": symbol_of(action),
                    "params": [[each["name"], self._tree.width(each)] for each in parameters(action)],
                }
                for action in self.actions()
            },
            "default": self._call(self.default),
        }
