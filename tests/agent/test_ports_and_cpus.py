import asyncio

import pytest
from p4fleet_agent.machine.allocator import Allocator

from p4fleet_agent.machine.inventory import Device, Hardware, Link, cpu_list, port_fault
from p4fleet_agent.targets.dpdk.eal import Launch, probe_order
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program import Resources

PCI = "0000:03:00.0"


def link(address=None, master=None, parent=None):
    return Link(frozenset(), frozenset([address]), master, parent)


LINKS = {
    "br0": link("10.0.0.5"),
    "vlan": link(master="br0", parent="bond"),
    "bond": link(),
    "eth0": link(master="bond"),
    "eth1": link("10.9.9.9"),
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
        "",
        (),
        (Port(name=PCI, device_args="rxq=2"), Port(name="eth1")),
        (4, 6),
        Resources(hugepages="1Gi"),
    )
    command = launch.sandboxed("switch", [], "", {}, on_node=False)
    assert " ".join(command.argv) == (
        f"switch --lcores 0@4,1@6 --no-telemetry --in-memory -m 1024 -a {PCI},rxq=2 "
        "--vdev net_af_packet1,iface=eth1,qpairs=2 --"
    )
    assert "CAP_IPC_LOCK" in command.capabilities and "/dev/vfio" in command.devices
    assert probe_order(["eth1", "0000:04:00.0", PCI]) == [PCI, "0000:04:00.0", "eth1"]


def test_cpus_near_the_port_come_first_and_a_held_port_is_waited_for():
    async def claims():
        allocator = Allocator(lambda: cpu_list("1-3,8\n"))
        first = await allocator.claim("a", ["p0"], 2, near={3, 8})
        second = asyncio.create_task(allocator.claim("b", ["p0"], 1, near={3, 8}))
        third = await asyncio.create_task(allocator.claim("c", ["p1"], 1, near={3, 8}))
        assert not second.done()
        allocator.release("a")
        return first, await second, third

    assert asyncio.run(claims()) == ((3, 8), (3,), (1,))
