"""Makes and removes the interfaces of links.

An interface gets its label last: an alias that names its link and all that it was made from. So the kernel
holds the only state, and whatever has no label, or the wrong one, is removed and made again.
"""

import errno
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import lru_cache

from p4fleet_agent.errors import HostError
from p4fleet_agent.links.plan import Cable, Piece, PodInterface, Tunnel, is_of_a_link
from p4fleet_agent.links.pods import NoInterface, Pods
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.kernel import ASIDE, PROMISCUOUS, UP, Part
from p4fleet_agent.ports.netlink import Refused
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason


@lru_cache(maxsize=8192)
def _digest_of(piece: Piece) -> str:
    ends = {"end": piece.end.to_json()} if isinstance(piece, PodInterface) else {}
    return digest(asdict(piece) | ends)[:16]


class Interfaces:
    def __init__(self, machine: Machine, on_change: Callable[[str], None]) -> None:
        """`on_change` gets the UID of a link when anything has happened to one of its interfaces."""
        self.names: dict[str, set[str]] = {}  # By the UID of their link.
        self._kernel = machine.ports.panel.kernel
        self._owner = machine.ports.panel.owner
        self._on_change = on_change
        self._uids: dict[str, str] = {}
        self._pods = Pods(machine.host, are_stand_ins=bool(machine.settings.network_namespace))
        self._configured_at: dict[str, int] = {}  # For a pod's interface, its carrier's changes by then.
        self._kernel.listeners.append(self._on_event)

    def _on_event(self, name: str, part: Part) -> None:
        link = self._kernel.links.get(name)
        owner, _, rest = link.alias.partition("/") if link else ("", "", "")
        old, new = self._uids.pop(name, ""), rest.partition("/")[0] if owner == self._owner else ""
        if old and old != new:
            self._configured_at.pop(name, None)
            self.names[old].remove(name)
            if not self.names[old]:
                del self.names[old]
            self._on_change(old)
        if new:
            self._uids[name] = new
            self.names.setdefault(new, set()).add(name)
            self._on_change(new)

    def tell_of(self, name: str) -> None:
        if uid := self._uids.get(name):
            self._on_change(uid)

    async def remove_half_made(self) -> None:
        links = self._kernel.links.items()
        await self._kernel.remove(*(name for name, each in links if is_of_a_link(name) and not each.alias))

    async def remove_all_but(self, uid: str, pieces: Iterable[Piece]) -> None:
        kept = {name for piece in pieces for name in piece.names}
        await self._kernel.remove(*self.names.get(uid, set()) - kept)

    async def make(self, uid: str, piece: Piece) -> bool:
        """Returns whether it had to, and then it is still down. Raises HostError or NoInterface, and leaves nothing."""
        kernel, label = self._kernel, f"{self._owner}/{uid}/{_digest_of(piece)}"
        if all(
            each and (each.alias, each.mtu) == (label, piece.mtu)
            for each in map(kernel.links.get, piece.names)
        ):
            return False
        await kernel.remove(*piece.names)
        try:
            await self._add(piece)
            for name in piece.names:
                await kernel.finish(name, label)
        except (HostError, NoInterface):
            await kernel.remove(*piece.names)
            raise
        return True

    async def set_up(self, name: str, is_up: bool = True, is_aside: bool = False) -> None:
        await self._kernel.set_flags(
            name, PROMISCUOUS | UP * is_up | ASIDE * is_aside, PROMISCUOUS | UP | ASIDE
        )

    async def keep_configured(self, piece: PodInterface) -> None:
        """An interface that its pod sets down loses its routes and neighbours. Once up, it gets them back."""
        veth = self._kernel.links.get(name := piece.names[0])
        if veth and veth.has_carrier and self._configured_at.get(name) != veth.carrier_changes:
            await self._pods.configure_again(piece)
            self._configured_at[name] = veth.carrier_changes

    async def _add(self, piece: Piece) -> None:
        kernel, name = self._kernel, piece.names[0]
        match piece:
            case Cable():
                await kernel.add_veth(name, piece.names[1], piece.mtu)
            case Tunnel():
                await kernel.add_vxlan(name, piece.mtu, piece.vni, piece.local, piece.remote, piece.udp_port)
            case PodInterface():
                end, pid = piece.end, await self._pods.find(piece)
                try:
                    await kernel.add_veth(name, str(end.interface), piece.mtu, piece.mac, inside=pid)
                except Refused as error:
                    message = f"{end.owner} already has an interface {end.interface}; choose another name"
                    raise (
                        NoInterface(Reason.END_REFUSED, message) if error.number == errno.EEXIST else error
                    ) from None
                await self._pods.configure(pid, piece)
