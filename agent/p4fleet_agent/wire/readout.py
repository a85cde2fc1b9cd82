"""What a switch holds, as `p4fleet read -o json` prints it."""

from typing import Any, Self

from p4fleet_api.model import Model


class HeldAction(Model):
    action: str
    params: dict[str, int | str]
    weight: int


class HeldEntry(Model):
    """In the terms of a P4Program's tableEntries, with the counts of a direct counter."""

    default: bool | None = None
    match: dict[str, int | str] | None = None
    priority: int | None = None
    action: str | None = None
    params: dict[str, int | str] | None = None
    actions: list[HeldAction] | None = None  # In the place of those two, for a selector to pick from.
    packets: int | None = None
    bytes: int | None = None


class HeldCell(Model):
    index: int
    packets: int | None = None
    bytes: int | None = None
    value: int | str | None = None


class Held(Model):
    """A table with its entries, or a counter or a register with those of its cells that are not 0."""

    name: str
    size: int
    entries: list[HeldEntry] | None = None
    cells: list[HeldCell] | None = None
    unreadable: str | None = None  # Why.


class Readout(Model):
    """On the stream each line is one of these, with a part of the whole."""

    tables: list[Held] = []
    counters: list[Held] = []
    registers: list[Held] = []
    error: str | None = None
    more: bool | None = None  # Another line follows.

    def extend(self, part: Self) -> None:
        for ours, theirs in (
            (self.tables, part.tables),
            (self.counters, part.counters),
            (self.registers, part.registers),
        ):
            for held in theirs:
                if ours and ours[-1].name == held.name:
                    rows: Any = ours[-1].cells if held.entries is None else ours[-1].entries
                    rows.extend(held.entries or held.cells or [])
                else:
                    ours.append(held)
