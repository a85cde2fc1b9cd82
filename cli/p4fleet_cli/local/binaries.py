"""Installs etcd and Kubernetes's programs from conda-forge, once for each user."""

from pathlib import Path

from p4fleet_agent.wire import user_cache
from p4fleet_cli.prerequisites import cache_lock
from p4fleet_cli.terminal import Failure, progress

VERSION = "1.34.3"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
_SPECS = ["etcd==3.4.16", *(f"kubernetes-{part}=={VERSION}" for part in ("server", "node", "client"))]


def folder() -> Path:
    return user_cache() / f"kubernetes-{VERSION}" / "bin"


def is_installed() -> bool:
    return (folder() / ".complete").exists()


async def install() -> None:
    with cache_lock("kubernetes"):
        if not is_installed():
            progress.print(
                f"Installing etcd and Kubernetes {VERSION} from conda-forge into {folder().parent}"
            )
            await install_from_conda_forge(_SPECS, folder().parent)
            (folder() / ".complete").touch()


async def install_from_conda_forge(specs: list[str], prefix: Path) -> None:
    import rattler  # Slow to import, and needed once.

    try:
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=True)
    except Exception as error:  # rattler's errors have no common base.
        raise Failure(f"could not install from conda-forge: {error}") from None
