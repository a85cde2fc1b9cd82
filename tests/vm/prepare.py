"""The part of `make test-vm` that needs the network: QEMU, and a Debian guest made from packages."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from p4fleet_agent.wire import user_cache
from p4fleet_api.model import digest
from p4fleet_cli import prerequisites

HOST_ADDRESS, GUEST_ADDRESS = "10.97.0.1", "10.97.0.2"
MANAGEMENT_MAC = "52:54:00:00:00:01"
_TOOLS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "mmdebstrap": "mmdebstrap",
    "mke2fs": "e2fsprogs",
    "ssh": "openssh-client",
    "iperf3": "iperf3",
}
_PACKAGES = (
    "linux-image-amd64 systemd-sysv udev dbus libpam-systemd kmod procps openssh-server sudo "
    "containerd runc containernetworking-plugins driverctl "
    "bubblewrap iproute2 ethtool gcc libdpdk-dev pkg-config "  # For an SSH host.
    "python3 make ninja-build ccache netcat-openbsd lsof net-tools"  # For t4p4s.
)
_SET_UP = f"""
cd "$1"
printf '[Match]\\nMACAddress={MANAGEMENT_MAC}\\n[Network]\\nAddress={GUEST_ADDRESS}/24\\nGateway={HOST_ADDRESS}\\n' \\
    >etc/systemd/network/management.network
echo guest >etc/hostname
echo '127.0.0.1 localhost guest' >etc/hosts
: >etc/resolv.conf
echo '/dev/vda / ext4 defaults 0 0' >etc/fstab
chroot . useradd --create-home --password '*' pi
echo 'pi ALL=(ALL) NOPASSWD: ALL' >etc/sudoers.d/pi
chroot . systemctl --quiet enable systemd-networkd
chroot . systemctl --quiet disable containerd
chroot . systemctl --quiet mask timers.target getty.target e2scrub_reap systemd-networkd-wait-online
"""
GUEST = user_cache() / "test-vm" / digest(_PACKAGES, _SET_UP)[:12]
KEY, HOST_KEY = GUEST / "key", GUEST / "ssh_host_ed25519_key.pub"


def make_guest(tree):
    options = [
        "--quiet",
        "--variant=minbase",
        "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale", "man")),
        "--dpkgopt=force-unsafe-io",
        f"--include={_PACKAGES}",
        f"--customize-hook={_SET_UP}",
    ]
    subprocess.run(["mmdebstrap", *options, "bookworm", tree], check=True)
    shutil.rmtree(GUEST.parent, ignore_errors=True)
    GUEST.mkdir(parents=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY], check=True)
    for home in ("root", "home/pi"):
        (tree / home / ".ssh").mkdir(exist_ok=True)
        shutil.copy(f"{KEY}.pub", tree / home / ".ssh/authorized_keys")
    for file in (tree / "vmlinuz", tree / "initrd.img", tree / "etc/ssh" / HOST_KEY.name):
        shutil.copy(file, GUEST)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", tree, GUEST / "partial", "12G"], check=True)
    (GUEST / "partial").rename(GUEST / "disk")


if __name__ == "__main__":
    if packages := prerequisites.lacking(_TOOLS):
        prerequisites.install_packages(packages)
    if not (GUEST / "disk").exists():
        print(f"Making a guest in {GUEST}", flush=True)
        with TemporaryDirectory() as folder:
            make_guest(Path(folder, "tree"))
