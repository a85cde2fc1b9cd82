"""Which interfaces a link needs on one node. It is a pure function of the link.

    on one node          socket ─── Cable ─── socket
    across two           socket ─── Tunnel ┄┄┄
    into a pod           socket <──tc──> PodInterface ┊ net1

Each end has a socket. A program's is its virtual port, which the patch panel joins to the switch. A pod's
is spliced to a veth of its own, so the pod keeps its interface when the other end moves, and holds no tunnel.

While an end moves, the link has two routes, each with sockets on a lane of its own, and a transit:

    far end ─── old route ─── old node ┄┄┄ transit ┄┄┄> new node
        └────── new route ───────────────────────────────────┘
"""

import re
from dataclasses import dataclass, replace

from p4fleet_agent.ports.virtual import LANES, TRANSIT, lettered, virtual_port
from p4fleet_api.model import digest
from p4fleet_api.resources.link import End, OtherRoute, P4Link, former_port


@dataclass(frozen=True)
class Cable:
    names: tuple[str, str]
    mtu: int


@dataclass(frozen=True)
class Tunnel:
    names: tuple[str]
    mtu: int
    vni: int
    local: str
    remote: str
    udp_port: int


@dataclass(frozen=True)
class PodInterface:
    names: tuple[str]  # The node's end of the veth.
    mtu: int
    pod_uid: str
    end: End
    mac: str


Piece = Cable | Tunnel | PodInterface


@dataclass(frozen=True)
class Side:
    """One end of a link, on this node."""

    index: int
    end: End
    uid: str  # The program's or the pod's.
    socket: str
    carrier: Cable | Tunnel | None  # None while the other end is nowhere.
    in_pod: PodInterface | None
    transit: Tunnel | None = None
    is_aside: bool = False  # Whether it is on the link's other route.

    @property
    def pieces(self) -> list[Piece]:
        return [each for each in (self.carrier, self.in_pod, self.transit) if each]

    @property
    def names(self) -> list[str]:
        """Of its interfaces. The other end of a cable is the other side's."""
        return [self.socket if each is self.carrier else each.names[0] for each in self.pieces]


def is_of_a_link(interface: str) -> bool:
    return re.fullmatch(r"p4[vspe][0-9a-f]{8}[nmt][0-9]+", interface) is not None


def sides_of(link: P4Link, node: str, own_udp_port: int) -> list[Side]:
    udp_port = link.status.udp_port or former_port(own_udp_port)
    status, sides = link.status, _sides_of_route(link, node, udp_port)
    if not (other := status.other):
        return sides
    aside = link.but(status=status.but(ends=other.ends, vni=other.vni, lane=1 - (status.lane or 0)))
    sides += (replace(each, is_aside=True) for each in _sides_of_route(aside, node, udp_port))
    return [replace(each, transit=_transit(link, other, each, udp_port)) for each in sides]


def _sides_of_route(link: P4Link, node: str, udp_port: int) -> list[Side]:
    return [
        Side(
            index,
            link.spec.ends[index],
            place.uid,
            _socket(link, index),
            _carrier(link, index, udp_port),
            _in_pod(link, index, place.uid),
        )
        for index, place in enumerate(link.status.ends)
        if place.node == node and place.uid
    ]


def _transit(link: P4Link, other: OtherRoute, side: Side, udp_port: int) -> Tunnel | None:
    here, there = link.status.ends[side.index], other.ends[side.index]
    here, there = (there, here) if side.is_aside else (here, there)
    if here.node == there.node or not (here.address and there.address):
        return None
    name = lettered(side.socket, TRANSIT)
    return Tunnel((name,), link.spec.mtu, other.transit + side.index, here.address, there.address, udp_port)


def _socket(link: P4Link, index: int) -> str:
    port, uid = link.spec.ends[index].port, link.status.ends[index].uid
    name = _name("p4s", link, index) if port is None else virtual_port(str(uid), port)
    return lettered(name, LANES[link.status.lane or 0])


def _name(prefix: str, link: P4Link, index: int) -> str:
    return f"{prefix}{digest(link.metadata.uid)[:8]}n{index}"


def _carrier(link: P4Link, index: int, udp_port: int) -> Cable | Tunnel | None:
    here, there, vni = link.status.ends[index], link.status.ends[1 - index], link.status.vni
    if there.node == here.node:
        return Cable((_socket(link, 0), _socket(link, 1)), link.spec.mtu)
    if vni and here.address and there.address:
        return Tunnel((_socket(link, index),), link.spec.mtu, vni, here.address, there.address, udp_port)
    return None


def _in_pod(link: P4Link, index: int, uid: str) -> PodInterface | None:
    end = link.spec.ends[index]
    if not end.pod:
        return None
    # It outlasts the pod, so the other end's ARP cache stays right.
    lasting = "02:" + bytes.fromhex(digest(link.metadata.uid, index)[:10]).hex(":")
    return PodInterface((_name("p4p", link, index),), link.spec.mtu, uid, end, end.mac or lasting)
