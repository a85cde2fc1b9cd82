"""Which interfaces a link needs on one node. It is a pure function of the link.

    on one node          socket ─── Cable ─── socket
    across two           socket ─── Tunnel ┄┄┄
    into a pod           socket <──tc──> PodInterface ┊ net1

Each end has a socket. A program's is its virtual port, which the patch panel joins to the switch. A pod's
is spliced to a veth of its own, so the pod keeps its interface when the other end moves, and holds no tunnel.
"""

import re
from dataclasses import dataclass

from p4fleet_agent.ports.virtual import virtual_port
from p4fleet_api.model import digest
from p4fleet_api.resources.link import End, P4Link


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

    @property
    def pieces(self) -> list[Piece]:
        return [each for each in (self.carrier, self.in_pod) if each]


def is_of_a_link(interface: str) -> bool:
    return re.fullmatch(r"p4[vsp][0-9a-f]{8}n[0-9]+", interface) is not None


def sides_of(link: P4Link, node: str, udp_port: int) -> list[Side]:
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


def _socket(link: P4Link, index: int) -> str:
    port, uid = link.spec.ends[index].port, link.status.ends[index].uid
    return _name("p4s", link, index) if port is None else virtual_port(str(uid), port)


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
