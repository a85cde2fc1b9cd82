"""Makes and removes the interfaces of links.

An interface gets its label last: an alias that names its link and all that it was made from. So the kernel
holds the only state, and whatever has no label, or the wrong one, is removed and made again.
"""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import asdict

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.links import pods
from p4fleet_agent.links.plan import Cable, Piece, PodInterface, Tunnel, is_of_a_link
from p4fleet_agent.ports.inventory import Link, read_links
from p4fleet_api.model import digest

_REMOVE = 'for name; do ip link del dev "$name" 2>/dev/null || true; done'
# It comes after the patch panel's filter: what no switch takes must not reach the node's own stack.
# Its one instruction is "return TC_ACT_SHOT", which works on kernels that have no act_gact.
_DROP = 'pref 4405 protocol all bpf direct-action bytecode "1,6 0 0 2"'


class Interfaces:
    def __init__(self, host: Host, owner: str, pods_are_stand_ins: bool) -> None:
        self._host = host
        self._owner = owner
        self._pods_are_stand_ins = pods_are_stand_ins
        self._carrier_changes: dict[Piece, int] = {}  # Of each pod's interface, when it was last configured.

    async def read(self) -> dict[str, Link]:
        return await read_links(self._host, with_aliases=True)

    def ours(self, present: Mapping[str, Link]) -> dict[str, str | None]:
        """Each with the UID of its link, or None if it was left half made."""
        return {
            name: each.alias.split("/")[1] if each.alias else None
            for name, each in present.items()
            if is_of_a_link(name) and (not each.alias or each.alias.startswith(f"{self._owner}/"))
        }

    def is_whole(self, uid: str, piece: Piece, present: Mapping[str, Link]) -> bool:
        label = self._label(uid, piece)
        return all(
            each and each.alias == label and each.mtu == piece.mtu and each.takes_all_frames
            for each in map(present.get, piece.names)
        )

    async def make(self, piece: Piece, is_aside: bool) -> None:
        """Raises HostError or pods.NoInterface, and then leaves nothing of it."""
        try:
            await self._add(piece, is_aside)
        except (HostError, pods.NoInterface):
            await self.remove(piece.names)
            raise

    async def keep_configured(self, old: Set[Piece], new: Set[Piece], present: Mapping[str, Link]) -> None:
        """An interface that its pod sets down loses its routes and neighbours. Once up, it gets them back."""
        changes: dict[Piece, int] = {}
        for piece in old | new:
            if isinstance(piece, PodInterface) and (veth := present.get(piece.names[0])) and veth.has_carrier:
                changes[piece] = veth.carrier_changes
                if piece in old and self._carrier_changes.get(piece) != veth.carrier_changes:
                    with suppress(pods.NoInterface):
                        pid = await pods.find(self._host, piece, self._pods_are_stand_ins)
                        await pods.configure_again(self._host, pid, piece.end)
        self._carrier_changes = changes

    async def label(self, uid: str, pieces: Iterable[Piece]) -> None:
        await self._host.batch(
            "ip",
            [f"link set dev {name} alias {self._label(uid, each)}" for each in pieces for name in each.names],
        )

    async def set_aside(self, flags: Mapping[str, bool]) -> None:
        await self._host.batch(
            "ip", [f"link set dev {name} dynamic {'on' if on else 'off'}" for name, on in flags.items()]
        )

    async def remove(self, names: Iterable[str]) -> None:
        await self._host.run("sh", "-c", _REMOVE, "p4fleet", *names, network=True)

    def _label(self, uid: str, piece: Piece) -> str:
        ends = {"end": piece.end.to_json()} if isinstance(piece, PodInterface) else {}
        return f"{self._owner}/{uid}/{digest(asdict(piece) | ends)[:16]}"

    async def _add(self, piece: Piece, is_aside: bool) -> None:
        host, add = self._host, f"link add name {piece.names[0]} mtu {piece.mtu} type"
        match piece:
            case Cable():
                await self._add_quietly(
                    piece, f"{add} veth peer name {piece.names[1]} mtu {piece.mtu}", is_aside
                )
            case Tunnel():
                # With DF unset, a frame that is too long for the nodes' network goes in fragments.
                way = f"local {piece.local} remote {piece.remote} dstport {piece.udp_port}"
                await self._add_quietly(
                    piece, f"{add} vxlan id {piece.vni} {way} nolearning df unset", is_aside
                )
                await host.run("ethtool", "-K", piece.names[0], "gro", "off", network=True)
            case PodInterface():
                pid = await pods.find(host, piece, self._pods_are_stand_ins)
                await pods.check_room(host, pid, piece.end)
                peer = f"name {piece.end.interface} address {piece.mac} mtu {piece.mtu} netns {pid}"
                await self._add_quietly(piece, f"{add} veth peer {peer}")
                await pods.configure(host, pid, piece.end)

    async def _add_quietly(self, piece: Piece, add: str, is_aside: bool = False) -> None:
        """The node neither sends on it nor hears from it."""
        names, batch = piece.names, self._host.batch
        aside = " dynamic on" if is_aside else ""
        await batch("ip", [add, *(f"link set dev {name} arp off addrgenmode none{aside}" for name in names)])
        await batch(
            "tc",
            [
                line
                for name in names
                for line in (f"qdisc add dev {name} ingress", f"filter add dev {name} ingress {_DROP}")
            ],
        )
        await batch("ip", [f"link set dev {name} promisc on up" for name in names])
