"""What a switch holds, as `p4fleet read -o json` prints it."""

from collections.abc import Mapping
from typing import Any, Self

from p4fleet_api.model import Model


def pairs(values: Mapping[str, object], between: str = " ") -> str:
    return between.join(f"{name}={value}" for name, value in values.items() if value is not None)


class HeldRates(Model):
    """A meter's, in its unit. The rates are those of a second."""

    committed_rate: int | float
    committed_burst: int
    peak_rate: int | float
    peak_burst: int

    def __str__(self) -> str:
        return (
            f"committed={self.committed_rate}/s burst={self.committed_burst}, "
            f"peak={self.peak_rate}/s burst={self.peak_burst}"
        )


class HeldAction(Model):
    action: str
    params: dict[str, int | str]
    weight: int


class HeldEntry(Model):
    """In the terms of a P4Program's tableEntries, with the counts of a direct counter and the rates of a direct meter."""

    default: bool | None = None
    match: dict[str, int | str] | None = None
    priority: int | None = None
    action: str | None = None
    params: dict[str, int | str] | None = None
    actions: list[HeldAction] | None = None  # In the place of those two, for a selector to pick from.
    packets: int | None = None
    bytes: int | None = None
    rates: HeldRates | None = None

    def row(self) -> tuple[str, ...]:
        weighted = (
            f"{each.weight} x {each.action}({pairs(each.params, ', ')})" for each in self.actions or ()
        )
        return (
            "default" if self.default else pairs(self.match or {}) or "anything",
            pairs({"priority": self.priority}),
            f"{self.action}({pairs(self.params or {}, ', ')})"
            if self.action
            else " | ".join(weighted) or "nothing",
            pairs({"packets": self.packets, "bytes": self.bytes}),
            str(self.rates or ""),
        )


class HeldCell(Model):
    index: int
    packets: int | None = None
    bytes: int | None = None
    value: int | str | None = None
    rates: HeldRates | None = None


class Held(Model):
    """A table with its entries, or a counter, a register or a meter with those of its cells that are not 0 or unset."""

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
    meters: list[Held] = []
    error: str | None = None
    more: bool | None = None  # Another line follows.

    def extend(self, part: Self) -> None:
        for ours, theirs in (
            (self.tables, part.tables),
            (self.counters, part.counters),
            (self.registers, part.registers),
            (self.meters, part.meters),
        ):
            for held in theirs:
                if ours and ours[-1].name == held.name:
                    rows: Any = ours[-1].cells if held.entries is None else ours[-1].entries
                    rows.extend(held.entries or held.cells or [])
                else:
                    ours.append(held)
