"""What this machine needs for the local cluster and the SWX pipeline, and how it gets it."""

import fcntl
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_agent.build import compilers
from p4fleet_agent.targets import native
from p4fleet_agent.targets.t4p4s.install import checkout_in
from p4fleet_agent.wire import user_cache
from p4fleet_cli.terminal import Failure, progress, search_path

# Debian's package for each command.
_FOR_CLUSTER = {
    "bwrap": "bubblewrap",
    "ip": "iproute2",
    "ethtool": "ethtool",
    "ping": "iputils-ping",
    "nsenter": "util-linux",
    "perl": "perl-base",
}
_FOR_SWX = {"cc": "gcc", "pkg-config": "pkg-config", "xz": "xz-utils"}
_FOR_IMAGES = {"skopeo": "skopeo", "umoci": "umoci", "cc": "gcc"}
_FOR_T4P4S = {
    "make": "make",
    "ninja": "ninja-build",
    "ccache": "ccache",
    "netcat": "netcat-openbsd",
    "lsof": "lsof",
    "netstat": "net-tools",
}
_OLDEST_DPDK = (22, 11)  # The first that turns a .spec into C.


def wants_t4p4s() -> bool:
    return checkout_in(os.environ) is not None


def lacking(packages: dict[str, str]) -> list[str]:
    return [package for command, package in packages.items() if not shutil.which(command, path=search_path())]


def _dpdk_version() -> str:
    """Empty if there is none."""
    if not shutil.which("pkg-config"):
        return ""
    ask = ["pkg-config", "--modversion", "libdpdk"]
    return subprocess.run(ask, capture_output=True, text=True).stdout.strip()


def missing_for_cluster() -> list[str]:
    """The packages without which no switch can run, or not the t4p4s that the user has named."""
    return lacking(_FOR_CLUSTER | (_FOR_T4P4S if wants_t4p4s() else {}))


def _missing_for_swx() -> list[str]:
    return lacking(_FOR_SWX) + ([] if _dpdk_version() else ["libdpdk-dev"])


def missing_for_images() -> list[str]:
    return lacking(_FOR_IMAGES)


def missing_packages() -> list[str]:
    return list(dict.fromkeys(missing_for_cluster() + _missing_for_swx() + missing_for_images()))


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


def provide_for_images() -> None:
    if packages := missing_for_images():
        install_packages(packages)


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Two clusters may be starting at once."""
    user_cache().mkdir(parents=True, exist_ok=True)
    with (user_cache() / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def swx_obstacle() -> str | None:
    """Why the SWX switch cannot be built here."""
    if packages := _missing_for_swx():
        return f"the SWX switch needs {', '.join(packages)}; run `p4fleet doctor --fix`"
    dpdk = _dpdk_version()
    if tuple(int(part) for part in dpdk.split(".")[:2]) < _OLDEST_DPDK:
        return (
            f"the SWX switch needs DPDK 22.11 or later, and this is {dpdk}; upgrade it, or use t4p4s or BMv2"
        )
    return None


def swx_is_built() -> bool:
    kit = native.swx_kit()
    return (kit / "p4fleet-swxc").exists() and (kit / "version").read_text() == f"DPDK {_dpdk_version()}\n"


def build_swx() -> None:
    if obstacle := swx_obstacle():
        raise Failure(obstacle)
    with cache_lock("swx"):
        if not swx_is_built():
            progress.print(f"Building the SWX switch and its compiler in {native.swx_kit()}")
            if subprocess.run(["sh", native.INSTALL_SWX, native.swx_kit()]).returncode:
                raise Failure("could not build the SWX switch; see above")


async def provide_a_switch(can_do_without: bool = False) -> None:
    """The SWX switch if it can be built. One of the user's own will do too."""
    try:
        build_swx()
    except Failure as failure:
        found = (await compilers.on_this_machine()).found
        if not (found or can_do_without):
            raise
        progress.print(f"Going on with {', '.join(found) or 'images alone'}: {failure}")
