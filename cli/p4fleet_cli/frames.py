"""Sends a frame into a switch and waits for what comes out."""

import select
import socket
import struct
import time
from collections.abc import Callable

TCP, UDP = 6, 17
_RESEND_SECONDS = 0.001
_MAX_FRAME = 11_000
_SOL_PACKET, _AUXDATA, _HAS_TAG = 263, 8, 0x10
_NOTE = struct.Struct("I12xHH")  # Linux's tpacket_auxdata.


def mac(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


def ethernet(
    payload: bytes, to: str = "02:00:00:00:00:02", source: str = "02:00:00:00:00:01", kind: int = 0x88B5
) -> bytes:
    """The default EtherType is the one set aside for experiments."""
    return (mac(to) + mac(source) + kind.to_bytes(2) + payload).ljust(60, b"\0")


def checksum(header: bytes) -> int:
    total = sum(struct.unpack(f"!{len(header) // 2}H", header))
    return 0xFFFF - (total % 0xFFFF or 0xFFFF)


def ipv4(
    to: str, port: int = 9, protocol: int = UDP, ttl: int = 64, source: str = "10.0.0.1", fragment: int = 0
) -> bytes:
    """A frame with the start of a TCP or UDP header."""
    payload = struct.pack("!HHH", 50000, port, 26).ljust(26, b"\0")
    addresses = socket.inet_aton(source) + socket.inet_aton(to)
    start = struct.pack("!BBHHHBB", 0x45, 0, 20 + len(payload), 0, fragment, ttl, protocol)
    return ethernet(start + checksum(start + addresses).to_bytes(2) + addresses + payload, kind=0x0800)


def keep_tags(cable: socket.socket) -> None:
    """The kernel takes a frame's outer VLAN tag off. After this, `receive` can put it back."""
    cable.setsockopt(_SOL_PACKET, _AUXDATA, 1)


def receive(cable: socket.socket) -> bytes | None:
    """The next frame as it was on the wire; None for one that was going into the cable."""
    frame, notes, _, address = cable.recvmsg(_MAX_FRAME, socket.CMSG_SPACE(_NOTE.size))
    for status, tag, kind in (_NOTE.unpack(note) for _, _, note in notes):
        if status & _HAS_TAG:
            frame = frame[:12] + struct.pack("!HH", kind, tag) + frame[12:]
    return None if address[2] == socket.PACKET_OUTGOING else frame


def waiting(cables: list[socket.socket], seconds: float) -> list[bytes] | None:
    """The next frames to come out of these cables; None if nothing stirs for that long."""
    ready = select.select(cables, [], [], max(seconds, 0))[0]
    return list(filter(None, map(receive, ready))) if ready else None


def first_through(
    into: socket.socket,
    frame: bytes,
    exits: list[socket.socket],
    wanted: Callable[[bytes], bool],
    seconds: float,
) -> tuple[bytes, float] | None:
    """Sends the frame every millisecond. Returns the first wanted one to come out, and when it did."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        into.send(frame)
        pause = time.monotonic() + _RESEND_SECONDS
        while (came := waiting(exits, pause - time.monotonic())) is not None:
            for received in filter(wanted, came):
                return received, time.monotonic()
    return None
