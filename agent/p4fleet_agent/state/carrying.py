"""Carries registers and counters from a donor into a new switch.

Registers are copied while the donor forwards, again and again until little changes between two copies. Only the last
copy needs the frames to wait. Counters decide nothing, so they are added afterwards to what the new switch has counted.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress

from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.p4.p4info import Array
from p4fleet_agent.state.cells import CELLS_PER_REQUEST, initial_setting, initial_values
from p4fleet_agent.state.donors import Counts, Donor, Running, Shape, Unreadable, shapes_of
from p4fleet_agent.switches.channel import Hold, NoAnswer

_FEW_CELLS = 100
_MOST_COPIES = 8
_HOLD_SECONDS = 3  # And more for large registers. After that the switch goes by itself.


class Carry:
    def __init__(self, donor: Donor, heir: Running) -> None:
        self.losses: list[str] = []  # What is not carried, and why.
        self._changed_counters = 0
        self._donor = donor
        self._heir = heir
        self._info = info = heir.holdings.encoder.info
        self._carried = {(each.kind, each.name) for each in shapes_of(info) if self._fits(each)}
        self._registers: list[Array] = [
            each for each in info.registers if ("register", each.name) in self._carried
        ]
        had = {each.name: each.initial for each in donor.shapes if each.kind == "register"}
        self._edited = [  # The manifest has new values for these cells, which win over the donor's.
            initial_setting(cell)
            for (name, index), cell in initial_values(heir.holdings).items()
            if had.get(name, {}).get(index) != f"{cell.value:x}"
        ]
        self._copy_seconds = 0.0
        self._has_dumped = False

    def _fits(self, new: Shape) -> bool:
        old = next(
            (each for each in self._donor.shapes if (each.kind, each.name) == (new.kind, new.name)), None
        )
        if old and (why := old.unreadable or new.unreadable):
            self.losses.append(f"{new} starts empty, as {why}")
        elif old and old.size != new.size:
            self.losses.append(f"{new} starts empty, as its size has changed from {old.size} to {new.size}")
        elif old and old.width != new.width:
            self.losses.append(f"{new} starts empty, as it has changed from {old.width} to {new.width}")
        else:
            return old is not None
        self._changed_counters += new.kind != "register"
        return False

    @property
    def concerns_clients(self) -> bool:
        """A counter that an edit has changed leaves a controller nothing to put right."""
        return len(self.losses) > self._changed_counters

    async def prepare(self) -> None:
        """While the donor forwards, and the heir does not."""
        before = None
        for _ in range(_MOST_COPIES):
            started, copied = time.monotonic(), await self._copy()
            self._copy_seconds = time.monotonic() - started
            if copied <= _FEW_CELLS or (before and copied > 0.9 * before):
                return
            before = copied

    @asynccontextmanager
    async def holding(self) -> AsyncIterator[None]:
        """Meanwhile frames wait for the heir. The donor must be at rest by the end."""
        channel = self._heir.channel
        if not (self._registers and await self._trying("the registers", self._hold)):
            yield
            return
        yield
        await self._copy()
        if await channel.go() != Hold.HELD:
            self.lose_last_changes()
        with suppress(NoAnswer):  # It has had frames by now, so its end is that of a switch that forwards.
            if lost := (await channel.counters()).drops["ringFull"]:
                self.losses.append(
                    f"{lost} frames found no room while the last cells were copied; raise the ports' framecnt"
                )

    async def _hold(self) -> None:
        await self._heir.channel.hold(_HOLD_SECONDS + 3 * self._copy_seconds)

    async def resume(self) -> None:
        """In place of `prepare`, for an heir whose ports an earlier agent has opened."""
        try:
            hold = await self._heir.channel.hold(None)
        except Refusal:
            hold = Hold.FREE
        if hold == Hold.HELD:
            await self._hold()
            return await self.prepare()
        if hold == Hold.EXPIRED:
            await self._heir.channel.go()
            self.lose_last_changes()
        self._registers = []

    def lose_last_changes(self) -> None:
        self.losses.append("the new switch had to go on before it had the last changes of the registers")

    async def _copy(self) -> int:
        """Returns how many cells."""
        lines: list[str] = []

        async def copy() -> None:
            names, afresh = [each.name for each in self._registers], not self._has_dumped
            lines.extend(f"register {each.symbol} 0 {each.size} 0" for each in self._registers if afresh)
            lines.extend(map(self._setting, await self._donor.registers(names, afresh)))
            settings = [*lines, *self._edited]
            for first in range(0, len(settings), CELLS_PER_REQUEST):
                await self._heir.channel.set(settings[first : first + CELLS_PER_REQUEST])

        if self._registers and not await self._trying("the registers", copy):
            self._registers = []
        self._has_dumped = True
        return len(lines)

    def _setting(self, change: str) -> str:
        position, index, value = change.split()
        register = self._registers[int(position)]
        return f"register {register.symbol} {int(index)} 1 {int(value, 16) & (1 << register.bits) - 1:x}"

    async def read_counts(self) -> Counts:
        """Once the donor is at rest."""
        counts = [Counts()]

        async def read() -> None:
            counts[0] = await self._donor.counts()

        if any(kind != "register" for kind, _ in self._carried):
            await self._trying("the counters", read)
        return counts[0]

    async def add(self, counts: Counts, but_for: Collection[str]) -> None:
        """`but_for` are the keys of entries that have been deleted since."""
        lines = [
            f"counter {counter.symbol} {index} 1 {_numbers(each)}"
            for counter in self._info.counters
            if ("counter", counter.name) in self._carried
            for index, each in counts.cells.get(counter.name, {}).items()
        ]
        for table in self._info.tables:
            if ("direct counter", table.name) in self._carried and (hits := counts.hits.get(table.name)):
                held = self._heir.holdings.line_by_key(table)
                kept = (hits.keys() & held.keys()).difference(but_for)
                lines += (f"hits {_numbers(hits[key])} {held[key]}" for key in kept)
        if lines:
            await self._trying("the counters", lambda: self._heir.channel.inherit(lines))

    async def _trying(self, what: str, job: Callable[[], Awaitable[None]]) -> bool:
        try:
            await job()
        except (Unreadable, Refusal) as why:
            self.losses.append(f"{what} are lost, as {why}")
            return False
        return True


def _numbers(counts: str) -> str:
    """They may come from another node, and go into a line."""
    return " ".join(str(int(each)) for each in counts.split())
