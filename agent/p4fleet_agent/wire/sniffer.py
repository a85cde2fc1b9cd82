"""Writes an interface's frames to standard output until standard input ends. Run as: sniffer.py INTERFACE.

It is a process of its own, among the node's ports, so that a flood costs the agent little. While nobody reads
its output it stands still, and the kernel counts the frames that it misses.

The output is a series of batches: BATCH, and then that many bytes of whole pcap records. The first is empty.
"""

import os
import select
import socket
import struct
import sys

BATCH = struct.Struct("!IQ")  # Its length, and the frames missed so far.
SNAP_LENGTH = 262144
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, SNAP_LENGTH, 1)  # Microseconds; Ethernet.
RECORD = struct.Struct("<IIII")  # Seconds, microseconds, bytes kept, bytes on the wire.

_SOL_PACKET, _STATISTICS, _AUXDATA, _SO_TIMESTAMP, _ALL_PROTOCOLS = 263, 6, 8, 29, 3
_NOTE, _HAS_TAG = struct.Struct("II8xHH"), 0x10  # Linux's tpacket_auxdata.
_TIME = struct.Struct("ll")
_FULL = 1 << 16


def _record(tap: socket.socket) -> bytes:
    frame, notes, _, _ = tap.recvmsg(SNAP_LENGTH - 4, 256, socket.MSG_DONTWAIT)
    by_kind = {kind: note for _, kind, note in notes}
    status, length, tag, tag_kind = _NOTE.unpack(by_kind[_AUXDATA])
    if status & _HAS_TAG:  # The kernel has taken the outer VLAN tag off.
        frame, length = frame[:12] + struct.pack("!HH", tag_kind, tag) + frame[12:], length + 4
    return RECORD.pack(*_TIME.unpack(by_kind[_SO_TIMESTAMP]), len(frame), length) + frame


def main(interface: str) -> None:
    os.nice(10)  # Forwarding comes first.
    tap = socket.socket(
        socket.AF_PACKET, socket.SOCK_RAW, 0
    )  # With no protocol, it hears nothing until bound.
    tap.setsockopt(_SOL_PACKET, _AUXDATA, 1)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
    tap.bind((interface, _ALL_PROTOCOLS))
    records, missed = bytearray(), 0
    while True:
        missed += struct.unpack("II", tap.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1]
        sys.stdout.buffer.write(BATCH.pack(len(records), missed) + records)
        sys.stdout.buffer.flush()
        records.clear()
        if sys.stdin in select.select([tap, sys.stdin], [], [])[0]:
            return
        try:
            while len(records) < _FULL:
                records += _record(tap)
        except BlockingIOError:
            pass


if __name__ == "__main__":
    main(sys.argv[1])
