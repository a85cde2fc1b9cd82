"""What hosts with Linux's default settings send, through a program that joins its two ports."""

import random
import socket

from p4fleet_cli import frames
from p4fleet_cli.local import hosts
from tests.e2e.harness import STAMP
from tests.e2e.wire import exchange


def stamped(frame):
    return frame[:6] + frames.mac(STAMP) + frame[12:]


def check_frames(into, out_of, mtu):
    """The longest frame, and frames with tags, leave as the program wrote them."""
    tail = 16  # What `exchange` adds.
    longest = frames.ethernet(random.Random(1).randbytes(mtu - tail))
    tagged = [
        longest[:12] + bytes.fromhex(tags) + longest[12:100] for tags in ("81000000", "88a8006481000005")
    ]
    for frame in (longest, *tagged):
        assert exchange(into, frame, [out_of])[0] == stamped(frame)


def check_hosts(wiring, first_cable, second_cable):
    with (
        hosts.plugged_in(wiring, first_cable, "10.0.0.1/24") as one,
        hosts.plugged_in(wiring, second_cable, "10.0.0.2/24") as other,
    ):
        for size in ("56", "4000", "20000"):
            pinged = one.run("ping", "-c", "1", "-w", "20", "-s", size, other.address)
            assert pinged.returncode == 0, pinged.stdout + pinged.stderr
        assert hosts.arrives_whole(one, other, random.Random(1).randbytes(2 << 20))
        with one.open_socket(socket.SOCK_DGRAM) as sender, other.open_socket(socket.SOCK_DGRAM) as receiver:
            receiver.bind((other.address, 0))
            sender.sendto(b"datagram", receiver.getsockname())
            assert receiver.recv(100) == b"datagram"
