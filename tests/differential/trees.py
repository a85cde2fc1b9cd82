"""Pieces of P4 text that know how to become smaller, and stay well defined as they do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple


class Type(NamedTuple):
    width: int  # 0 for a bool.
    signed: bool = False

    def __str__(self):
        return f"{'int' if self.signed else 'bit'}<{self.width}>" if self.width else "bool"

    def literal(self, value):
        if not self.width:
            return "true" if value else "false"
        if self.signed and value >> self.width - 1:
            return f"(({self}){self.width}w{value:#x})"
        return f"{self.width}{'s' if self.signed else 'w'}{value:#x}"


BOOL = Type(0)


@dataclass(frozen=True)
class Tree:
    """An expression if it has a type. A `$` in its text stands for the prefix of one case's names."""

    parts: tuple["str | Tree", ...]
    type: Type | None = None
    section: str = ""  # Its text goes there in the program, rather than where the tree stands.
    is_optional: bool = False
    is_constant: bool = False

    def text(self, section=""):
        """What it gives to that section, with what it refers to first."""
        return "".join(each._inline() for each in self._in(section)) if section else self._inline()

    def _inline(self):
        return "".join(
            each if isinstance(each, str) else "" if each.section else each._inline() for each in self.parts
        )

    def _in(self, section):
        for each in self._children():
            yield from each._in(section)
        if self.section == section:
            yield self

    def _children(self):
        return [each for each in self.parts if isinstance(each, Tree)]

    def _below(self):
        for each in self._children():
            yield each
            yield from each._below()

    def smaller(self) -> Iterator["Tree"]:
        if self.is_optional and self.parts:
            yield replace(self, parts=())
        if self.type and not self.is_constant:
            yield from (each for each in self._below() if each.type == self.type)
            if self._children():
                yield Tree((self.type.literal(1),), self.type, is_constant=True)
        for n, part in enumerate(self.parts):
            for other in part.smaller() if isinstance(part, Tree) else ():
                yield replace(self, parts=(*self.parts[:n], other, *self.parts[n + 1 :]))


def tree(pattern, *children, **fields):
    """Each % of the pattern stands for the next child."""
    pieces = pattern.split("%")
    parts = [part for pair in zip(pieces, (*children, ""), strict=True) for part in pair]
    return Tree(tuple(each for each in parts if each != ""), **fields)


def joined(children, between=""):
    return tree(between.join("%" * len(children)), *children)
