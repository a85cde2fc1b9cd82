"""Frames through a switch, as proof that it forwards."""

import errno
import select
import socket
import threading
import time
import uuid

from p4fleet_cli import frames
from tests.e2e.waiting import until

_NONE_SECONDS, _NO_MORE_SECONDS = 2, 0.3
_HALF_A_RING = 256


def exchange(into, frame, exits, seconds=10):
    """What comes out for this frame, known by its tail, and by which of the exits; None if nothing does."""
    tail = uuid.uuid4().bytes
    while frames.waiting(exits, 0) is not None:  # Or a full buffer could lose it.
        pass
    into.send(frame + tail)
    deadline = time.monotonic() + seconds
    while ready := select.select(exits, [], [], max(deadline - time.monotonic(), 0))[0]:
        received = frames.receive(ready[0])
        if received and received.endswith(tail):
            return received.removesuffix(tail), exits.index(ready[0])
    return None


def copies_of(into, frame, exits):
    """All that comes out for this frame, each with its exit, until the exits have been silent for a while.

    Copies take different queues, so no later frame can prove that the last of them is out.
    """
    tail, came = uuid.uuid4().bytes, []
    while frames.waiting(exits, 0) is not None:
        pass
    into.send(frame + tail)
    deadline = time.monotonic() + _NONE_SECONDS
    while ready := select.select(exits, [], [], max(deadline - time.monotonic(), 0))[0]:
        received = frames.receive(ready[0])
        if received and received.endswith(tail):
            came.append((received.removesuffix(tail), exits.index(ready[0])))
            deadline = time.monotonic() + _NO_MORE_SECONDS
    return came


def stamp_through(into, out_of):
    """One frame, sent once: Ready has promised that it will come out."""
    through = exchange(into, frames.ethernet(b"probe"), [out_of])
    return through and through[0][6:12].hex(":")


class Traffic(threading.Thread):
    """Numbered frames, 500 a second, and the source address with which each came out."""

    def __init__(self, into, out_of, frame=None):
        """The numbers follow `frame`, if the program needs one of its own kind."""
        super().__init__(daemon=True)
        self.head = frame or frames.ethernet(b"")[:14]
        self.into, self.out_of, self.sent, self.received, self.ending = into, out_of, 0, {}, False
        self.mark = uuid.uuid4().bytes
        out_of.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)  # Half a ring may come out at once.

    def run(self):
        while not self.ending:
            try:
                self.into.send((self.head + self.mark + self.sent.to_bytes(4)).ljust(60, b"\0"))
            except OSError as error:
                if error.errno != errno.ENOBUFS:  # With no carrier, the frame is lost like any other.
                    raise
            self.sent += 1
            # A switch that gets no CPU must not lose frames for that alone.
            is_behind = self.sent - next(reversed(self.received), 0) > _HALF_A_RING
            pause = time.monotonic() + (0.1 if is_behind else 0.002)
            while select.select([self.out_of], [], [], max(pause - time.monotonic(), 0))[0]:
                frame = self.out_of.recv(10_000)
                if after_mark := frame.partition(self.mark)[2]:
                    number = int.from_bytes(after_mark[:4])
                    self.received[number] = [*self.received.get(number, []), frame[6:12].hex(":")]

    def __enter__(self):
        self.start()
        self.flows()
        return self

    def __exit__(self, *_):
        self.ending = True
        self.join()

    def flows(self, count=20):
        """Waits until a frame that is yet to be sent has come out. Returns its number."""
        number = self.sent + count
        return until(
            lambda: next((n for n in range(number, self.sent) if n in self.received), None), 40 + count / 100
        )

    def stamp(self):
        return self.received[self.flows()][0]

    def gaps(self):
        """The length of each run of lost frames so far. None may have come out twice."""
        last, runs, run = self.flows(), [], 0
        for number in range(last + 1):
            assert len(self.received.get(number, [])) <= 1, "a frame came out twice"
            if number not in self.received:
                run += 1
            elif run:
                runs, run = [*runs, run], 0
        return runs
