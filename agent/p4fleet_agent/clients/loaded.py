"""One switch with all that it holds: the manifest's entries, and the clients'."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from p4fleet_agent.control import stored
from p4fleet_agent.control.entities import Code, Refusal, Update
from p4fleet_agent.control.holdings import Holdings, Plan
from p4fleet_agent.control.stored import Fitter, Record, StoredKey
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.switches.channel import Channel

_MANY = 2000  # Updates, which are planned in a thread so that other programs go on.


@dataclass(eq=False)
class Loaded:
    channel: Channel
    holdings: Holdings
    cpu_port: int | None
    misfits: list[str] = field(default_factory=list)  # What is still stored, but was left out, and why.
    is_journaled: bool = False  # Whether the journal has just what it holds, by this program's names.

    def records(self) -> Iterator[Record]:
        return map(stored.record_of, list(self.holdings.written.values()))

    async def fill(self, manifest: Sequence[str], records: Mapping[StoredKey, Any]) -> None:
        """Makes the switch hold just these, in one step if it takes them all. Raises InvalidEntry for the manifest."""
        keys, updates = await asyncio.to_thread(self._fitted, records)
        plan = await self._plan(updates)
        removed, added = plan.difference()
        try:
            await self.channel.write([*(line for line in manifest if line not in removed), *added])
            self.holdings.commit(plan)
            refusals = plan.refusals
        except InvalidEntry:
            await self.channel.write(manifest)
            refusals = await self.apply(updates, [])
        self.misfits += [
            f"{stored.describe(key)}: {why}" for key, why in zip(keys, refusals, strict=True) if why
        ]

    async def apply(self, updates: Sequence[Update], done: list[Record]) -> list[Refusal | None]:
        """Adds what has changed to `done`. A switch takes all or nothing, so halving finds what it refuses."""
        plan = await self._plan(updates)
        removed, added = plan.difference()
        if (removed or added) and (why := await self.channel.change(removed, added)):
            if len(updates) == 1:
                return [Refusal(Code.RESOURCE_EXHAUSTED, f"the switch refused it: {why}")]
            half = len(updates) // 2
            return await self.apply(updates[:half], done) + await self.apply(updates[half:], done)
        self.holdings.commit(plan)
        for key, entity in plan.changes.items():
            if entity:
                done.append(stored.record_of(entity))
            elif key in plan.replaced:
                done.append((stored.record_of(plan.replaced[key])[0], None))
        return plan.refusals

    async def _plan(self, updates: Sequence[Update]) -> Plan:
        if len(updates) > _MANY:
            return await asyncio.to_thread(self.holdings.plan, updates)
        return self.holdings.plan(updates)

    def _fitted(self, records: Mapping[StoredKey, Any]) -> tuple[list[StoredKey], list[Update]]:
        fitter, keys, updates = Fitter(self.holdings.encoder.info), [], []
        for key, value in records.items():
            try:
                updates.append(fitter.update((key, value)))
                keys.append(key)
            except ValueError as error:
                self.misfits.append(f"{stored.describe(key)}: {error}")
        return keys, updates
