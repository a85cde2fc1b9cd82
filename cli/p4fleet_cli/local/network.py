"""A local node's ports p0..p3, the cable ends h0..h3 in a namespace beside it, and its eth0 to other nodes."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from p4fleet_cli import frames
from p4fleet_cli.local.state import Daemon, Network
from p4fleet_cli.terminal import Failure, search_path

PORTS = 4  # Of each node, unless `local up` is told otherwise.
USUAL_MTU = 1500
_OPEN_SOCKET = """
import socket, sys
opened = socket.socket(*map(int, sys.argv[1:]))
socket.send_fds(socket.socket(fileno=0), [b"."], [opened.fileno()])
"""
_ALL_PROTOCOLS = 3


def as_node_root(holder: Daemon) -> list[str]:
    """An ordinary user is root in the one user namespace that owns all nodes and pods."""
    return ["nsenter", f"--target={holder.pid}", "--user", "--preserve-credentials"] if os.geteuid() else []


def inside(holder: Daemon) -> list[str]:
    return [*(as_node_root(holder) or ["nsenter", f"--target={holder.pid}"]), "--net"]


def hold_namespace(prefix: list[str], log: Path, marks: Mapping[str, str] | None = None) -> Daemon:
    """`marks` go into its environment only once it is in the new namespace."""
    marking = ["env", *(f"{name}={value}" for name, value in marks.items())] if marks else []
    holder = Daemon(argv=[*prefix, "unshare", "--net", *marking, "sleep", "infinity"])
    holder.start(log)
    while holder.running:
        if Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n":
            return holder
        time.sleep(0.002)
    raise Failure(f"cannot make a network namespace: {log.read_text().strip()}")


def create_underlay(log: Path) -> Daemon:
    return hold_namespace(["unshare", "--user", "--map-root-user"] if os.geteuid() else [], log)


def create(underlay: Daemon, log: Path, count: int = PORTS) -> Network:
    prefix = as_node_root(underlay)
    return Network(ports=hold_namespace(prefix, log), cables=hold_namespace(prefix, log), count=count)


def address_of(number: int) -> str:
    """From a range that is kept for documentation. Nothing outside the cluster can reach it."""
    return f"192.0.2.{number}"


def join_nodes(underlay: Daemon, nodes: Sequence[Network]) -> None:
    """By a bridge. The nodes are numbered from 1."""
    commands = ["link add name nodes type bridge", *quietly_up("nodes")]
    for number, node in enumerate(nodes, 1):
        commands.append(
            f"link add name n{number} master nodes type veth peer name eth0 netns {node.ports.pid}"
        )
        commands += quietly_up(f"n{number}")
    ip(underlay, commands)
    for number, node in enumerate(nodes, 1):
        up = ["link set eth0 addrgenmode none", "link set eth0 up"]
        ip(node.ports, [f"address add {address_of(number)}/24 dev eth0", *up])


def quietly_up(end: str) -> list[str]:
    """With no IPv6 address, the kernel sends nothing of its own."""
    return [f"link set {end} addrgenmode none", f"link set {end} promisc on up"]


def lay_cables(network: Network, mtu: int) -> None:
    pairs = [
        f"link add p{n} mtu {mtu} type veth peer name h{n} mtu {mtu} netns {network.cables.pid}"
        for n in range(network.count)
    ]
    for holder, side, commands in ((network.ports, "p", pairs), (network.cables, "h", [])):
        ends = [command for n in range(network.count) for command in quietly_up(f"{side}{n}")]
        ip(holder, [*commands, "link set lo up", *ends])


def lay_cable(network: Network, port: str, mtu: int) -> None:
    end = cable_of(port)
    pair = f"link add {port} mtu {mtu} type veth peer name {end} mtu {mtu} netns {network.cables.pid}"
    ip(network.ports, [pair, *quietly_up(port)])
    ip(network.cables, quietly_up(end))


def ip(holder: Daemon, commands: list[str]) -> None:
    batch = [*inside(holder), "ip", "-batch", "-"]
    done = subprocess.run(
        batch, input="\n".join(commands), text=True, capture_output=True, env={"PATH": search_path()}
    )
    if done.returncode:
        raise Failure(f"cannot set up the node's cables: {done.stderr.strip()}")


@contextmanager
def joined(network: Network, *cables: str) -> Iterator[None]:
    """Meanwhile, what comes out of one of these cable ends goes into the others."""
    hub = f"hub-{cables[0]}"
    commands = [f"link add name {hub} type bridge mcast_snooping 0", f"link set {hub} addrgenmode none"]
    for cable in cables:
        commands += [f"link set {cable} master {hub}", f"link set {cable} type bridge_slave learning off"]
    ip(network.cables, [*commands, f"link set {hub} up"])
    try:
        yield
    finally:
        ip(network.cables, [f"link delete {hub}"])


def frames_out(network: Network) -> dict[str, int]:
    """How many have ever come out of each cable end."""
    lines = Path(f"/proc/{network.cables.pid}/net/dev").read_text().splitlines()[2:]
    return {name.strip(): int(counts.split()[1]) for name, counts in (line.split(":") for line in lines)}


def cable_of(port: str) -> str:
    return f"h{port[1:]}"


def open_socket(holder: Daemon, family: socket.AddressFamily, kind: socket.SocketKind) -> socket.socket:
    """A helper opens it in that namespace, and hands it over."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        helper = [*inside(holder), sys.executable, "-IS", "-c", _OPEN_SOCKET, f"{family:d}", f"{kind:d}"]
        subprocess.run(helper, stdin=theirs.fileno(), check=True)
        return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])


def open_cable(network: Network, name: str) -> socket.socket:
    """A packet socket on a cable end."""
    return open_interface(network.cables, name)


def open_interface(holder: Daemon, name: str) -> socket.socket:
    cable = open_socket(holder, socket.AF_PACKET, socket.SOCK_RAW)
    frames.keep_tags(cable)
    cable.bind((name, _ALL_PROTOCOLS))
    return cable
