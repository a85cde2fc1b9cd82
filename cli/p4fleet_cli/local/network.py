"""A local node's ports p0..p3, and the cable ends h0..h3 in a namespace beside it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from p4fleet_cli.local.state import Daemon, Network
from p4fleet_cli.prerequisites import search_path
from p4fleet_cli.terminal import Failure

PORTS = 4
_OPEN_SOCKET = """
import socket, sys
cable = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
cable.bind((sys.argv[1], 3))
socket.send_fds(socket.socket(fileno=0), [b"."], [cable.fileno()])
"""


def as_node_root(holder: Daemon) -> list[str]:
    """An ordinary user is root in the user namespace that owns the node."""
    return ["nsenter", f"--target={holder.pid}", "--user", "--preserve-credentials"] if os.geteuid() else []


def inside(holder: Daemon) -> list[str]:
    return [*(as_node_root(holder) or ["nsenter", f"--target={holder.pid}"]), "--net"]


def _hold(prefix: list[str], log: Path) -> Daemon:
    holder = Daemon(argv=[*prefix, "unshare", "--net", "sleep", "infinity"])
    holder.start(log)
    while holder.running:
        if Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n":
            return holder
        time.sleep(0.002)
    raise Failure(f"cannot make a network namespace: {log.read_text().strip()}")


def create(log: Path) -> Network:
    ports = _hold(["unshare", "--user", "--map-root-user"] if os.geteuid() else [], log)
    return Network(ports=ports, cables=_hold(as_node_root(ports), log))


def lay_cables(network: Network) -> None:
    pairs = [f"link add p{n} type veth peer name h{n} netns {network.cables.pid}" for n in range(PORTS)]
    for holder, side, commands in ((network.ports, "p", pairs), (network.cables, "h", [])):
        commands.append("link set lo up")
        for n in range(PORTS):  # With no IPv6 address, the kernel sends nothing of its own.
            commands += [f"link set {side}{n} addrgenmode none", f"link set {side}{n} promisc on up"]
        _ip(holder, commands)


def _ip(holder: Daemon, commands: list[str]) -> None:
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
    _ip(network.cables, [*commands, f"link set {hub} up"])
    try:
        yield
    finally:
        _ip(network.cables, [f"link delete {hub}"])


def frames_out(network: Network) -> dict[str, int]:
    """How many have ever come out of each cable end."""
    lines = Path(f"/proc/{network.cables.pid}/net/dev").read_text().splitlines()[2:]
    return {name.strip(): int(counts.split()[1]) for name, counts in (line.split(":") for line in lines)}


def cable_of(port: str) -> str:
    return f"h{port[1:]}"


def open_cable(network: Network, name: str) -> socket.socket:
    """A packet socket on a cable end. A helper opens it in that namespace, and hands it over."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run(
            [*inside(network.cables), sys.executable, "-IS", "-c", _OPEN_SOCKET, name],
            stdin=theirs.fileno(),
            check=True,
        )
        return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
