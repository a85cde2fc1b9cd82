import asyncio
import os
from pathlib import Path

import pytest

from p4fleet_agent.hosts import hugepages
from p4fleet_agent.hosts.hardware import Device, Hardware, cpu_list
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.sandbox import Root
from p4fleet_agent.machine import kubelet
from p4fleet_agent.ports.inventory import NodePorts
from p4fleet_agent.ports.kernel import Link
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.pci import capabilities, probe_order
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.targets.base import Launch
from p4fleet_agent.targets.dpdk import eal
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program_spec import Resources

PCI = "0000:03:00.0"


def port_fault(port, hardware, links, addresses):
    ports = NodePorts("node", Panel(None, "", ""))
    ports.named, ports.hardware, ports.panel.kernel.links, ports.addresses = (
        {port: Port(name=port)},
        hardware,
        links,
        addresses,
    )
    return ports.fault(port)


LINKS = {
    "br0": Link(number=1, addresses=frozenset(["10.0.0.5/24"])),
    "vlan": Link(number=2, master=1, parent=3),
    "bond": Link(number=3),
    "eth0": Link(number=4, master=3),
    "eth1": Link(number=5, addresses=frozenset(["10.9.9.9/24"])),
}


@pytest.mark.parametrize("port", ["br0", "vlan", "bond", "eth0", PCI])
def test_nothing_below_the_nodes_address_is_taken(port):
    hardware = Hardware(devices={PCI: Device(frozenset(), "mlx5_core", ("eth0",))})
    assert "own address" in port_fault(port, hardware, LINKS, {"10.0.0.5"})
    assert port_fault("eth1", hardware, LINKS, {"10.0.0.5"}) is None


def test_a_pci_port_needs_a_driver_for_dpdk():
    faults = [
        port_fault(PCI, Hardware(devices={PCI: Device(frozenset(), driver, ())}), {}, ())
        for driver in ("ixgbe", "vfio-pci")
    ]
    assert faults == [f"it is bound to ixgbe; run dpdk-devbind.py -b vfio-pci {PCI}", None]


def test_pci_ports_and_hugepages_reach_dpdk():
    launch = Launch(
        "",
        (),
        (Port(name=PCI, device_args="rxq=2"), Port(name="eth1")),
        (4, 6),
        Resources(hugepages="1Gi"),
        numa_hugepages=(0, 1 << 30),
    )
    command = eal.sandboxed(launch, ["switch"], "", Root(), {})
    assert " ".join(command.argv) == (
        "switch --lcores 0@4,1@6 --no-telemetry --in-memory --socket-mem 0,1024 --socket-limit 1,1024 "
        f"-a {PCI},rxq=2 --vdev net_null1,no-rx=1 --"
    )
    assert "CAP_IPC_LOCK" in command.capabilities and "/dev/vfio" in command.devices
    assert probe_order(["eth1", "0000:04:00.0", PCI]) == [PCI, "0000:04:00.0", "eth1"]


def test_cpus_near_the_port_come_first_and_a_held_port_is_waited_for():
    async def claims():
        roster, given = Roster(lambda: cpu_list("1-3,8\n")), []

        async def launch(port):
            async with roster.claim(port, [port], Resources(), near={3, 8}) as cpus:
                given.append((port, cpus))

        async with roster.claim("first", ["p0"], Resources(cores=2), near={3, 8}) as first:
            waiting = asyncio.create_task(launch("p0"))
            await asyncio.create_task(launch("p1"))
        await waiting
        return first, given

    assert asyncio.run(claims()) == ((3, 8), [("p1", (1,)), ("p0", (3,))])


def test_shares_keep_a_cpu_from_becoming_any_switchs_own():
    async def claims():
        roster, share = Roster(lambda: [1, 2]), Resources(cores="400m")

        async def launch(resources):
            async with roster.claim("last", [], resources, near=()) as cpus:
                return cpus

        async with roster.claim("own", [], Resources(), near=()) as own:
            async with roster.claim("a", [], share, ()) as first, roster.claim("b", [], share, ()) as second:
                assert (own, first, second, roster.free_millicores()) == ((1,), (2,), (2,), 200)
                waiting = [asyncio.create_task(launch(each)) for each in (Resources(), share)]
                assert await launch(Resources(cores="0.2")) == (2,)
                await asyncio.sleep(0)
                assert not any(each.done() for each in waiting)
            return await asyncio.gather(*waiting)

    assert asyncio.run(claims()) == [(2,), (2,)]


@pytest.mark.parametrize("cores", [0, 129, "0m", "1500m", "1.5", "0.0001", "-1", "one", "100m\n"])
def test_cores_are_whole_or_a_share_of_one(cores):
    with pytest.raises(ValueError, match="or a share of one CPU"):
        Resources(cores=cores)


@pytest.mark.parametrize(
    ("pages", "cpus", "free", "taken"),
    [
        pytest.param(10, [3], (50, 50), [0, 10], id="near the only core"),
        pytest.param(10, [1, 2, 3], (50, 50), [3, 7], id="in proportion to the cores"),
        pytest.param(10, [3], (50, 4), [6, 4], id="the rest from afar"),
        pytest.param(10, [3], (2, 4), [2, 8], id="too few"),
        pytest.param(10, [3], (), [10], id="a kernel without NUMA"),
    ],
)
def test_hugepages_come_from_the_numa_nodes_of_the_cores(pages, cpus, free, taken):
    nodes = {n: hugepages.NumaNode(frozenset({2 * n, 2 * n + 1}), each) for n, each in enumerate(free)}
    assert hugepages.spread(pages * hugepages.PAGE, cpus, nodes) == tuple(n * hugepages.PAGE for n in taken)


@pytest.mark.skipif(
    not Path("/sys/devices/system/node/node0/hugepages/hugepages-2048kB").exists(),
    reason="this kernel has no NUMA nodes with hugepages",
)
def test_every_cpu_of_this_machine_is_found_on_a_numa_node():
    nodes = asyncio.run(hugepages.read_nodes(LocalHost(os.environ["PATH"])))
    assert os.sched_getaffinity(0) <= {cpu for node in nodes.values() for cpu in node.cpus}


def test_only_mellanox_and_vfio_without_an_iommu_get_more_capabilities():
    assert capabilities(["vfio-pci"], no_iommu=False) == ()
    assert capabilities(["mlx5_core"], no_iommu=True) == ("CAP_NET_ADMIN", "CAP_NET_RAW")
    assert {"CAP_SYS_ADMIN", "CAP_SYS_RAWIO"} <= set(capabilities(["vfio-pci"], no_iommu=True))


@pytest.mark.parametrize(
    ("state", "cpus"),
    [
        (b'{"policyName":"none","defaultCpuSet":"","checksum":1}', {0, 1, 2, 3}),
        (
            b'{"policyName":"static","defaultCpuSet":"0","entries":{"uid":{"main":"1-2"}},"checksum":1}',
            {0, 1, 2},
        ),
        (b"", None),
    ],
)
def test_the_kubelets_state_tells_where_pods_run(state, cpus):
    assert kubelet.pod_cpus(state, online=range(4)) == cpus
