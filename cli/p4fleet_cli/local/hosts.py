"""A host on one of a local node's cables: a network namespace with Linux's default settings."""

import hashlib
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from p4fleet_cli.local import network
from p4fleet_cli.local.state import Daemon, Network
from p4fleet_cli.terminal import search_path

_SOCKET_SECONDS = 20


@dataclass(frozen=True)
class Host:
    namespace: Daemon
    address: str

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        line = [*network.inside(self.namespace), *argv]
        return subprocess.run(line, capture_output=True, text=True, env={"PATH": search_path()})

    def open_socket(self, kind: socket.SocketKind) -> socket.socket:
        opened = network.open_socket(self.namespace, socket.AF_INET, kind)
        opened.settimeout(_SOCKET_SECONDS)
        return opened


@contextmanager
def plugged_in(wiring: Network, cable: str, address: str, more: Sequence[str] = ()) -> Iterator[Host]:
    """Meanwhile the cable's end is the host's. `address` has a prefix, and `more` are commands for `ip`."""
    namespace = network.hold_namespace(network.as_node_root(wiring.ports), Path(os.devnull))
    try:
        network.ip(wiring.cables, [f"link set {cable} netns {namespace.pid}"])
        try:
            up = [f"link set {cable} promisc off up", f"address add {address} dev {cable}", "link set lo up"]
            network.ip(namespace, [*up, *more])
            yield Host(namespace, address.partition("/")[0])
        finally:
            network.ip(namespace, [f"link set {cable} netns {wiring.cables.pid}"])
            network.ip(wiring.cables, network.quietly_up(cable))
    finally:
        namespace.stop(gently=False)


def arrives_whole(sender: Host, receiver: Host, data: bytes) -> bool:
    """Over TCP. Raises OSError if the connection fails or stalls."""

    def receive(listener: socket.socket) -> bytes:
        with listener.accept()[0] as connection:
            connection.settimeout(_SOCKET_SECONDS)
            seen = hashlib.sha256()
            while part := connection.recv(1 << 20):
                seen.update(part)
            return seen.digest()

    with receiver.open_socket(socket.SOCK_STREAM) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind((receiver.address, 0))
        listener.listen()
        received = pool.submit(receive, listener)
        with sender.open_socket(socket.SOCK_STREAM) as connection:
            connection.connect(listener.getsockname())
            connection.sendall(data)
        return received.result() == hashlib.sha256(data).digest()
