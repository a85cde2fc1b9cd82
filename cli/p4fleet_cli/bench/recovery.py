"""`bench write --recover`: what a crash and a swap cost a program whose clients have written many entries."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil

from p4fleet_agent.hosts.hardware import bytes_in
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.switches.channel import Channel
from p4fleet_api.kube import kinds
from p4fleet_api.model import MIB, Json
from p4fleet_api.resources.program import P4Program
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.bench.writers import P4RuntimeWriter
from p4fleet_cli.cluster import Cluster, once_deployed
from p4fleet_cli.local.state import Daemon

_SETTLING_SECONDS = 2  # For the next spare, as a crash seldom comes right after a launch.


@dataclass(frozen=True)
class Recovery:
    cluster: Cluster
    agent: Daemon
    name: str

    async def _channel(self, name: str) -> Channel:
        async with aiohttp.ClientSession() as session, session.get(f"{self.agent.url}/programs") as answer:
            return Channel(
                LocalHost(""), next(each["pid"] for each in await answer.json() if each["name"] == name)
            )

    async def bare_fill_ms(self, empty: str) -> float:
        """The time that the switch of an equal program, which is empty, takes for the lines that this one holds."""
        lines, channel = await (await self._channel(self.name)).read(), await self._channel(empty)
        started = time.monotonic()
        await channel.write(lines)
        return round((time.monotonic() - started) * 1000)

    async def restart_ms(self, first_frame: Callable[[], Awaitable[float]]) -> float:
        """From killing the switch to a frame that needs the last entry."""
        switch = psutil.Process((await self._channel(self.name)).pid)
        await asyncio.sleep(_SETTLING_SECONDS)
        started = time.monotonic()
        switch.kill()
        ended = await first_frame()
        await self._follow(
            await self.cluster.api.get(kinds.PROGRAM, self.cluster.namespace, self.name), restarts=1
        )
        return round((ended - started) * 1000)

    async def writes_held_ms(self, writer: P4RuntimeWriter, source: str) -> float:
        """The longest that one of a client's Writes takes, one after another, through an edit of the source."""
        cluster, times = self.cluster, list[float]()

        async def keep_writing() -> None:
            while True:
                times.append(await writer.rewrite_one())

        async def swap() -> None:
            patch = {"spec": {"source": {"inline": f"{source}\n// Edited.\n"}}}
            await self._follow(
                await cluster.api.patch(kinds.PROGRAM, cluster.namespace, self.name, patch), restarts=1
            )
            await asyncio.sleep(_SETTLING_SECONDS)

        await until_first_ends(keep_writing(), swap())
        return round(max(times) * 1000)

    async def _follow(self, program: Json, restarts: int) -> None:
        def once_back(raw: Json) -> P4Program | None:
            now = P4Program.model_validate(raw)
            return once_deployed(raw) if now.status.restart_count == restarts and now.status.cpus else None

        await self.cluster.follow(kinds.PROGRAM, program, once_back)

    def reset_peak(self) -> None:
        Path(f"/proc/{self.agent.pid}/clear_refs").write_text("5")

    def peak_mib(self) -> int:
        return bytes_in(Path(f"/proc/{self.agent.pid}/status").read_bytes(), "VmHWM:") // MIB
