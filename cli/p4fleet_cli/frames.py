"""Sends a frame into a switch and waits for what comes out."""

import select
import socket
import time
from collections.abc import Callable

_RESEND_SECONDS = 0.001
_MAX_FRAME = 10_000


def mac(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def ethernet(
    payload: bytes, to: str = "02:00:00:00:00:02", source: str = "02:00:00:00:00:01", kind: int = 0x88B5
) -> bytes:
    """The default EtherType is the one set aside for experiments."""
    return (mac(to) + mac(source) + kind.to_bytes(2) + payload).ljust(60, b"\0")


def first_through(
    into: socket.socket,
    frame: bytes,
    exits: list[socket.socket],
    wanted: Callable[[bytes], bool],
    seconds: float,
    give_up: Callable[[], bool] = lambda: False,
) -> tuple[bytes, float] | None:
    """Sends the frame every millisecond. Returns the first wanted one to come out, and when it did."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not give_up():
        into.send(frame)
        pause = time.monotonic() + _RESEND_SECONDS
        while ready := select.select(exits, [], [], max(pause - time.monotonic(), 0))[0]:
            for cable in ready:
                received, address = cable.recvfrom(_MAX_FRAME)
                if address[2] != socket.PACKET_OUTGOING and wanted(received):
                    return received, time.monotonic()
    return None
