"""Sends numbered frames through a switch at a steady rate, and tells what became of them."""

import asyncio
import select
import socket
import struct
import threading
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from p4fleet_cli.terminal import Failure

_SO_TIMESTAMPNS, _TIMESPEC = 35, struct.Struct("ll")
_SOL_PACKET, _STATISTICS, _FRAMES_AND_DROPS = 263, 6, struct.Struct("II")
_BUFFER_BYTES = 16 << 20  # The kernel gives no more than it allows.
_MARGIN_SECONDS = 0.2  # Of frames before and after what is measured.
_LOOK_SECONDS = 0.01
_REPLAYED_AT_ONCE = 64


class Arrival(NamedTuple):
    at: float
    number: int
    cable: int


class Tally(NamedTuple):
    frames_sent: int
    frames_lost: int
    frames_doubled: int
    gap_ms: float


def tally(sent_at: Sequence[float], arrivals: Sequence[Arrival]) -> Tally:
    """A gap counts from when a frame is due, so a sender that falls behind adds nothing to it."""
    copies = Counter((each.number, each.cable) for each in arrivals if each.number < len(sent_at))
    gap, last_at, next_number = 0.0, 0.0, 0
    for at, number, _ in sorted(arrivals):
        if (oldest_due := min(number, next_number)) < len(sent_at):
            gap = max(gap, at - max(last_at, sent_at[oldest_due]))
        last_at, next_number = at, max(next_number, number + 1)
    lost = len(sent_at) - len({number for number, _ in copies})
    return Tally(len(sent_at), lost, copies.total() - len(copies), round(gap * 1000, 1))


class Stream:
    """Into the first cable, and out of any. It has a thread, so that the event loop does not set its pace."""

    def __init__(self, cables: Sequence[socket.socket], frame: bytes, rate: int) -> None:
        self._cables = cables
        self._frame = frame
        self._rate = rate
        self._mark = uuid.uuid4().bytes
        self._sent_at: list[float] = []
        self._arrivals: list[Arrival] = []
        self._ending = threading.Event()
        for cable in cables:
            cable.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            cable.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)

    @property
    def frames_sent(self) -> int:
        return len(self._sent_at)

    @asynccontextmanager
    async def flowing(self) -> AsyncIterator[None]:
        sending = asyncio.create_task(asyncio.to_thread(self._run))
        try:
            await self._until_through()
            yield
        finally:
            self._ending.set()
            await sending

    async def replay(self) -> None:
        """Once it has ended: sends the same frames again, never more at once than a ring holds."""
        for first in range(0, len(self._sent_at), _REPLAYED_AT_ONCE):
            numbers = range(first, min(first + _REPLAYED_AT_ONCE, len(self._sent_at)))
            self._arrivals = []
            for number in numbers:
                self._cables[0].send(self._frame + self._mark + number.to_bytes(4))
            while not {each.number for each in self._arrivals}.issuperset(numbers):
                for cable in await asyncio.to_thread(self._readable):
                    self._receive(cable)

    def _readable(self) -> list[socket.socket]:
        return select.select(self._cables, [], [], _LOOK_SECONDS)[0]

    async def until_silent(self) -> None:
        """Once it has ended."""
        while ready := (await asyncio.to_thread(select.select, self._cables, [], [], _MARGIN_SECONDS))[0]:
            for cable in ready:
                self._receive(cable)

    async def tally(self) -> Tally:
        """Of all frames sent so far, once later ones have come out."""
        count = len(self._sent_at)
        await self._until_through()
        for cable in self._cables:
            statistics = cable.getsockopt(_SOL_PACKET, _STATISTICS, _FRAMES_AND_DROPS.size)
            if _FRAMES_AND_DROPS.unpack(statistics)[1]:
                raise Failure("the benchmark could not take the frames as fast as they came; lower --rate")
        return tally(self._sent_at[:count], self._arrivals[:])

    async def _until_through(self) -> None:
        number = len(self._sent_at) + _MARGIN_SECONDS * self._rate
        while not self._arrivals or self._arrivals[-1].number < number:
            await asyncio.sleep(_LOOK_SECONDS)

    def _run(self) -> None:
        due = time.monotonic()
        while not self._ending.is_set():
            frame = self._frame + self._mark + len(self._sent_at).to_bytes(4)
            self._sent_at.append(time.time())  # The clock of the kernel's stamps.
            self._cables[0].send(frame)
            due += 1 / self._rate
            while ready := select.select(self._cables, [], [], max(due - time.monotonic(), 0))[0]:
                for cable in ready:
                    self._receive(cable)

    def _receive(self, cable: socket.socket) -> None:
        frame, notes, _, address = cable.recvmsg(10_000, 256)
        if address[2] != socket.PACKET_OUTGOING and (after_mark := frame.partition(self._mark)[2]):
            stamp = next(data for level, _, data in notes if level == socket.SOL_SOCKET)
            seconds, nanoseconds = _TIMESPEC.unpack(stamp)
            number = int.from_bytes(after_mark[:4])
            self._arrivals.append(Arrival(seconds + nanoseconds / 1e9, number, self._cables.index(cable)))
