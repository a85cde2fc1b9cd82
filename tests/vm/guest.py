"""An emulated machine with an IOMMU, two NUMA nodes, hugepages and four NICs, whose cables end here."""

import json
import shlex
import socket
import subprocess
from pathlib import Path

from tests.cluster.conftest import ip
from tests.e2e.waiting import until
from tests.vm.prepare import GUEST, GUEST_ADDRESS, HOST_ADDRESS, HOST_KEY, KEY, MANAGEMENT_MAC

SECONDS = 900  # For anything, as the guest is some twenty times slower than this machine.
VIRTIO = ("0000:00:10.0", "0000:00:11.0")  # With two queues each, and on no NUMA node.
INTEL = ("0000:81:00.0", "0000:82:00.0")  # With one queue each, and on the second NUMA node.
CABLES = {port: f"cable{n}" for n, port in enumerate(VIRTIO + INTEL)}
_BOOT = (
    "intel_iommu=on iommu=pt hugepagesz=2M hugepages=512 "  # As in docs/install.md.
    "root=/dev/vda rw console=ttyS0 quiet mitigations=off nowatchdog systemd.default_timeout_start_sec=900"
)
_MACHINE = f"""
-accel tcg -machine q35,kernel-irqchip=split -cpu Westmere -smp 4,sockets=2,cores=2 -m 6G -nodefaults -display none
-device intel-iommu,intremap=on,aw-bits=48
-object memory-backend-ram,id=near,size=3G -numa node,cpus=0-1,memdev=near
-object memory-backend-ram,id=far,size=3G -numa node,cpus=2-3,memdev=far
-device pxb-pcie,id=second,bus=pcie.0,bus_nr=0x80,numa_node=1
-netdev tap,id=guest,ifname=guest,script=no,downscript=no
-device virtio-net-pci,bus=pcie.0,netdev=guest,mac={MANAGEMENT_MAC},romfile=
-device virtio-blk-pci,bus=pcie.0,drive=disk
"""


def _nics():
    for n, (port, cable) in enumerate(CABLES.items()):
        tap = f"tap,id={cable}-tap,ifname={cable},script=no,downscript=no"
        nic = f"id={cable},netdev={cable}-tap,romfile="
        if port in VIRTIO:
            modern = "disable-legacy=on,iommu_platform=on,mq=on,vectors=6"
            yield from ("-netdev", f"{tap},queues=2")
            yield from ("-device", f"virtio-net-pci,{nic},bus=pcie.0,addr={port[-4:]},{modern}")
        else:
            yield from ("-device", f"pcie-root-port,id=slot{n},bus=second,chassis={n}")
            yield from ("-netdev", tap, "-device", f"e1000e,{nic},bus=slot{n}")


class Guest:
    def __init__(self, folder, shared):
        """It can read the `shared` folders, at the same paths. Its disk forgets all at the power-off."""
        self.folder = folder
        line = ["qemu-system-x86_64", *_MACHINE.split(), *_nics()]
        line += ["-kernel", GUEST / "vmlinuz", "-initrd", GUEST / "initrd.img", "-append", _BOOT]
        line += ["-drive", f"file={GUEST}/disk,format=raw,if=none,id=disk,snapshot=on"]
        line += ["-serial", f"file:{folder}/console", "-qmp", f"unix:{folder}/qmp,server,nowait"]
        for n, path in enumerate(shared):
            line += ["-fsdev", f"local,id=shared{n},path={path},security_model=none,readonly=on"]
            line += ["-device", f"virtio-9p-pci,bus=pcie.0,fsdev=shared{n},mount_tag=shared{n}"]
        (folder / "known_hosts").write_text(f"{GUEST_ADDRESS} {HOST_KEY.read_text()}")
        self._qemu = subprocess.Popen(line)
        until(lambda: all(Path("/sys/class/net", tap).exists() for tap in ("guest", *CABLES.values())))
        for tap in ("guest", *CABLES.values()):
            ip(f"link set {tap} addrgenmode none\nlink set {tap} up")
        ip(f"address add {HOST_ADDRESS}/24 dev guest")
        self._until_booted()
        for n, path in enumerate(shared):
            mount = f"shared{n} {path} 9p trans=virtio,ro,cache=loose,msize=524288"
            self.run(f"mkdir -p {path} && echo {mount} >>/etc/fstab && mount {path}")

    def _ssh(self, script, stdin=None):
        options = {
            "UserKnownHostsFile": self.folder / "known_hosts",
            "BatchMode": "yes",
            "ConnectTimeout": 60,
            "ServerAliveInterval": 30,
            "ControlMaster": "auto",
            "ControlPath": self.folder / "ssh",
            "ControlPersist": "yes",
        }
        line = ["ssh", "-F", "none", "-i", KEY, *(f"-o{name}={value}" for name, value in options.items())]
        return subprocess.run(
            [*line, f"root@{GUEST_ADDRESS}", script], input=stdin or b"", capture_output=True
        )

    def run(self, script, stdin=None):
        done = self._ssh(f"set -e; {script}", stdin)
        assert done.returncode == 0, (script, done.stdout.decode()[-2000:], done.stderr.decode()[-2000:])
        return done.stdout.decode().strip()

    def write(self, path, content):
        content = content.encode() if isinstance(content, str) else content
        self.run(f"install -D /dev/stdin {shlex.quote(str(path))}", content)

    def copy(self, folder, target):
        archive = subprocess.run(["tar", "-chC", folder, "."], capture_output=True, check=True).stdout
        self.run(f"mkdir -p {target} && tar -xC {target}", archive)

    def _until_booted(self, last_boot=b""):
        def has_booted():
            assert self._qemu.poll() is None, "QEMU has ended"
            return self._ssh("cat /proc/sys/kernel/random/boot_id").stdout.strip() not in (b"", last_boot)

        until(has_booted, SECONDS, (self.folder / "console").read_text)

    def reboot(self):
        self._until_booted(self._ssh("cat /proc/sys/kernel/random/boot_id; systemctl reboot").stdout.strip())

    def power_off(self):
        self._qemu.kill()
        self._qemu.wait()

    def plug(self, port, is_in):
        orders = [
            {"execute": "qmp_capabilities"},
            {"execute": "set_link", "arguments": {"name": CABLES[port], "up": is_in}},
        ]
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(str(self.folder / "qmp"))
            answers = (
                each for each in map(json.loads, monitor.makefile()) if {"return", "error"} & set(each)
            )
            for order in orders:
                monitor.sendall(json.dumps(order).encode())
                assert "return" in next(answers)

    def bind_to_vfio(self, ports):
        for port in ports:
            self.run(f"driverctl set-override {port} vfio-pci")

    def switches(self):
        """The process id of each, by its first PCI port."""
        rows = map(str.split, self.run("ps -C switch,p4fleet-swx -o pid=,args= || true").splitlines())
        return {row[row.index("-a") + 1]: int(row[0]) for row in rows if "-a" in row}

    def cgroup_of(self, pid):
        return self.run(f"cat /proc/{pid}/cgroup").removeprefix("0::")

    def hugepages_in_use(self):
        """MiB on each NUMA node."""
        pages = "/sys/devices/system/node/node*/hugepages/hugepages-2048kB"
        rows = self.run(f"for node in {pages}; do echo $(cat $node/nr_hugepages $node/free_hugepages); done")
        return [2 * (int(total) - int(free)) for total, free in map(str.split, rows.splitlines())]
