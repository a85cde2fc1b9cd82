"""Notices the first frame that a switch on a local node forwards, and how fast it forwards."""

import asyncio
import socket
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

from p4fleet_api.server.tasks import ends_within
from p4fleet_cli.bench.numbered import Stream
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Network
from p4fleet_cli.terminal import Failure

_RESEND_SECONDS = 0.002
_STOPPED_SECONDS = 5
_CIRCLING = 256  # Frames: enough to fill every burst, and too few to overflow a ring.


class Probe:
    """Its sockets are opened once, as opening and closing one takes the kernel tens of milliseconds."""

    def __init__(self, nodes: dict[str, Network], frame: bytes) -> None:
        self._nodes = nodes
        self._frame = frame
        self._cables = {
            (node, f"p{n}"): network.open_cable(wiring, f"h{n}")
            for node, wiring in nodes.items()
            for n in range(wiring.count)
        }
        for cable in self._cables.values():
            cable.setblocking(False)

    def close(self) -> None:
        for cable in self._cables.values():
            cable.close()

    async def first_frame(self, node: str, ports: Sequence[str]) -> float:
        """Sends into the first port until the frame comes out of any. Returns when, on the monotonic clock."""
        loop, tail = asyncio.get_running_loop(), uuid.uuid4().bytes
        cables, seen = [self._cables[node, port] for port in ports], loop.create_future()

        def look(cable: socket.socket) -> None:
            with suppress(BlockingIOError):
                while not seen.done():
                    frame, address = cable.recvfrom(10_000)
                    if tail in frame and address[2] != socket.PACKET_OUTGOING:
                        seen.set_result(time.monotonic())

        for cable in cables:
            loop.add_reader(cable, look, cable)
        try:
            while not seen.done():
                cables[0].send(self._frame + tail)
                await asyncio.wait([seen], timeout=_RESEND_SECONDS)
            return float(seen.result())
        finally:
            for cable in cables:
                loop.remove_reader(cable)

    @asynccontextmanager
    async def stream(self, node: str, ports: Sequence[str], rate: int) -> AsyncIterator[Stream]:
        """Yields once numbered probes come through. They have sockets of their own, which nobody else reads."""
        with ExitStack() as stack:
            cables = [
                stack.enter_context(network.open_cable(self._nodes[node], network.cable_of(p))) for p in ports
            ]
            stream = Stream(cables, self._frame, rate)
            async with stream.flowing():
                yield stream

    async def frames_per_second(self, node: str, ports: Sequence[str], seconds: float) -> int:
        """What comes out is fed back in by the kernel, so no sender sets the pace."""
        wiring, cables = self._nodes[node], [network.cable_of(port) for port in ports[:2]]

        def count() -> int:
            return sum(map(network.frames_out(wiring).__getitem__, cables))

        async def until_more_than(frames: int) -> None:
            while count() <= frames:
                await asyncio.sleep(_RESEND_SECONDS)

        with network.joined(wiring, *cables):
            for _ in range(_CIRCLING):
                self._cables[node, ports[0]].send(self._frame)
            before, started = count(), time.monotonic()
            await asyncio.sleep(seconds)
            after, ended = count(), time.monotonic()
            if not await ends_within(_STOPPED_SECONDS, until_more_than(after)):
                raise Failure(
                    "the frames stopped going round; --load-seconds needs a program that drops none"
                )
            return round((after - before) / (ended - started))
