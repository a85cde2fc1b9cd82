"""Finds a pod's network namespace, and sets up an interface in it. No container runtime is asked."""

import re
import time
from typing import NamedTuple

from p4fleet_agent.hosts.base import Host, Result
from p4fleet_agent.links.plan import PodInterface
from p4fleet_agent.wire import STAND_IN
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.link import End

# FILE PATTERN. Prints the oldest such process that is not on the node's network, which is the pod's sandbox.
_FIND = """
own=$(readlink /proc/self/ns/net)
for found in $(grep -lszE "$2" /proc/[0-9]*/"$1"); do
    process=${found%/*}
    network=$(readlink "$process/ns/net") && [ "$network" != "$own" ] && read -r stat <"$process/stat" || continue
    set -- ${stat##*) }
    echo "${20} ${process#/proc/}"
done 2>/dev/null | sort -n | sed -n '1s/.* //p'
"""
# The kubelet links each container's ID to a log in its pod's folder.
_CONTAINERS = r"""
find /proc/1/root/var/log/containers -lname "*_$1/*" 2>/dev/null | sed -nE 's/.*-([0-9a-f]{64})[.]log$/\1/p'
"""
# Linux takes turns between two default routes, whichever comes first. The two halves always win.
_PARTS = {"0.0.0.0/0": ["0.0.0.0/1", "128.0.0.0/1"]}
_MIN_IPV6_MTU = 1280
_REMEMBERED = 1000
_ABSENT_SECONDS = 0.04  # For so long, a search that found nothing answers for all of the pod's links.


class _Search(NamedTuple):
    pattern: str
    pid: int  # 0 if there was none.
    time: float


class NoInterface(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Pods:
    def __init__(self, host: Host, are_stand_ins: bool) -> None:
        self._host = host
        self._file = "environ" if are_stand_ins else "cgroup"
        self._found: dict[str, _Search] = {}  # By the pod's UID. A search reads a file of every process.

    async def find(self, piece: PodInterface) -> int:
        """A process of the pod."""
        last = self._found.get(uid := piece.pod_uid)
        if last is None or not await self._still_holds(last):
            pattern = f"^{STAND_IN}={uid}$" if self._file == "environ" else await self._cgroups_of(uid)
            pid = await self._host.run("sh", "-c", _FIND, "p4fleet", self._file, pattern, network=True)
            if len(self._found) > _REMEMBERED:
                self._found.clear()
            last = self._found[uid] = _Search(pattern, int(pid.strip() or 0), time.monotonic())
        if not last.pid:
            raise NoInterface(Reason.END_DOWN, f"{piece.end.owner} has not started")
        return last.pid

    async def configure(self, pid: int, piece: PodInterface) -> None:
        if ":" in (piece.end.address or "") and piece.mtu < _MIN_IPV6_MTU:
            message = f"{piece.end} has an IPv6 address, which needs an mtu of {_MIN_IPV6_MTU} or more"
            raise NoInterface(Reason.END_REFUSED, message)
        result = await self._ip(pid, commands := commands_for(piece.end, piece.mtu))
        if result.code:
            said, _, line = result.errors.strip().partition("\nCommand failed -:")
            command = f" (ip {commands[int(line) - 1]})" if line.isdecimal() else ""
            raise NoInterface(Reason.END_REFUSED, f"cannot set up {piece.end}: {said}{command}")

    async def configure_again(self, piece: PodInterface) -> None:
        """Linux refuses to add what the interface still has, which does no harm. It keeps an IPv4 address."""
        end = piece.end
        if end.routes or end.neighbours or ":" in (end.address or ""):
            commands = [each for each in commands_for(end, piece.mtu) if not each.startswith("link ")]
            await self._ip(await self.find(piece), commands, "-force")

    async def _ip(self, pid: int, commands: list[str], *options: str) -> Result:
        batch = "".join(f"{each}\n" for each in commands).encode()
        return await self._host.execute(
            ["nsenter", f"--target={pid}", "--net", "ip", *options, "-batch", "-"], batch
        )

    async def _still_holds(self, search: _Search) -> bool:
        if not search.pid:
            return time.monotonic() < search.time + _ABSENT_SECONDS
        marks = (await self._host.read(f"/proc/{search.pid}/{self._file}")).decode(errors="replace")
        return any(re.search(search.pattern, each) for each in marks.split("\0"))

    async def _cgroups_of(self, uid: str) -> str:
        """A pattern for the pod's own cgroup, which a kubelet need not make, and for its containers'.

        Only the kubelet and the runtime name these, so no pod can pass for another. systemd writes `_` for `-`.
        """
        containers = (await self._host.script(_CONTAINERS, uid)).split()
        return "|".join([f"pod{uid.replace('-', '[-_]')}", *containers])


def commands_for(end: End, mtu: int) -> list[str]:
    """None of them changes what the pod had, so all is as before once the interface is gone."""
    device, is_ipv6 = f"dev {end.interface}", ":" in (end.address or "")
    would_solicit_routers = not is_ipv6 and mtu >= _MIN_IPV6_MTU
    commands = [f"link set {device} addrgenmode none"] if would_solicit_routers else []
    commands.append(f"link set {device} up")
    if end.address:
        commands.append(f"address add {end.address} {device}{' nodad' if is_ipv6 else ''}")
    for route in dict.fromkeys(end.routes or ()):
        # Each goes before a route that the pod has to the same place. IPv6 would share the traffic out.
        via, first = f" via {route.via}" if route.via else "", " metric 1" if ":" in route.to else ""
        commands += [f"route prepend {to}{via} {device}{first}" for to in _PARTS.get(route.to, [route.to])]
    for neighbour in end.neighbours or ():
        commands.append(
            f"neighbour replace {neighbour.address} lladdr {neighbour.mac} nud permanent {device}"
        )
    return commands
