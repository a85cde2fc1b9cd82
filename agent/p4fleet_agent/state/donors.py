"""Where a new switch gets its registers and counters from: the switch before it, or what that left in a file.

program/arrival.py has the third, which is a switch on another node.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.p4info import Array, P4Info
from p4fleet_agent.state.cells import CELLS_PER_REQUEST, initial_values, read_array
from p4fleet_agent.switches.channel import Channel, NoAnswer
from p4fleet_api.model import Model

_NOTHING = "0 0"


class Unreadable(Exception):
    """The cells cannot be had, which is no fault of the new switch's."""


class Shape(Model):
    """An array is carried if all of this but its initial values is the same."""

    kind: Literal["register", "counter", "direct counter"]
    name: str  # A direct counter goes by its table's.
    size: int
    width: str
    unreadable: str | None = None
    initial: dict[int, str] = {}  # What the manifest gives a register's cells, in hex.

    def __str__(self) -> str:
        return f"{self.kind} {'of ' * (self.kind == 'direct counter')}{self.name.removeprefix('*.')}"


class Counts(Model):
    """Only those that are not 0, each as "PACKETS BYTES"."""

    cells: dict[str, dict[int, str]] = {}  # By counter and index.
    hits: dict[str, dict[str, str]] = {}  # By table, and the key of the entry's record.


class Donor(Protocol):
    @property
    def shapes(self) -> Sequence[Shape]: ...

    async def registers(self, names: Sequence[str], afresh: bool) -> list[str]:
        """As the channel's `dump` or `changes`, with the position among these names."""

    async def counts(self) -> Counts:
        """Once it gets no more frames."""


def shapes_of(info: P4Info) -> list[Shape]:
    def shape(kind: Literal["register", "counter", "direct counter"], name: str, array: Array) -> Shape:
        width = (
            f"{array.bits} bits" if kind == "register" else array.unit.replace("both", "packets and bytes")
        )
        return Shape(kind=kind, name=name, size=array.size, width=width, unreadable=array.unsupported)

    return [
        *(shape("register", each.name, each) for each in info.registers if not each.is_unused),
        *(shape("counter", each.name, each) for each in info.counters if not each.is_unused),
        *(shape("direct counter", each.name, each.counter) for each in info.tables if each.counter),
    ]


@contextmanager
def _or_unreadable() -> Iterator[None]:
    try:
        yield
    except NoAnswer:
        raise Unreadable("the old switch did not answer") from None
    except Refusal as refusal:
        raise Unreadable(f"the old switch cannot tell them: {refusal}") from None


@dataclass(frozen=True)
class Running:
    """A switch on this machine. It may also be the heir."""

    channel: Channel
    holdings: Holdings

    @property
    def shapes(self) -> list[Shape]:
        initial = defaultdict[tuple[str, str], dict[int, str]](dict)
        for (name, index), cell in initial_values(self.holdings).items():
            initial["register", name][index] = f"{cell.value:x}"
        return [
            each.but(initial=initial[each.kind, each.name]) for each in shapes_of(self.holdings.encoder.info)
        ]

    async def registers(self, names: Sequence[str], afresh: bool) -> list[str]:
        own = {each.name: (each.symbol, each.size) for each in self.holdings.encoder.info.registers}
        with _or_unreadable():
            return await self.channel.register_changes([own[name] for name in names], afresh)

    async def counts(self) -> Counts:
        info, cells, hits = self.holdings.encoder.info, {}, {}
        with _or_unreadable():
            for counter in (each for each in info.counters if not each.unsupported):
                said = await read_array(self.channel, "counter", counter, None)
                cells[counter.name] = {index: each for index, each in said if each != _NOTHING}
            for table in (each for each in info.tables if each.counter and not each.counter.unsupported):
                hits[table.name] = await self._hits(self.holdings.line_by_key(table))
        return Counts(cells=cells, hits=hits)

    async def _hits(self, line_by_key: dict[str, str]) -> dict[str, str]:
        requests, said = [f"hits {line}" for line in line_by_key.values()], []
        for first in range(0, len(requests), CELLS_PER_REQUEST):
            said += await self.channel.get(requests[first : first + CELLS_PER_REQUEST])
        return {key: each for key, each in zip(line_by_key, said, strict=True) if each != _NOTHING}


class SavedDonor(Model):
    """What a switch held when it was stopped before the next could start."""

    version: Literal[1] = 1
    release: str = ""  # The id of that switch's. Once another has forwarded, this is out of date.
    shapes: list[Shape]
    cells: dict[str, list[str]]  # By register, each as "INDEX VALUE".
    counted: Counts

    @classmethod
    async def of(cls, donor: Donor) -> "SavedDonor":
        shapes, cells = list(donor.shapes), {}
        for n, shape in enumerate(shapes):
            try:
                if shape.kind == "register" and not shape.unreadable:
                    cells[shape.name] = [
                        each[2:] for each in await donor.registers([shape.name], afresh=True)
                    ]
            except Unreadable as why:
                shapes[n] = shape.but(unreadable=str(why))
        return cls(shapes=shapes, cells=cells, counted=await donor.counts())

    async def registers(self, names: Sequence[str], afresh: bool) -> list[str]:
        return [f"{n} {each}" for n, name in enumerate(names) if afresh for each in self.cells[name]]

    async def counts(self) -> Counts:
        return self.counted
