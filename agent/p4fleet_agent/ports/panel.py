"""Joins a switch to the node's kernel ports.

    port ──tc──> outer ┊ inner ── switch
         <──tc──       ┊

Each port gets a veth pair, whose inner end is in the switch's own network namespace. The outer end
has no transmit offloads, so the kernel completes checksums and cuts oversized segments on the way
in. All of it is state of the kernel's, and so outlives the agent. Every step can be taken again.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.ports.filters import Filters
from p4fleet_agent.ports.kernel import PROMISCUOUS, TX_CHECKSUMS, UP, Kernel
from p4fleet_agent.ports.virtual import is_virtual, port_of
from p4fleet_api.server.tasks import all_of

_LARGEST_MTU = 65535
# Each inner end, in their namespace. With no IPv6 and no ARP, the kernel sends nothing of its own on them.
_LAY = """
for inner; do
    echo 1 2>/dev/null >"/proc/sys/net/ipv6/conf/$inner/disable_ipv6" || true
    printf 'link set %s %s\\n' "$inner" "arp off addrgenmode none" "$inner" "promisc on up"
done | ip -batch -
"""
# NOTES, then each port. A port's note lists what to undo. GRO and LRO would merge frames before tc.
_TAKE = """
notes=$1; shift; [ -d "$notes" ] || mkdir -p "$notes"
turn_off() { # PORT NAME OPTION. One that is fixed has a remark after its "on".
    case $offloads in *"$2-receive-offload: on
"*) echo "$3" >>"$notes/$1" && ethtool -K "$1" "$3" off >/dev/null ;; esac
}
for port; do
    true >>"$notes/$port"
    offloads=$(ethtool -k "$port" 2>/dev/null) || true
    turn_off "$port" generic gro; turn_off "$port" large lro
done
"""
# NOTES, then each port. It prints those whose qdisc is ours.
_GIVE_BACK = """
notes=$1; shift
for port; do
    for change in $(cat "$notes/$port"); do
        if [ "$change" = qdisc ]; then echo "$port"; else ethtool -K "$port" "$change" on >/dev/null || true; fi
    done
    rm -f "$notes/$port"
done 2>/dev/null
"""
_PROBE = """
for tool in tc ethtool nsenter; do command -v $tool >/dev/null || { echo "the host lacks $tool" >&2; exit 1; }; done
said=$({
    ip link add name one type veth peer name two && ethtool -K one tx off && tc qdisc add dev one clsact &&
    tc filter add dev one ingress protocol all u32 match u32 0 0 action mirred egress redirect dev two
} 2>&1) || { echo "veth, sch_ingress, cls_u32 or act_mirred does not work ($(echo "$said" | tail -n 1))" >&2; exit 1; }
"""


class Patch(NamedTuple):
    """How one kernel port reaches one switch."""

    port: str
    outer: str | None  # None for a direct port.
    inner: str  # What the switch opens.
    others: tuple[str, ...] = ()  # Interfaces of the same virtual port, by which frames only come in.

    @classmethod
    def of(cls, switch_id: str, index: int, port: str, direct: bool) -> "Patch":
        return (
            cls(port, None, port)
            if direct
            else cls(port, f"p4f{switch_id}o{index}", f"p4f{switch_id}i{index}")
        )

    @property
    def redirects(self) -> list[tuple[str, str]]:
        """From and to. The way out is the first."""
        inward = (self.port, *self.others)
        return [(self.outer, self.port), *((each, self.outer) for each in inward)] if self.outer else []


class Losses(NamedTuple):
    """By port, frames that a redirect could not hand on."""

    inward: Counter[str]
    outward: Counter[str]


class Panel:
    def __init__(self, host: Host, root: str, owner: str) -> None:
        self.lack: str | None = None  # Why this host can have only direct ports.
        self._host = host
        self._notes = f"{root}/ports"
        self.owner = owner  # Marks our veths, as two agents may share a namespace.
        self._holders: dict[str, str] = {}  # Program UIDs, by port.
        self._giving_back = asyncio.Lock()
        self.kernel = Kernel(host)
        self.filters = Filters(self.kernel)

    async def _run(self, script: str, *arguments: str) -> str:
        return await self._host.run("sh", "-ec", script, "p4fleet", *arguments, network=True)

    async def probe(self) -> None:
        """In a namespace that ends with the trial."""
        result = await self._host.execute(["unshare", "--net", "sh", "-ec", _PROBE])
        self.lack = result.errors.strip() if result.code else None

    async def lay(self, patches: Sequence[Patch], pid: int) -> None:
        """Makes the veth pairs. No frame reaches them yet."""
        kernel, pairs = self.kernel, [(each.outer, each.inner) for each in patches if each.outer]

        async def add(outer: str, inner: str) -> None:
            if outer not in kernel.links:
                await kernel.add_veth(outer, inner, _LARGEST_MTU, inside=pid)
            await kernel.finish(outer, self.owner)
            await kernel.turn_off(outer, TX_CHECKSUMS)
            await kernel.set_flags(outer, UP, among=UP)

        if pairs:
            await all_of(*(add(*pair) for pair in pairs))
            inside = ("nsenter", f"--target={pid}", "--net", "sh", "-ec", _LAY, "p4fleet")
            await self._host.run(*inside, *(inner for _, inner in pairs))

    def hold(self, uid: str, ports: Collection[str]) -> None:
        self._holders |= dict.fromkeys(ports, uid)

    async def take(self, uid: str, ports: Collection[str]) -> None:
        async with self._giving_back:
            self.hold(uid, ports)
        await self._run(_TAKE, self._notes, *ports)

    async def set_up(self, ports: Collection[str]) -> None:
        """And promiscuous."""
        for port in ports:
            await self.kernel.set_flags(port, UP | PROMISCUOUS, among=UP | PROMISCUOUS)

    async def connect(self, patches: Sequence[Patch]) -> None:
        """From now on frames flow. The ways out come first, so that each frame that enters can leave."""
        filters = self.filters

        async def lead_in(patch: Patch) -> None:
            if not patch.outer:
                await filters.unplug(patch.port)
            for interface, outer in patch.redirects[1:]:
                if await filters.redirect(interface, outer) and not is_virtual(interface):
                    await self._host.write(f"{self._notes}/{interface}", b"qdisc\n", append=True)

        await all_of(*(filters.redirect(*each.redirects[0]) for each in patches if each.outer))
        await all_of(*map(lead_in, patches))

    async def disconnected(self, patches: Sequence[Patch]) -> list[str]:
        """The ports that lack a redirect, or have it behind another tool's. One whose interface is gone needs none."""
        return [
            port_of(patch.port)
            for patch in patches
            for start, end in patch.redirects
            if {start, end} <= self.kernel.links.keys() and not await self.filters.leads(start, end)
        ]

    async def divert(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Redirects virtual ports, which go on so when their switch has ended."""
        ports = {port_of(interface) for interface, _ in pairs}
        self._holders = {name: holder for name, holder in self._holders.items() if port_of(name) not in ports}
        await all_of(*(self.filters.redirect(*pair) for pair in pairs))

    async def give_back(self, uid: str, but: Collection[str] = ()) -> None:
        """Undoes `take` and `connect`, unless another program has the port by now."""
        async with self._giving_back:
            ports = [
                port for port, holder in self._holders.items() if holder == uid and port_of(port) not in but
            ]
            for port in ports:
                await self.filters.unplug(port)
            if noted := [port for port in ports if not is_virtual(port)]:
                for port in (await self._run(_GIVE_BACK, self._notes, *noted)).split():
                    await self.filters.remove_holder(port)
            self._holders = {port: holder for port, holder in self._holders.items() if port not in ports}

    async def remove(self, patches: Sequence[Patch]) -> None:
        """For pairs in the node's own namespace. The others end with their switch's."""
        await self.kernel.remove(*(each.outer for each in patches if each.outer))

    async def clear_strays(self, switch_ids: Collection[str]) -> None:
        """Undoes what was done for switches that ended while no agent ran."""
        await self.kernel.look()
        ours = [name for name, each in self.kernel.links.items() if each.alias == self.owner]
        await self.kernel.remove(*(end for end in ours if end[3:11] not in switch_ids))
        noted = (await self._host.script('ls "$1" 2>/dev/null; true', self._notes)).split()
        self.hold("", set(noted) - set(self._holders))
        await self.give_back("")

    async def losses(self, patches: Sequence[Patch]) -> Losses:
        losses = Losses(Counter(), Counter())
        for patch in patches:
            if patch.outer:
                losses.inward[port_of(patch.port)] = await self.filters.refused(patch.port)
                losses.outward[port_of(patch.port)] = await self.filters.refused(patch.outer)
        return losses
