"""`bench deploy --mode swap`: what the traffic suffers while one switch takes the place of another."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.resources.program import P4Program
from p4fleet_cli.bench.peers import Peers, Place
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.results import Row
from p4fleet_cli.bench.variants import Mode, Subject

# Waits until the program's newest state passes the check.
Until = Callable[[Callable[[P4Program], bool]], Awaitable[P4Program]]


class Swaps:
    def __init__(self, subject: Subject, api: Api, probe: Probe, rate: int) -> None:
        self._subject = subject
        self._api = api
        self._probe = probe
        self._rate = rate

    async def edit(self, program: P4Program, files: dict[str, str], until: Until) -> Row:
        """Gives a program that forwards these files. Frames flow through its compile too."""
        name, namespace, old = program.metadata.name, program.metadata.namespace, program.status
        *holders, body = self._subject.objects(name, files, None, {})
        kind, change = (
            (kinds.CONFIG_MAP, {"data": files})
            if holders
            else (kinds.PROGRAM, {"spec": {"source": body["spec"]["source"]}})
        )
        async with self._probe.stream(str(old.node), old.ports or (), self._rate) as stream:
            started = time.monotonic()
            await self._api.patch(kind, namespace, name, change)
            new = await until(lambda each: each.status.source_hash != old.source_hash)
            row: Row = {"ready_ms": round((time.monotonic() - started) * 1000, 1), "node": old.node}
            return row | (await stream.tally())._asdict() | {"stopped_first": new.status.stopped_first}

    @asynccontextmanager
    async def stop_and_start(self, peers: Peers, system: str, place: Place) -> AsyncIterator[Row]:
        """The source stays the same, so that no compile of an edit counts against the peer."""
        files = self._subject.files
        async with AsyncExitStack() as switch:
            await switch.enter_async_context(peers.run(system, Mode.CACHED, files, 0, place))
            async with self._probe.stream(place.node, place.ports, self._rate) as stream:
                await switch.aclose()
                await switch.enter_async_context(peers.run(system, Mode.CACHED, files, 0, place))
                tally = await stream.tally()
            yield {"node": place.node, **tally._asdict()}
