"""Sends a test's frames into a switch, one at a time, and collects all that comes out for each."""

import asyncio
import errno
import socket
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress

from p4fleet_api.resources.request import Traffic
from p4fleet_cli import frames
from p4fleet_cli.stf.compare import Seen
from p4fleet_cli.stf.script import CannotRun, Packet

_PATIENCE_SECONDS, _POLL_SECONDS = 10, 0.005


class Unsettled(Exception):
    """The switch has not finished with a frame."""


class Cables:
    def __init__(
        self, ends: Mapping[int, socket.socket], count: Callable[[], Awaitable[Traffic | None]]
    ) -> None:
        """`ends` are by P4 port number. `count` gives the switch's counters, if it answers."""
        self.seen: list[Seen] = []
        self.traffic = Traffic(ports={})
        self._ends = ends
        self._count = count
        self._sent = 0
        for end in ends.values():
            end.setblocking(False)

    async def send(self, packet: Packet) -> None:
        """Returns once the switch is done with it, so that frames from different ports keep their order."""
        try:
            self._ends[packet.port].send(packet.frame + packet.padding)
        except OSError as error:
            if error.errno != errno.EMSGSIZE:
                raise
            raise CannotRun(
                f"{packet.place}: {len(packet.frame)} bytes are too many for the cable; "
                "start a cluster with `p4fleet local up --mtu BYTES`"
            ) from None
        self._sent += 1
        await self._settle(packet)

    async def _settle(self, packet: Packet) -> None:
        """Copies make more frames leave than came, so the counts must also have stopped moving."""
        deadline, before = time.monotonic() + _PATIENCE_SECONDS, None
        while time.monotonic() < deadline:
            traffic = await self._count()
            self._collect(packet)
            if traffic and traffic == before and self._is_accounted_for(traffic):
                self.traffic = traffic
                return
            before = traffic
            await asyncio.sleep(_POLL_SECONDS)
        raise Unsettled(
            f"{packet.place}: the switch was not done with this frame after {_PATIENCE_SECONDS} s"
            + ("" if before else ", and does not answer")
        )

    def _is_accounted_for(self, traffic: Traffic) -> bool:
        received = sum(each.received for each in traffic.ports.values())
        sent = sum(each.sent for each in traffic.ports.values())
        # BMv2 cannot count drops among copies. It answers once it rests.
        is_inside = traffic.dropped is not None and received > sent + traffic.dropped
        return received >= self._sent and not is_inside and sent <= len(self.seen)

    def _collect(self, cause: Packet) -> None:
        padding = cause.padding
        for port, end in self._ends.items():
            self.seen += [Seen(port, frame.removesuffix(padding), cause.place) for frame in _waiting(end)]


def _waiting(end: socket.socket) -> Iterator[bytes]:
    with suppress(BlockingIOError):
        while True:
            if frame := frames.receive(end):
                yield frame
