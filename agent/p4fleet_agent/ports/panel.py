"""Joins a switch to the node's kernel ports.

    port ──tc──> outer ┊ inner ── switch
         <──tc──       ┊

Each port gets a veth pair, whose inner end is in the switch's own network namespace. The outer end
has no transmit offloads, so the kernel completes checksums and cuts oversized segments on the way
in. All of it is state of the kernel's, and so outlives the agent. Every script can be run again.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host, Result
from p4fleet_agent.ports.virtual import port_of

_REDIRECT = "protocol all u32 match u32 0 0 at -4 action mirred egress redirect dev"
_PRELUDE = (
    f"""
set -e
filter='{_REDIRECT}'
"""
    + """redirect() { # FROM TO. A filter is replaced by its handle, in one step: each frame takes the old way or the new.
    shown=$(tc filter show dev "$1" ingress pref 4404) handle=
    case $shown in
        *"device $2)"*) return 0 ;;
        *::*) table=${shown%%::*} item=${shown#*::}; handle="handle ${table##* }::${item%% *}" ;;
    esac
    tc filter replace dev "$1" ingress pref 4404 $handle $filter "$2"
}
unplug() { tc filter del dev "$1" ingress pref 4404 2>/dev/null || true; }
"""
)
# PID OWNER, then OUTER INNER for each pair. PID is a process in the inner ends' namespace.
# With no IPv6 and no ARP, the kernel sends nothing of its own on them.
_LAY = """
pid=$1 owner=$2; shift 2
inside=
while [ $# -gt 0 ]; do
    ip link show dev "$1" >/dev/null 2>&1 ||
        ip link add name "$1" mtu 65535 type veth peer name "$2" mtu 65535 netns "$pid"
    printf 'link set %s %s\\n' "$1" "arp off addrgenmode none alias $owner" "$1" up | ip -batch -
    ethtool -K "$1" tx off >/dev/null
    inside="$inside $2"; shift 2
done
exec nsenter --target "$pid" --net sh -ec 'for inner; do
    echo 1 2>/dev/null >"/proc/sys/net/ipv6/conf/$inner/disable_ipv6" || true
    printf "link set %s %s\\n" "$inner" "arp off addrgenmode none" "$inner" "promisc on up"
done | ip -batch -' p4fleet $inside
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
_SET_UP = 'for port; do ip link set dev "$port" up promisc on; done'
# NOTES, then PORT OUTER for each. OUTER is "-" for a port that the switch opens itself.
_CONNECT = """
notes=$1; shift
each() { action=$1; shift; while [ $# -gt 0 ]; do $action "$1" "$2"; shift 2; done; }
way_out() { [ "$2" = - ] || { tc qdisc add dev "$2" ingress 2>/dev/null || true; redirect "$2" "$1"; }; }
way_in() {
    [ "$2" != - ] || { unplug "$1"; return 0; }
    if tc qdisc add dev "$1" ingress 2>/dev/null; then echo qdisc >>"$notes/$1"; fi
    redirect "$1" "$2"
}
each way_out "$@"
each way_in "$@"
"""
_GIVE_BACK = """
notes=$1; shift
for port; do
    unplug "$port"
    for change in $(cat "$notes/$port"); do
        if [ "$change" = qdisc ]; then tc qdisc del dev "$port" ingress; else ethtool -K "$port" "$change" on; fi || true
    done
    rm -f "$notes/$port"
done 2>/dev/null
"""
_COUNT = """for from; do tc -s -json filter show dev "$from" ingress pref 4404 2>/dev/null | grep . || echo '[]'; done"""
_PROBE = """
for tool in tc ethtool nsenter; do command -v $tool >/dev/null || { echo "the host lacks $tool" >&2; exit 1; }; done
trial() { ip link add name one type veth peer name two && ethtool -K one tx off && tc qdisc add dev one ingress; }
said=$({ trial && redirect one two; } 2>&1) ||
    { echo "veth, sch_ingress, cls_u32 or act_mirred does not work ($(echo "$said" | tail -n 1))" >&2; exit 1; }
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
        self._to_show: list[str] = []
        self._shown: asyncio.Task[set[str] | None]

    async def _run(self, script: str, *arguments: str) -> str:
        return await self._host.run("sh", "-c", _PRELUDE + script, "p4fleet", *arguments, network=True)

    async def probe(self) -> None:
        """In a namespace that ends with the trial."""
        result = await self._host.execute(["unshare", "--net", "sh", "-c", _PRELUDE + _PROBE])
        self.lack = result.errors.strip() if result.code else None

    async def lay(self, patches: Sequence[Patch], pid: int) -> None:
        """Makes the veth pairs. No frame reaches them yet."""
        if ends := [end for each in patches if each.outer for end in (each.outer, each.inner)]:
            await self._run(_LAY, str(pid), self.owner, *ends)

    def hold(self, uid: str, ports: Collection[str]) -> None:
        self._holders |= dict.fromkeys(ports, uid)

    async def take(self, uid: str, ports: Collection[str]) -> None:
        async with self._giving_back:
            self.hold(uid, ports)
        await self._run(_TAKE, self._notes, *ports)

    async def set_up(self, ports: Collection[str]) -> None:
        """And promiscuous."""
        await self._run(_SET_UP, *ports)

    async def connect(self, patches: Sequence[Patch]) -> None:
        """From now on frames flow. The ways out come first, so that each frame that enters can leave."""
        if not (all(each.outer for each in patches) and await self._connect_unused(patches)):
            ends = (end for each in patches for end in (each.port, each.outer or "-"))
            await self._run(_CONNECT, self._notes, *ends)
        await self.redirect([(other, str(each.outer)) for each in patches for other in each.others])

    async def _connect_unused(self, patches: Sequence[Patch]) -> bool:
        """With one process, where _CONNECT needs a dozen. It stops, with False, at an interface that has a qdisc."""
        ways = [(each.outer, each.port) for each in patches] + [(each.port, each.outer) for each in patches]
        result = await self._tc(
            f"qdisc add dev {start} ingress\nfilter add dev {start} ingress pref 4404 {_REDIRECT} {end}"
            for start, end in ways
        )
        failed = re.search(r"Command failed -:(\d+)", result.errors)
        with_qdisc = int(failed[1]) // 2 if failed else 0 if result.code else len(ways)
        for port, _ in ways[len(patches) : with_qdisc]:
            await self._host.write(f"{self._notes}/{port}", b"qdisc\n", append=True)
        return not result.code

    async def disconnected(self, patches: Sequence[Patch]) -> list[str]:
        """The ports that lack a redirect. While an interface is missing, that cannot be told."""
        if not (pairs := [(each.port, each.outer) for each in patches if each.outer]):
            return []
        # tc reads all of the node's interfaces when it starts, so those who ask at one moment share a process.
        if not self._to_show:
            self._shown = asyncio.create_task(self._show_targets())
        self._to_show += [end for pair in pairs for end in pair]
        targets = await asyncio.shield(self._shown)
        return [] if targets is None else [port_of(pair[0]) for pair in pairs if not targets.issuperset(pair)]

    async def _show_targets(self) -> set[str] | None:
        ends, self._to_show = self._to_show, []
        with suppress(HostError):  # The machine's next look says what is wrong.
            result = await self._tc(f"filter show dev {end} ingress pref 4404" for end in ends)
            if not result.code:
                return set(re.findall(r"to device (\S+)\)", result.output.decode(errors="replace")))
        return None

    async def _tc(self, commands: Iterable[str]) -> Result:
        batch = "".join(f"{each}\n" for each in commands).encode()
        return await self._host.execute(self._host.entering(["tc", "-batch", "-"], network=True), batch)

    async def redirect(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Whatever comes in by the first of a pair, which has an ingress qdisc, goes out by the second."""
        if pairs:
            script = 'while [ $# -gt 0 ]; do redirect "$1" "$2"; shift 2; done'
            await self._run(script, *(end for pair in pairs for end in pair))

    async def divert(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Likewise, for virtual ports that are to go on doing so when their switch has ended."""
        ports = {port_of(interface) for interface, _ in pairs}
        self._holders = {name: holder for name, holder in self._holders.items() if port_of(name) not in ports}
        await self.redirect(pairs)

    async def give_back(self, uid: str, but: Collection[str] = ()) -> None:
        """Undoes `take` and `connect`, unless another program has the port by now."""
        async with self._giving_back:
            if ports := [
                port for port, holder in self._holders.items() if holder == uid and port_of(port) not in but
            ]:
                await self._run(_GIVE_BACK, self._notes, *ports)
                self._holders = {port: holder for port, holder in self._holders.items() if port not in ports}

    async def remove(self, patches: Sequence[Patch]) -> None:
        """For pairs in the node's own namespace. The others end with their switch's."""
        if ends := [each.outer for each in patches if each.outer]:
            await self._run('for end; do ip link del "$end" 2>/dev/null || true; done', *ends)

    async def clear_strays(self, switch_ids: Collection[str]) -> None:
        """Undoes what was done for switches that ended while no agent ran."""
        links = orjson.loads(
            await self._host.run("ip", "-json", "link", "show", "type", "veth", network=True)
        )
        ours = [each["ifname"] for each in links if each.get("ifalias") == self.owner]
        await self.remove([Patch("", end, "") for end in ours if end[3:11] not in switch_ids])
        noted = (await self._host.script('ls "$1" 2>/dev/null; true', self._notes)).split()
        self.hold("", set(noted) - set(self._holders))
        await self.give_back("")

    async def losses(self, patches: Sequence[Patch]) -> Losses:
        losses, joined = Losses(Counter(), Counter()), [each for each in patches if each.outer]
        if not joined:
            return losses
        said = await self._run(_COUNT, *(str(end) for each in joined for end in (each.port, each.outer)))
        try:
            counts = [_refusals(line) for line in said.splitlines()]
        except orjson.JSONDecodeError:
            raise HostError("tc prints no JSON here; upgrade iproute2") from None
        for patch, inward, outward in zip(joined, counts[::2], counts[1::2], strict=True):
            losses.inward[port_of(patch.port)], losses.outward[port_of(patch.port)] = inward, outward
        return losses


def _refusals(filters: str) -> int:
    """mirred counts a frame that the other device did not take as over the limit."""
    actions = [
        action for each in orjson.loads(filters) for action in each.get("options", {}).get("actions", [])
    ]
    return sum(action["stats"]["overlimits"] for action in actions)
