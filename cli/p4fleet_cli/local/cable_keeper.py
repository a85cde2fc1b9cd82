"""Lays a cable again when its end was destroyed, with the namespace that a user had moved it to.

The kernel deletes both ends of a veth pair then. A cable that is deleted where it lies stays deleted.
"""

import os
import select
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from p4fleet_api.server import syscalls
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Daemon, Folder, Network
from p4fleet_cli.terminal import Failure

# From linux/rtnetlink.h and linux/if_link.h.
_RTMGRP_LINK, _RTM_DELLINK = 1, 17
_IFLA_IFNAME, _IFLA_MTU, _IFLA_NEW_NETNSID = 3, 4, 45
_FIRST_ATTRIBUTE = 32


class Change(NamedTuple):
    name: str
    mtu: int
    is_gone: bool
    has_moved: bool


def _listen(holder: Daemon) -> socket.socket:
    listener = network.open_socket(holder, socket.AF_NETLINK, socket.SOCK_RAW)
    listener.bind((0, _RTMGRP_LINK))
    return listener


def _changes(listener: socket.socket) -> Iterator[Change]:
    """Those that are waiting."""
    with suppress(OSError):  # None is left, or some were lost.
        while message := listener.recv(1 << 16, socket.MSG_DONTWAIT):
            length, kind, family = struct.unpack_from("=IH10xB", message)
            attributes, at = {}, _FIRST_ATTRIBUTE
            while at < length:
                size, key = struct.unpack_from("=HH", message, at)
                attributes[key] = message[at + 4 : at + size]
                at += (size + 3) & ~3
            if family == socket.AF_UNSPEC:  # A bridge tells of its own ports here too.
                name = os.fsdecode(attributes[_IFLA_IFNAME][:-1])
                mtu = int.from_bytes(attributes.get(_IFLA_MTU, b""), sys.byteorder)
                yield Change(name, mtu, kind == _RTM_DELLINK, _IFLA_NEW_NETNSID in attributes)


class _Node:
    def __init__(self, wiring: Network) -> None:
        self._wiring = wiring
        self._ends = {f"h{n}" for n in range(wiring.count)}
        self._has_moved: dict[str, bool] = {}
        self.ports, self.cables = _listen(wiring.ports), _listen(wiring.cables)

    def catch_up(self) -> None:
        # The ports first: by then, any move that came before a deletion is waiting too.
        gone = [each for each in _changes(self.ports) if each.is_gone]
        self._has_moved |= {
            each.name: each.has_moved for each in _changes(self.cables) if each.name in self._ends
        }
        for port in gone:
            if port.name.startswith("p") and self._has_moved.pop(network.cable_of(port.name), False):
                try:
                    network.lay_cable(self._wiring, port.name, port.mtu)
                except Failure as error:  # The user may have been quicker.
                    print(error, file=sys.stderr)


def keep(folder: Folder) -> None:
    """Ends with the cluster, whose namespaces its sockets would otherwise hold."""
    wirings = list(folder.load().nodes.values())
    nodes, ended = [_Node(each) for each in wirings], syscalls.pidfd_open(wirings[0].ports.pid or 0)
    listeners = [listener.fileno() for node in nodes for listener in (node.ports, node.cables)]
    while ended not in select.select([ended, *listeners], [], [])[0]:
        for node in nodes:
            node.catch_up()


if __name__ == "__main__":
    keep(Folder(Path(sys.argv[1])))
