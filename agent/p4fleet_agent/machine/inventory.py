"""What a machine has: CPUs, memory, and which of the admin's ports can be used."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.ports.pci import DRIVERS, is_pci

_HARDWARE = """
echo "$(sed -n 's/^[Mm]odel\\( name\\)\\?\\s*: \\(.*[A-Za-z].*\\)/\\2/p' /proc/cpuinfo | head -n 1), Linux $(uname -r)"
cat /sys/devices/system/cpu/online
awk '/^MemTotal/ { print $2 }' /proc/meminfo
cat /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages 2>/dev/null || echo 0
echo $(cat /sys/devices/system/node/node*/cpulist 2>/dev/null)
cat /sys/module/vfio/parameters/enable_unsafe_noiommu_mode 2>/dev/null || echo N
for port; do
    for device in "/sys/bus/pci/devices/$port" "/sys/class/net/$port/device"; do
        [ -d "$device" ] || continue
        driver=$(readlink "$device/driver")
        echo "$port|$(cat "$device/local_cpulist")|${driver##*/}|$(ls "$device/net" | tr '\\n' ' ')"
    done
done 2>/dev/null
"""


class Device(NamedTuple):
    near_cpus: frozenset[int]
    driver: str
    interfaces: tuple[str, ...]


@dataclass(frozen=True)
class Hardware:
    model: str = ""
    cpus: tuple[int, ...] = ()
    memory: int = 0
    hugepages: int = 0
    devices: Mapping[str, Device] = field(default_factory=dict)
    numa_nodes: tuple[frozenset[int], ...] = ()  # The CPUs of each.
    no_iommu: bool = False  # vfio may go without one. DPDK then treats every device as if it did.


class Link(NamedTuple):
    flags: frozenset[str]
    addresses: frozenset[str]
    master: str | None
    parent: str | None
    received: int = 0
    sent: int = 0
    number: int = 0  # The interface index, which is new when the interface is made again.
    mtu: int = 0
    alias: str = ""
    carrier_changes: int = 0

    @property
    def takes_all_frames(self) -> bool:
        return self.flags >= {"UP", "PROMISC"}

    @property
    def has_carrier(self) -> bool:
        return "LOWER_UP" in self.flags


def cpu_list(text: str) -> tuple[int, ...]:
    """Reads the kernel's form, `0-3,8`."""
    spans = (part.split("-") for part in text.strip().split(",") if part)
    return tuple(cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1))


async def read_hardware(host: Host, ports: Sequence[str]) -> Hardware:
    model, cpus, memory_kib, hugepages, numa, no_iommu, *lines = (
        await host.script(_HARDWARE, *ports, on_node=True)
    ).splitlines()
    devices = {}
    for port, near, driver, interfaces in (line.split("|") for line in lines):
        devices[port] = Device(frozenset(cpu_list(near)), driver, tuple(interfaces.split()))
    nodes = tuple(frozenset(cpu_list(each)) for each in numa.split() or [cpus])
    return Hardware(
        model, cpu_list(cpus), int(memory_kib) << 10, int(hugepages) << 21, devices, nodes, no_iommu == "Y"
    )


async def read_links(host: Host, with_aliases: bool = False) -> dict[str, Link]:
    """`ip` shows either their addresses or their aliases."""
    shown = await host.run("ip", "-json", "-s", "-s", "link" if with_aliases else "address", network=True)
    return {
        raw["ifname"]: Link(
            frozenset(raw["flags"]),
            frozenset(address["local"] for address in raw.get("addr_info", ())),
            raw.get("master"),
            raw.get("link"),
            raw["stats64"]["rx"]["packets"],
            raw["stats64"]["tx"]["packets"],
            raw["ifindex"],
            raw["mtu"],
            raw.get("ifalias", ""),
            raw["stats64"]["tx"]["carrier_changes"],
        )
        for raw in orjson.loads(shown)
    }


def tunnel_address(addresses: Collection[str]) -> str | None:
    """Only IPv4 cuts a tunnel's packets into fragments, which keeps a link's MTU on any network."""
    return min((each for each in addresses if ":" not in each and not each.startswith("127.")), default=None)


def port_fault(
    port: str, hardware: Hardware, links: Mapping[str, Link], addresses: Collection[str]
) -> str | None:
    """Why this port cannot be used, if it cannot."""
    device = hardware.devices.get(port)
    if is_pci(port) and device is None:
        return "there is no such PCI device; see lspci -D"
    if not is_pci(port) and port not in links:
        return "there is no such interface; see ip link"
    if _managing(links, addresses) & {port, *(device.interfaces if device and is_pci(port) else ())}:
        return "it carries the node's own address, so p4fleet leaves it alone"
    if device and is_pci(port) and device.driver not in DRIVERS:
        return f"it is bound to {device.driver or 'no driver'}; run dpdk-devbind.py -b vfio-pci {port}"
    return None


def _managing(links: Mapping[str, Link], addresses: Collection[str]) -> set[str]:
    """The interfaces with one of these addresses, and all below them: bridge and bond members, VLAN parents."""
    found = ["lo", *(name for name, link in links.items() if not link.addresses.isdisjoint(addresses))]
    for upper in found:
        below = [name for name, link in links.items() if link.master == upper]
        parent = links[upper].parent if upper in links else None
        found += [name for name in (*below, parent) if name and name not in found]
    return set(found)
