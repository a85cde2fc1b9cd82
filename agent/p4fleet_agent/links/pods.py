"""Finds a pod's network namespace, and sets up an interface in it. No container runtime is asked."""

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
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


class NoInterface(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


async def find(host: Host, piece: PodInterface, is_stand_in: bool) -> int:
    """A process of the pod."""
    uid, end = piece.pod_uid, piece.end
    mark = ("environ", f"^{STAND_IN}={uid}$") if is_stand_in else ("cgroup", await _cgroups_of(host, uid))
    pid = (await host.run("sh", "-c", _FIND, "p4fleet", *mark, network=True)).strip()
    if not pid:
        raise NoInterface(Reason.END_DOWN, f"{end.owner} has not started")
    return int(pid)


async def check_room(host: Host, pid: int, end: End) -> None:
    show = ["nsenter", f"--target={pid}", "--net", "ip", "link", "show", "dev", str(end.interface)]
    if not (await host.execute(show)).code:
        message = f"{end.owner} already has an interface {end.interface}; choose another name"
        raise NoInterface(Reason.END_REFUSED, message)


async def _cgroups_of(host: Host, uid: str) -> str:
    """A pattern for the pod's own cgroup, which a kubelet need not make, and for its containers'.

    Only the kubelet and the runtime name these, so no pod can pass for another. systemd writes `_` for `-`.
    """
    containers = (await host.script(_CONTAINERS, uid)).split()
    return "|".join([f"pod{uid.replace('-', '[-_]')}", *containers])


async def configure(host: Host, pid: int, end: End) -> None:
    try:
        await host.batch("ip", commands_for(end), inside=pid)
    except HostError as error:
        raise NoInterface(Reason.END_REFUSED, f"cannot set up {end}: {error}") from None


async def configure_again(host: Host, pid: int, end: End) -> None:
    """Linux refuses to add what the interface still has, which does no harm."""
    batch = "".join(f"{each}\n" for each in commands_for(end) if not each.startswith("link "))
    await host.execute(["nsenter", f"--target={pid}", "--net", "ip", "-force", "-batch", "-"], batch.encode())


def commands_for(end: End) -> list[str]:
    """None of them changes what the pod had, so all is as before once the interface is gone."""
    device, is_ipv6 = f"dev {end.interface}", ":" in (end.address or "")
    commands = [] if is_ipv6 else [f"link set {device} addrgenmode none"]  # Or it would solicit routers.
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
