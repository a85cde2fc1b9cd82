"""A host's interfaces: a copy that the kernel's events keep current, and the changes that we make to them.

linux/rtnetlink.h and linux/if_link.h have the layouts and the numbers.
"""

import asyncio
import errno
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.ports.netlink import (
    CREATE,
    ETHTOOL,
    EXCLUSIVE,
    LIST,
    NOTHING,
    Message,
    Netlink,
    Refused,
    attribute,
    attributes,
    number,
    text,
)

UP, _NO_ARP, PROMISCUOUS, _CARRIER = 1, 0x80, 0x100, 0x10000
ASIDE = 0x8000  # IFF_DYNAMIC, to which Linux gives no meaning.
TX_CHECKSUMS, _GRO = 0x17, 0x2C  # The commands of linux/ethtool.h that set them.
NEW_QUEUE, DELETE_QUEUE, GET_QUEUE, NEW_FILTER, DELETE_FILTER, GET_FILTER = 36, 37, 38, 44, 45, 46
TC = struct.Struct("=4xiIII")  # The interface, a handle, its parent, and a filter's preference and protocol.
CLSACT = 0xFFFFFFF1  # As a parent: the qdisc that holds an interface's filters.
_NEW_LINK, _DELETE_LINK, _GET_LINK, _SET_LINK, _NEW_ADDRESS, _DELETE_ADDRESS, _GET_ADDRESS = range(16, 23)
_ADDRESS, _NAME, _MTU, _PARENT, _MASTER, _INFO, _NAMESPACE, _ALIAS, _FAMILIES = 1, 3, 4, 5, 10, 18, 19, 20, 26
_CARRIER_CHANGES, _PARENT_ELSEWHERE = 35, 37
_LINK, _ADDRESSED = struct.Struct("=BxHiII"), struct.Struct("=BBxxi")
Part = Literal["link", "filters", "queue"]


class Link(NamedTuple):
    flags: int = 0
    number: int = 0  # The interface index, which is new when the interface is made again.
    addresses: frozenset[str] = frozenset()  # Each with its prefix length.
    master: int = 0
    parent: int = 0
    mtu: int = 0
    alias: str = ""
    carrier_changes: int = 0
    remote: bytes = b""  # A VXLAN tunnel's far end.

    @property
    def is_up(self) -> bool:
        return bool(self.flags & UP)

    @property
    def takes_all_frames(self) -> bool:
        return self.is_up and bool(self.flags & PROMISCUOUS)

    @property
    def has_carrier(self) -> bool:
        return bool(self.flags & _CARRIER)

    @property
    def is_aside(self) -> bool:
        """Whether it is a link's other route."""
        return bool(self.flags & ASIDE)


@contextmanager
def unless(*numbers: int) -> Iterator[None]:
    """These refusals do no harm."""
    try:
        yield
    except Refused as error:
        if error.number not in numbers:
            raise


def _named(name: str, flags: int = 0, mask: int = 0) -> bytes:
    return _LINK.pack(0, 0, 0, flags, mask) + attribute(_NAME, name)


class Kernel:
    """Each method may raise HostError. A broken connection is opened again by the next call."""

    def __init__(self, host: Host) -> None:
        self.links: dict[str, Link] = {}
        self.changes = 0
        self.listeners: list[Callable[[str, Part], None]] = []
        self.names: dict[int, str] = {}
        self._host = host
        self._netlink: Netlink | None = None
        self._opening = asyncio.Lock()

    def close(self) -> None:
        if self._netlink:
            self._netlink.close()

    async def ask(self, doing: str, kind: int, body: bytes, flags: int = 0) -> list[Message]:
        async with self._opening:
            if not (self._netlink and self._netlink.is_open):
                self._netlink = await self._open()
        listed: list[Message] = []
        await self._netlink.ask(doing, kind, body, flags, listed)
        return listed

    async def look(self, *names: str) -> None:
        """Catches up with the events. Those of a carrier come late, so these interfaces are read again."""
        for name in names:
            with unless(
                errno.ENODEV, errno.ERANGE, errno.EINVAL
            ):  # The latter two for a name that is too long.
                await self.ask(f"read {name}", _GET_LINK, _named(name))
        if not names:
            await self.ask("read the interfaces", NOTHING, b"")

    async def add_veth(self, name: str, peer: str, mtu: int, mac: str = "", inside: int = 0) -> None:
        """The peer may have a MAC address, and be `inside` a process's network namespace."""
        far = (_named(peer) if inside else _named(peer, _NO_ARP, _NO_ARP)) + attribute(_MTU, mtu)
        far += attribute(_ADDRESS, bytes.fromhex(mac.replace(":", ""))) if mac else b""
        await self._add(
            name, mtu, "veth", attribute(1, far, attribute(_NAMESPACE, inside) if inside else b"")
        )

    async def add_vxlan(self, name: str, mtu: int, vni: int, local: str, remote: str, udp_port: int) -> None:
        """It learns no addresses. DF is unset, so a frame that is too long for the network goes in fragments."""
        way = attribute(2, socket.inet_aton(remote)) + attribute(4, socket.inet_aton(local))
        await self._add(
            name,
            mtu,
            "vxlan",
            attribute(1, vni) + way + attribute(7, b"\0") + attribute(15, udp_port.to_bytes(2)),
        )
        await self.turn_off(name, _GRO)  # It would merge frames before tc.

    async def turn_off(self, name: str, offload: int) -> None:
        await self.ask(
            f"turn off an offload of {name}", ETHTOOL, struct.pack("=16sII", name.encode(), offload, 0)
        )

    async def _add(self, name: str, mtu: int, kind: str, settings: bytes) -> None:
        body = _named(name, _NO_ARP, _NO_ARP) + attribute(_MTU, mtu)
        body += attribute(_INFO, attribute(1, kind), attribute(2, settings))
        await self.ask(f"make {kind} {name}", _NEW_LINK, body, CREATE | EXCLUSIVE)

    async def finish(self, name: str, alias: str) -> None:
        """Labels one that we made. With no ARP and now no IPv6 address, the kernel sends nothing of its own on it."""
        none = attribute(_FAMILIES, attribute(socket.AF_INET6, attribute(8, b"\1")))
        with unless(errno.EAFNOSUPPORT):  # Below an MTU of 1280 there is no IPv6.
            await self.ask(f"turn off IPv6 on {name}", _SET_LINK, _named(name) + none)
        await self.ask(f"label {name}", _SET_LINK, _named(name) + attribute(_ALIAS, alias.encode()))
        await self.look(name)  # One that is down gives no event.

    async def set_flags(self, name: str, flags: int, among: int) -> None:
        if name not in self.links or self.links[name].flags & among != flags:
            await self.ask(f"set {name} up or down", _SET_LINK, _named(name, flags, among))

    async def remove(self, *names: str) -> None:
        for name in names:
            if name in self.links:
                with unless(errno.ENODEV):
                    await self.ask(f"remove {name}", _DELETE_LINK, _named(name))

    async def _open(self) -> Netlink:
        """The copy changes in one step, so that nobody sees half of a listing."""
        heard: list[Message] = []
        netlink = Netlink(self._host, heard.append)
        try:
            for kind in (_GET_LINK, _GET_ADDRESS):
                while True:
                    with unless(errno.EINTR):  # It has changed meanwhile, and may lack one.
                        await netlink.ask("list the interfaces", kind, bytes(_LINK.size), LIST, heard)
                        break
        except BaseException:
            netlink.close()
            raise
        before, listeners = set(self.links), self.listeners
        self.links, self.names, self.listeners = {}, {}, []
        for message in heard:
            self._hear(message)
        self.listeners, netlink.hear = listeners, self._hear
        for name in before | self.links.keys():
            self._tell(name, "filters", "queue", "link")
        return netlink

    def _tell(self, name: str, *parts: Part) -> None:
        self.changes += 1
        for part in parts:
            for listener in self.listeners:
                listener(name, part)

    def _hear(self, message: Message) -> None:
        kind, body = message
        if kind in (_NEW_LINK, _DELETE_LINK):
            family, _, index, flags, _ = _LINK.unpack_from(body)
            if family == socket.AF_UNSPEC:  # A bridge speaks of its ports in the same words.
                self._hear_link(index, flags, attributes(body, _LINK.size) if kind == _NEW_LINK else {})
        elif kind in (_NEW_ADDRESS, _DELETE_ADDRESS):
            family, length, index = _ADDRESSED.unpack_from(body)
            if family in (socket.AF_INET, socket.AF_INET6) and (name := self.names.get(index)):
                said, link = attributes(body, _ADDRESSED.size), self.links[name]
                one = {f"{socket.inet_ntop(family, said.get(2) or said[1])}/{length}"}
                addresses = link.addresses | one if kind == _NEW_ADDRESS else link.addresses - one
                self.links[name] = link._replace(addresses=addresses)
                self.changes += 1
        elif kind in (NEW_QUEUE, DELETE_QUEUE, NEW_FILTER, DELETE_FILTER):
            index, _, parent, _ = TC.unpack_from(body)
            if name := self.names.get(index):
                self._tell(name, "queue" if kind < NEW_FILTER and parent != CLSACT else "filters")

    def _hear_link(self, index: int, flags: int, said: dict[int, bytes]) -> None:
        """One that is gone has no name."""
        name, old_name = text(said.get(_NAME)), self.names.pop(index, "")
        old = self.links.get(old_name, Link())
        if old_name and old_name != name:
            self.links.pop(old_name, None)
            self._tell(old_name, "filters", "queue", "link")
        if not name:
            return
        info = attributes(said.get(_INFO, b""))
        self.names[index] = name
        self.links[name] = new = Link(
            flags,
            index,
            old.addresses,
            number(said.get(_MASTER)),
            0 if _PARENT_ELSEWHERE in said else number(said.get(_PARENT)),
            number(said.get(_MTU)),
            text(said.get(_ALIAS)),
            number(said.get(_CARRIER_CHANGES)),
            attributes(info[2]).get(2, b"") if text(info.get(1)) == "vxlan" else b"",
        )
        if new != old or name != old_name:
            self._tell(name, "link")
