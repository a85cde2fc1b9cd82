"""What a host has: CPUs, memory, and the devices behind its ports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import MIB

_HUGEPAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"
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

    def cpus_near(self, port: str) -> frozenset[int]:
        return self.devices[port].near_cpus if port in self.devices else frozenset()

    def numa_cpus(self, cpus: Sequence[int]) -> frozenset[int]:
        """All that share a NUMA node with one of these."""
        return frozenset(cpus).union(*(node for node in self.numa_nodes if not node.isdisjoint(cpus)))


class Memory(NamedTuple):
    """As the kernel has it, in bytes."""

    total: int
    available: int
    free_hugepages: int


def bytes_in(text: bytes, name: str) -> int:
    return next(
        (int(line.split()[1]) << 10 for line in text.decode().splitlines() if line.startswith(name)), 0
    )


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


async def read_memory(host: Host) -> Memory:
    meminfo, pages = await host.read("/proc/meminfo"), await host.read(_HUGEPAGES)
    return Memory(
        bytes_in(meminfo, "MemTotal:"), bytes_in(meminfo, "MemAvailable:"), int(pages or 0) * 2 * MIB
    )
