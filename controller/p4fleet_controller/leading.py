"""What every job of the leader works with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from p4fleet_api.kube.client import Api
from p4fleet_api.kube.events import Events
from p4fleet_api.rush import Rush
from p4fleet_controller.leader import Leadership
from p4fleet_controller.scheduler import Scheduler
from p4fleet_controller.settings import Settings
from p4fleet_controller.watches import Watches

TRAILING_IN_FLIGHT = 8


@dataclass(frozen=True)
class Leading:
    api: Api
    settings: Settings
    watches: Watches
    scheduler: Scheduler
    events: Events
    leadership: Leadership
    # A program's writes would queue behind those of a burst of pods, so these step back for a moment.
    programs_first: Rush = field(default_factory=lambda: Rush(patience_seconds=0.2))

    @asynccontextmanager
    async def binding(self, lane: asyncio.Semaphore, after: Rush | None = None) -> AsyncIterator[None]:
        """Around the writes of one binding. Pods and programs have a lane each."""
        with self.events.rush.urgent():
            async with lane:
                if after:
                    await after.give_way()
                self.leadership.check()
                yield

    @asynccontextmanager
    async def trailing(self, lane: asyncio.Semaphore) -> AsyncIterator[None]:
        """Around writes that can wait for the bindings."""
        async with lane:
            await self.events.rush.give_way()
            yield
