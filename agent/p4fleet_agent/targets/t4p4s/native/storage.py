"""All that a program's code needs declared: C types for P4's, the variables of a frame, and what frames share."""

from __future__ import annotations

from typing import NamedTuple

from architectures import METADATA
from tree import Node, Tree, Unsupported, control_plane_name, kind


class HeaderShape(NamedTuple):
    """In bytes. A varbit takes its full room in the C struct, and `size` there says how much of it is used."""

    before: int  # The varbit, or all of a header without one.
    varbit: int = 0
    after: int = 0

    @property
    def fixed(self) -> int:
        return self.before + self.after


def number_type(width: int) -> str:
    return next((f"uint{size}_t" for size in (8, 16, 32, 64) if width <= size), "bits")


class Storage:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._types: dict[str, str] = {}  # The name of each struct, by its members.
        self._variables: dict[str, str] = {}
        self.arrays: dict[str, dict[str, str]] = {"registers": {}, "counters": {}, "meters": {}}
        self.symbols: dict[str, str] = {}  # Of the arrays, by their names in the P4Info.
        self.digests: dict[str, list[int]] = {}  # The widths of each one's fields.
        self.uses: set[str] = set()  # What the pipeline leaves out unless a program needs it.
        self.emitted_bytes = 0

    def variable(self, name: str, node: Node) -> str:
        if name not in self._variables:
            self._variables[name] = self._type_of(node)
        return f"f->variables.{name}"

    def array(self, group: str, declared: Node, cell: str, size: int) -> str:
        name = declared["name"]
        self.arrays[group][name] = f"{cell} {name}[{size}]"
        self.symbols[control_plane_name(declared).lstrip(".")] = name
        return f"{group}.{name}"

    def member(self, owner: Node, name: str) -> str:
        """A name of the program's could be a word of C's."""
        return name if self._tree.type_of(owner).get("name") in METADATA else f"{name}_"

    def stack_size(self, stack: Node) -> int:
        return int(self._tree.type_of(stack)["size"]["value"])

    def shape(self, header: Node) -> HeaderShape:
        widths = [0]
        for field in self._tree.fields(header):
            if self._tree.is_a(field, "Varbits"):
                widths += [self._tree.field_width(field), 0]
            elif self._tree.is_a(field, "Bits") or self._tree.is_a(field, "Boolean"):
                widths[-1] += self._tree.field_width(field)
            else:
                raise Unsupported("a struct within a header")
        if any(each % 8 for each in widths):
            raise Unsupported("a header or a varbit that is no whole number of bytes")
        return HeaderShape(*(each // 8 for each in widths))

    def _type_of(self, node: Node) -> str:
        members = self._members_of(node)
        if members is None:
            return number_type(self._tree.width(node))
        return self._types.setdefault(members, f"struct p4_type_{len(self._types)}")

    def _members_of(self, node: Node) -> str | None:
        tree, type_ = self._tree, self._tree.type_of(node)
        if kind(type_) == "Type_Header":
            bits = sum(map(tree.field_width, tree.fields(node)))
            has_varbit = any(tree.is_a(each, "Varbits") for each in tree.fields(node))
            return f"uint8_t bytes[{(bits + 7) // 8}]; bool valid;{' uint16_t size;' * has_varbit}"
        if kind(type_) in ("Type_Struct", "Type_HeaderUnion"):
            return " ".join(
                f"{self._type_of(each)} {self.member(node, each['name'])};" for each in tree.fields(node)
            )
        if kind(type_) == "Type_Stack":  # An index out of range reaches the one element more.
            element = self._type_of({"type": type_["elementType"]})
            return f"{element} at[{self.stack_size(node) + 1}]; unsigned next;"
        if kind(type_) == "Type_Varbits" or tree.is_wide(node):
            return f"uint8_t bytes[{(tree.field_width(node) + 7) // 8}]; uint16_t size;"
        return None

    def of_a_frame(self) -> str:
        types = "".join(f"{name} {{ {members} }};\n" for members, name in self._types.items())
        variables = "".join(f"{type_} {name};\n" for name, type_ in self._variables.items())
        return f"{types}struct variables {{\n{variables}}};\n"

    def shared(self) -> str:
        lines = [f"#define DIGEST_COUNT {len(self.digests)}"]
        for group, arrays in self.arrays.items():
            names = sorted(arrays)
            lines += [
                f"#define FOR_EACH_{group[:-1].upper()}(X) {' '.join(f'X({each})' for each in names)}",
                f"struct {group} {{ {''.join(f'{arrays[each]}; ' for each in names)}char end; }};",
            ]
        return "".join(f"{line}\n" for line in lines)
