"""The part of `make test-cluster` that needs the network: packages, and both images as archives."""

import asyncio
import shutil
import ssl
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fleet_agent.hosts.sandbox import SYSTEM_PATH
from p4fleet_agent.wire import user_cache
from p4fleet_cli import prerequisites
from p4fleet_cli.local import binaries
from tests.e2e import images

ROOT = Path(__file__).parents[2]
CACHE = user_cache() / "test-cluster"
OPENSSH = CACHE / "openssh"  # Not Debian's, whose package would start a server on this machine.
HELM = CACHE / "helm/bin/helm"
PROMTOOL = CACHE / "prometheus/usr/bin/promtool"
BASE = CACHE / "debian-12-slim.tar"
TOOLCHAIN = CACHE / "toolchain.tar"
PAUSE = "registry.k8s.io/pause:3.10"
IMAGES = {"controller": "localhost/test/controller:1", "agent": "localhost/test/agent:1", "pause": PAUSE}
_PACKAGES = {
    "buildah": "buildah",
    "mmdebstrap": "mmdebstrap",
    "containerd": "containerd",
    "runc": "runc",
    "/usr/lib/cni/ptp": "containernetworking-plugins",
}
_PAUSE_C = (
    "#include <signal.h>\n#include <unistd.h>\nint main(void) { signal(SIGTERM, _exit); for (;;) pause(); }"
)


def make_base(archive):
    """In place of debian:12-slim, and trusting the certificates that this machine trusts."""
    bundle = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    hooks = [
        f"copy-in {bundle} /opt",
        f'printf "[global]\\ncert = /opt/{Path(bundle).name}\\n" >"$1/etc/pip.conf"',
    ]
    options = [
        "--quiet",
        "--variant=minbase",
        "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",  # Or usrmerge would bring all of Perl.
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man")),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        "--dpkgopt=force-unsafe-io",
        *(f"--customize-hook={hook}" for hook in hooks),
    ]
    partial = archive.with_name("partial.tar")
    subprocess.run(["mmdebstrap", *options, "bookworm", partial], check=True)
    partial.rename(archive)


def swx_toolchain():
    return f"oci-archive:{TOOLCHAIN}", TOOLCHAIN.with_suffix(".digest").read_text()


def unpack_promtool():
    """conda-forge's Prometheus comes without it, and to install Debian's would start a server."""
    with TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=folder, check=True)
        subprocess.run(["dpkg", "--extract", *Path(folder).glob("*.deb"), PROMTOOL.parents[2]], check=True)


def build_images(scratch):
    def buildah(*arguments):
        line = [
            "buildah",
            "--storage-driver=vfs",
            f"--root={scratch}/root",
            f"--runroot={scratch}/run",
            *arguments,
        ]
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout.strip()

    def from_scratch(content, name, *config):
        container = buildah("from", "scratch")
        buildah("add", container, content, "/")
        buildah("config", *config, container)
        buildah("commit", "--rm", container, name)

    subprocess.run(
        ["cc", "-static", "-xc", "-", "-o", f"{scratch}/pause"], input=_PAUSE_C, text=True, check=True
    )
    from_scratch(f"{scratch}/pause", PAUSE, "--entrypoint", '["/pause"]')
    from_scratch(BASE, "localhost/base", "--env", f"PATH={SYSTEM_PATH}")
    for part, image in IMAGES.items():
        if part != "pause":
            print(f"Building Dockerfile.{part}", flush=True)
            file = ROOT / f"Dockerfile.{part}"
            buildah(
                "bud",
                "--isolation=chroot",
                "--build-arg=BASE_IMAGE=localhost/base",
                "-f",
                file,
                "-t",
                image,
                ROOT,
            )
        (CACHE / f"{part}.tar").unlink(missing_ok=True)
        buildah("push", image, f"docker-archive:{CACHE}/{part}.tar:{image}")


if __name__ == "__main__":
    if packages := [
        package
        for command, package in _PACKAGES.items()
        if not shutil.which(command, path=prerequisites.search_path())
    ]:
        prerequisites.install_packages(packages)
    CACHE.mkdir(parents=True, exist_ok=True)
    if not (OPENSSH / "bin/sshd").exists():
        asyncio.run(binaries.install_from_conda_forge(["openssh"], OPENSSH))
    if not HELM.exists():
        asyncio.run(binaries.install_from_conda_forge(["kubernetes-helm"], HELM.parents[1]))
    if not PROMTOOL.exists():
        unpack_promtool()
    if not BASE.exists():
        make_base(BASE)
    with TemporaryDirectory() as folder:  # On the test's node, dpkg knows no package.
        _, digest = images.with_swx(Path(folder))
        shutil.move(f"{folder}/image.tar", TOOLCHAIN)
        TOOLCHAIN.with_suffix(".digest").write_text(digest)
    if shutil.which("simple_switch"):
        images.other_debian()
    with TemporaryDirectory() as folder:
        build_images(folder)
