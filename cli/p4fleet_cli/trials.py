"""Tries what a switch needs of the kernel, with the rights that a local node has, in namespaces that end at once."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from p4fleet_agent.hosts.base import Result
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.ports.panel import Panel
from p4fleet_cli.terminal import search_path

_PACKET_SOCKET = "import socket; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)"
# Settings that deny an ordinary user a user namespace, or capabilities in it: who, by which value, and the cure.
_OBSTACLES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("AppArmor", "1", "0"),
    "kernel.unprivileged_userns_clone": ("the kernel", "0", "1"),
    "user.max_user_namespaces": ("the kernel", "0", "15000"),
}


def _as_root() -> list[str]:
    return ["unshare", "--user", "--map-root-user"] if os.geteuid() else []


def _fault_of(command: Sandboxed) -> str | None:
    line = [*_as_root(), "unshare", "--net", *command.command_line()]
    result = subprocess.run(line, capture_output=True, text=True, env={"PATH": search_path()})
    if result.returncode == 0:
        return None
    said = result.stderr.strip().rpartition("\n")[2]
    return f"{said}; {cure() if os.geteuid() else 'in a container, make it privileged'}"


def cure(settings: Path = Path("/proc/sys")) -> str:
    """For an ordinary user whose trial has failed."""
    for name, (who, value, wanted) in _OBSTACLES.items():
        file = settings / name.replace(".", "/")
        if file.exists() and file.read_text().strip() == value:
            return f"{who} restricts user namespaces, so run as root, or run `sudo sysctl {name}={wanted}`"
    return "run as root, or allow user namespaces (in a container: make it privileged)"


def sandbox_fault() -> str | None:
    """Why this user cannot make the namespaces that nodes and compiles need."""
    return _fault_of(Sandboxed(("true",)))


def packet_socket_fault() -> str | None:
    """Why a switch could not open a kernel port. A sandbox may start and yet not have the capability for that."""
    prefix = os.path.realpath(sys.base_prefix)
    python = (f"{prefix}/bin/python3.{sys.version_info.minor}", "-I", "-S", "-c", _PACKET_SOCKET)
    return _fault_of(Sandboxed(python, readable=in_place(prefix), capabilities=("CAP_NET_RAW",)))


class _RootHost(LocalHost):
    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result:
        return await super().execute([*_as_root(), *argv], stdin)


async def panel_fault() -> str | None:
    panel = Panel(_RootHost(search_path()), root="", owner="")
    await panel.probe()
    return panel.lack and f"{panel.lack}; run `sudo modprobe -a veth sch_ingress cls_u32 act_mirred`"
