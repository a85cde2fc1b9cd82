"""A machine's spares: one for the shape of each of its last few launches."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.logs import Logs
from p4fleet_agent.hosts.processes import Process, Record
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches.spare import Shape, Spare
from p4fleet_agent.targets import native
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within, uninterrupted

log = logging.getLogger(__name__)
_CALM_SECONDS = 0.5  # After a launch, so that the next spare takes no CPU from it, or from those beside it.
_VISIT_SECONDS = 20  # A spare ends by itself after 90 s without a visit.
_FAREWELL_SECONDS = 3


class Spares:
    def __init__(
        self,
        spawn: Callable[[Shape], Awaitable[Spare]],
        panel: Panel,
        settings: Settings,
        launches: Precedence,
    ) -> None:
        self._spawn = spawn
        self._panel = panel
        self._settings = settings
        self._launches = launches
        self._wanted: deque[Shape] = deque(maxlen=settings.spares)
        self._waiting: list[Spare] = []
        self._unwanted: list[Spare] = []  # To be stopped, as soon as the host can be reached.
        self._calm_at = 0.0
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def missing(self) -> list[Shape]:
        missing = list(self._wanted)
        for spare in self._waiting:
            with suppress(ValueError):
                missing.remove(spare.shape)
        return missing

    async def launch(
        self, shape: Shape, artifact: Artifact, command: Sandboxed, record: Record, logs: Logs
    ) -> Process | None:
        """None if no spare can become that switch. Either way, one of its shape is kept from now on."""
        self._wanted.append(shape)
        self._calm_at = time.monotonic() + _CALM_SECONDS
        self._changed.set()
        spare = next((each for each in self._waiting if each.shape == shape), None)
        # An artifact of another release of p4fleet may expect something else of a spare.
        if spare is None or artifact.manifest.native != native.version():
            return None
        self._waiting.remove(spare)
        process = None
        try:
            if await spare.is_current():
                process = await spare.load(artifact, command, record, logs.of(spare.id))
        finally:
            if process is None:
                self._discard(spare)
        return process

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                await self._until_calm()
                with suppress(HostError):
                    await self._visit()
                    await self._stop_unwanted()
                    for shape in self.missing:
                        await self._until_calm()
                        await self._start(shape)
                await ends_within(_VISIT_SECONDS, self._changed.wait())
        finally:
            self._unwanted += self._waiting
            self._waiting = []
            with suppress(HostError):
                await uninterrupted(ends_within(_FAREWELL_SECONDS, self._stop_unwanted()))

    async def _until_calm(self) -> None:
        while (rest := self._calm_at - time.monotonic()) > 0:
            await asyncio.sleep(rest)
        await self._launches.give_way()

    async def _visit(self) -> None:
        for spare in list(self._waiting):
            is_sound = await spare.is_current() and await spare.answers()
            is_surplus = sum(each.shape == spare.shape for each in self._waiting) > self._wanted.count(
                spare.shape
            )
            if spare in self._waiting and (
                is_surplus or not is_sound
            ):  # A launch may have taken it meanwhile.
                self._waiting.remove(spare)
                self._unwanted.append(spare)

    async def _start(self, shape: Shape) -> None:
        spare = None
        try:
            spare = await self._spawn(shape)
            await spare.prepare(self._panel, self._settings.start_seconds)
            self._waiting.append(spare)
        except HostError as error:  # The next launch of that shape has it tried again.
            log.warning("a spare did not start, so the next launch is slower: %s", error)
            self._wanted = deque((each for each in self._wanted if each != shape), self._wanted.maxlen)
        finally:
            if spare and spare not in self._waiting:
                self._discard(spare)

    def _discard(self, spare: Spare) -> None:
        self._unwanted.append(spare)
        self._changed.set()

    async def _stop_unwanted(self) -> None:
        while self._unwanted:
            await self._unwanted[0].stop()
            del self._unwanted[0]
