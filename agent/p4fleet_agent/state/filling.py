"""One switch with what it holds, and how that is changed."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import records
from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.p4.holdings import Edit, Holdings
from p4fleet_agent.p4.records import Record
from p4fleet_agent.state import cells
from p4fleet_agent.switches.channel import Channel

T = TypeVar("T")
_AT_A_TIME = 100  # Then the agent's other work gets its turn.


@dataclass(eq=False)
class Filled:
    channel: Channel
    holdings: Holdings
    made_for: tuple[str, str]  # The name of the manifest's records, and the artifact.
    # These three are for the time until it takes over. The keys are the journal's.
    backlog: list[Record] = field(default_factory=list)  # What clients have written meanwhile.
    misfits: dict[str, str] = field(default_factory=dict)  # What was left out, and why.
    renamed: dict[str, str] = field(default_factory=dict)  # What has another key in this program.
    in_doubt: bool = False  # Whether the switch may hold other lines, as a request got no answer.

    async def write_all(self) -> None:
        """Raises InvalidEntry if the switch refuses, which then holds what it did."""
        await self.channel.write(self.holdings.lines())
        self.in_doubt = False

    async def write_first(self, manifest: Holdings) -> None:
        """If the switch refuses, it gets the manifest's alone, and then as much of the rest as it takes."""
        try:
            await self.write_all()
        except InvalidEntry:
            if not self.holdings.clients:
                raise
            first = {own: key for key, own in self.renamed.items()}
            self.backlog[:0] = [
                (first.get(key, key), value) for key, value in records.referred_first(self.holdings.clients)
            ]
            self.holdings = manifest.copy()
            await self.write_all()
            await self.catch_up()

    async def initialise(self, before: Holdings | None, is_in_use: bool) -> None:
        try:
            await cells.initialise(self.channel, self.holdings, before, is_in_use)
        except Refusal as refusal:
            raise InvalidEntry(f"the switch refused a register's value: {refusal}") from None

    async def fit(self, stored: Iterable[Record], beside: "Filled | None" = None) -> None:
        """Into the holdings alone."""
        self.holdings.twin = beside.holdings if beside else None
        for count, record in enumerate(stored, 1):
            self._restore(record, None)
            if count % _AT_A_TIME == 0:
                await asyncio.sleep(0)
        self.holdings.twin = None

    async def catch_up(self) -> None:
        """Gives the switch its backlog."""
        stored, self.backlog = self.backlog, []
        for record, refusal in zip(stored, await self.apply(stored, self._restore, []), strict=True):
            if refusal:
                self.misfits[record[0]] = str(refusal)

    async def apply(
        self, changes: Sequence[T], make: Callable[[T, Edit], None], done: list[Edit]
    ) -> list[Refusal | None]:
        """Adds what the switch has taken to `done`. It takes all or nothing, so halving finds what it refuses."""
        edit, refusals = Edit(), list[Refusal | None]()
        try:
            for each in changes:
                try:
                    make(each, edit)
                    refusals.append(None)
                except Refusal as refusal:
                    refusals.append(refusal.with_traceback(None))
                if len(refusals) % (10 * _AT_A_TIME) == 0:
                    await asyncio.sleep(0)
            why = await self.channel.change(edit.removed, edit.added) if edit.removed or edit.added else None
        except BaseException:
            self.holdings.undo(edit)
            self.in_doubt = True
            raise
        if why is None:
            done.append(edit)
            return refusals
        self.holdings.undo(edit)
        if (half := len(changes) // 2) == 0:
            return [why]
        return await self.apply(changes[:half], make, done) + await self.apply(changes[half:], make, done)

    def _restore(self, record: Record, edit: Edit | None) -> None:
        key, value = record
        self.misfits.pop(key, None)
        try:
            if value:
                if (own_key := self.holdings.restore(key, value, edit)) != key:
                    self.renamed[key] = own_key
                return
        except (Refusal, ValueError) as error:
            self.misfits[key] = str(error)
        self.holdings.forget(self.renamed.get(key, key), edit)

    def describe_misfits(self, most: int) -> str:
        named = [f"{records.describe(key)}: {self.misfits[key]}" for key in list(self.misfits)[:most]]
        more = [f"and {len(self.misfits) - most} more"] if len(self.misfits) > most else []
        return "; ".join([*named, *more])
