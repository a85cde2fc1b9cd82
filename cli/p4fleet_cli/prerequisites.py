"""What this machine needs for the local cluster and the SWX pipeline, and how it gets it."""

import fcntl
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_agent.sandbox import SYSTEM_PATH, Sandboxed
from p4fleet_agent.targets import native
from p4fleet_cli.terminal import Failure, progress

# Debian's package for each command.
_PACKAGES = {
    "bwrap": "bubblewrap",
    "ip": "iproute2",
    "ethtool": "ethtool",
    "ping": "iputils-ping",
    "nsenter": "util-linux",
    "cc": "gcc",
    "pkg-config": "pkg-config",
    "xz": "xz-utils",
}
_FOR_T4P4S = {
    "make": "make",
    "ninja": "ninja-build",
    "ccache": "ccache",
    "netcat": "netcat-openbsd",
    "lsof": "lsof",
    "netstat": "net-tools",
}


def search_path() -> str:
    return f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}"


def missing_packages() -> list[str]:
    wanted = _PACKAGES | (_FOR_T4P4S if os.environ.get("T4P4S_DIR") else {})
    packages = [
        package for command, package in wanted.items() if not shutil.which(command, path=search_path())
    ]
    if "pkg-config" in packages or subprocess.run(["pkg-config", "--exists", "libdpdk"]).returncode:
        packages.append("libdpdk-dev")
    return packages


def apt_commands(packages: list[str]) -> list[list[str]]:
    sudo = ["sudo"] if os.geteuid() else []
    install = [
        "env",
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "install",
        "-y",
        "-qq",
        "--no-install-recommends",
    ]
    return [[*sudo, "apt-get", "update", "-qq"], [*sudo, *install, *packages]]


def install_packages(packages: list[str]) -> None:
    if not shutil.which("apt-get"):
        raise Failure(f"there is no apt here; install what Debian calls {', '.join(packages)}")
    update, install = apt_commands(packages)
    progress.print(f"Asking apt for {', '.join(packages)}:\n  {shlex.join(update)}\n  {shlex.join(install)}")
    subprocess.run(update)  # It fails for any one broken source, which need not be Debian's.
    if subprocess.run(install).returncode:
        raise Failure("apt could not install them; see above")


def sandbox_fault() -> str | None:
    """Why this user cannot make the namespaces that nodes and compiles need."""
    as_root = ["unshare", "--user", "--map-root-user"] if os.geteuid() else []
    line = [*as_root, "unshare", "--net", *Sandboxed(("true",)).command_line()]
    result = subprocess.run(line, capture_output=True, text=True, env={"PATH": search_path()})
    if result.returncode == 0:
        return None
    return (
        f"{result.stderr.strip()}; run as root, or allow user namespaces (in a container: make it privileged)"
    )


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Two clusters may be starting at once."""
    native.user_cache().mkdir(parents=True, exist_ok=True)
    with (native.user_cache() / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def swx_is_built() -> bool:
    kit = native.swx_kit()
    dpdk = subprocess.run(["pkg-config", "--modversion", "libdpdk"], capture_output=True, text=True).stdout
    return (kit / "p4fleet-swxc").exists() and (kit / "version").read_text() == f"DPDK {dpdk}"


def build_swx() -> None:
    with cache_lock("swx"):
        if not swx_is_built():
            progress.print(f"Building the SWX switch and its compiler in {native.swx_kit()}")
            if subprocess.run(["sh", native.INSTALL_SWX, native.swx_kit()]).returncode:
                raise Failure("could not build the SWX switch; see above")
