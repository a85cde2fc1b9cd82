"""Fetches packet-ins, digests and idle timeouts from the switch that forwards, for as long as anyone subscribes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress

from p4fleet_agent.errors import DeployError, only_deploy_errors
from p4fleet_agent.p4 import packets
from p4fleet_agent.p4.digests import DigestLists
from p4fleet_agent.p4.entities import CpuPort, DigestConfig, IdleEntries, Notification, Refusal
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.p4info import Digest
from p4fleet_agent.state.program_state import ProgramState

_BACKLOG = 2048  # For each subscriber.
_PAUSE_SECONDS = 0.1


class Listener:
    def __init__(self, state: ProgramState) -> None:
        self._digests: defaultdict[str, DigestLists] = defaultdict(DigestLists)  # By name.
        self._state = state
        self._queues: list[asyncio.Queue[Notification]] = []
        self._task: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def subscribe(self) -> AsyncIterator[AsyncIterator[Notification]]:
        queue = asyncio.Queue[Notification](_BACKLOG)

        async def notifications() -> AsyncIterator[Notification]:
            while True:
                yield await queue.get()

        self._queues.append(queue)
        self._task = self._task or asyncio.create_task(self._run())
        try:
            yield notifications()
        finally:
            self._queues.remove(queue)
            if not self._queues and self._task:
                self._task.cancel()
                self._task = None
                self._digests.clear()

    def acknowledge(self, digest: Digest, list_id: int) -> None:
        """From now on, the samples of that list are reported again."""
        self._digests[digest.name].acknowledge(list_id)

    async def _run(self) -> None:
        while True:
            with suppress(Refusal, DeployError), only_deploy_errors(Refusal):
                filled = await self._state.current()
                holdings, info = filled.holdings, filled.holdings.encoder.info
                if (
                    holdings.count(CpuPort)
                    or info.digests
                    or any(each.has_idle_timeout for each in info.tables)
                ):
                    self._publish(list(self._notifications(holdings, await filled.channel.listen())))
                    continue
            await asyncio.sleep(_PAUSE_SECONDS)

    def _publish(self, notifications: Sequence[Notification]) -> None:
        for queue in self._queues:
            for each in notifications[: _BACKLOG - queue.qsize()]:
                queue.put_nowait(each)

    def _notifications(self, holdings: Holdings, lines: Sequence[str]) -> Iterator[Notification]:
        info, samples, idle = holdings.encoder.info, defaultdict[str, list[bytes]](list), set()
        for line in lines:
            match line.partition(" "):
                case "frame", _, frame:
                    yield packets.packet_of(bytes.fromhex(frame), info.packet_in)
                case "digest", _, rest:
                    symbol, _, sample = rest.partition(" ")
                    samples[symbol].append(bytes.fromhex(sample))
                case "idle", _, held:
                    idle.add(held)
        for digest in info.digests:
            sent = [each for symbol in digest.symbol.split() for each in samples[symbol]]
            if sent and (config := holdings.find(DigestConfig(digest))):
                values = (packets.sample_of(each, digest.fields) for each in sent)
                yield from self._digests[digest.name].lists(config, values, time.monotonic())
        if idle and (entries := tuple(holdings.entries_with(idle))):
            yield IdleEntries(entries)
