"""Decides from which NUMA nodes a switch takes its hugepages.

DPDK would go by the numbers of the switch's cores, which we count from 0, and not by their CPUs.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.hardware import cpu_list

PAGE = 2 << 20
# The shell's `read` takes a byte at a time, and the kernel gives nothing of a cpulist to so short a read.
_NODES = """
for node in /sys/devices/system/node/node[0-9]*; do
    cpus=$(cat "$node/cpulist") && free=$(cat "$node/hugepages/hugepages-2048kB/free_hugepages") || continue
    [ -z "$cpus" ] || echo "${node##*/node} $cpus $free"
done 2>/dev/null
true
"""


class NumaNode(NamedTuple):
    cpus: frozenset[int]
    free_pages: int


async def read_nodes(host: Host) -> dict[int, NumaNode]:
    """Those with CPUs, as DPDK knows no others. A kernel without NUMA has none."""
    rows = map(str.split, (await host.script(_NODES)).splitlines())
    return {int(number): NumaNode(frozenset(cpu_list(cpus)), int(free)) for number, cpus, free in rows}


def spread(size: int, cpus: Collection[int], nodes: Mapping[int, NumaNode]) -> tuple[int, ...]:
    """The bytes to take from each node, by its number. They go where the CPUs are, as far as there is room."""
    cores = {number: len(node.cpus.intersection(cpus)) for number, node in nodes.items()}
    nearest_first = sorted(nodes, key=lambda number: -cores[number])
    pages, taken = size // PAGE, [0] * (max(nodes, default=0) + 1)
    for number in nearest_first:
        taken[number] = min(pages * cores[number] // len(cpus), nodes[number].free_pages)
    for number in nearest_first:
        taken[number] = min(taken[number] + pages - sum(taken), nodes[number].free_pages)
    taken[next(iter(nearest_first), 0)] += pages - sum(taken)  # If there are too few, DPDK will say so.
    return tuple(each * PAGE for each in taken)
