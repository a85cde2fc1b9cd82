"""What every job of the leader works with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from p4fleet_api import names
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.events import Events
from p4fleet_api.server.precedence import Precedence
from p4fleet_controller.election import Leadership
from p4fleet_controller.scheduler import Scheduler
from p4fleet_controller.settings import Settings
from p4fleet_controller.watches import Watches

_LAUNCH_SECONDS = (
    0.1  # Where the API server shares a machine with the agent, our writes would slow the launch.
)


class Context:
    """Programs' bindings go first, then those of pods, then all that can trail, such as events."""

    def __init__(self, api: Api, settings: Settings, watches: Watches) -> None:
        self.api = api
        self.settings = settings
        self.watches = watches
        self.scheduler = Scheduler(watches.ledger)
        self.leadership = Leadership(
            api, settings.namespace, settings.identity, settings.leader_lease_seconds
        )
        self._programs_first, self.bindings_first = (
            Precedence(patience_seconds=0.2),
            Precedence(patience_seconds=2),
        )
        self._program_lane = asyncio.Semaphore(settings.binds_in_flight)
        self._pod_lane = asyncio.Semaphore(settings.binds_in_flight)
        self.events = Events(api, names.SCHEDULER, settings.identity, after=self.bindings_first)

    @asynccontextmanager
    async def binding_program(self) -> AsyncIterator[None]:
        with self._programs_first.urgent(), self.bindings_first.urgent(and_for_seconds=_LAUNCH_SECONDS):
            async with self._program_lane:
                self.leadership.check()
                yield

    @asynccontextmanager
    async def binding_pod(self) -> AsyncIterator[None]:
        with self.bindings_first.urgent():
            async with self._pod_lane:
                await self._programs_first.give_way()
                self.leadership.check()
                yield
