"""Joins a switch to its ports, and keeps it joined as interfaces change."""

import time
from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.ports.options import KernelOptions
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.switches.channel import NoAnswer, Opening
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import Port
from p4fleet_api.server.tasks import all_of

_CHECK_SECONDS = 3
_GONE = 0  # No interface has this index.


async def check_ports(machine: Machine, ports: Sequence[str], trust_last_look: bool = False) -> None:
    if not trust_last_look or any(map(machine.port_fault, ports)):
        await machine.refresh_links()
    for port in ports:
        if fault := machine.port_fault(port):
            raise DeployError(Reason.PORT_MISSING, f"port {port} of {machine.name}: {fault}")


async def take_ports(machine: Machine, switch: Switch, ports: Sequence[str]) -> None:
    uid = switch.process.record.uid
    machine.panel.hold(uid, list(filter(is_virtual, ports)))  # Their links make them fit for the panel.
    if not (ports := [port for port in ports if not is_virtual(port)]):
        return
    await all_of(machine.panel.take(uid, ports), check_ports(machine, ports))
    links = {port: machine.links[port] for port in ports if port in machine.links}
    if closed := [port for port, link in links.items() if not link.takes_all_frames]:
        await machine.panel.set_up(closed)
    switch.indexes |= {port: link.number for port, link in links.items()}


def links_of(machine: Machine, switch: Switch) -> dict[str, tuple[int, int]]:
    """A virtual port counts once its link has set it up."""
    links = machine.links
    return {
        each.port: (links[each.port].number, links[each.port].mtu)
        for each in switch.patches
        if each.port in links and (links[each.port].takes_all_frames or not is_virtual(each.port))
    }


async def take_traffic(machine: Machine, switch: Switch) -> None:
    """Opens its ports, and moves them from the program's other switch. That one can still send on them."""
    others = [each for each in machine.switches.of(switch.process.record.uid) if each is not switch]
    for other in others:
        other.links = {}  # Should the move fail half way, it must be joined to its ports again.
    await open_ports(machine, switch)
    for other in others:
        other.state = State.DRAINING


async def look_for_damage(machine: Machine, switch: Switch) -> None:
    """Another tool may remove a redirect, or promiscuous mode. A port that it has set down stays down."""
    if not switch.has_channel or time.monotonic() < switch.checked_at + _CHECK_SECONDS:
        return
    switch.checked_at = time.monotonic()
    joined = [each for each in switch.patches if each.port in switch.links and each.port in machine.links]
    if deaf := [each.port for each in joined if machine.links[each.port].flags & {"UP", "PROMISC"} == {"UP"}]:
        await machine.panel.set_up(deaf)
    for port in await machine.panel.disconnected(joined):
        switch.links.pop(port, None)


async def follow_links(machine: Machine, switch: Switch) -> None:
    """Opens the ports of a switch that forwards again, if one has a new MTU or has come back.

    Only the switch can tell whether its PCI ports have a carrier.
    """
    for port in switch.indexes.keys() - machine.links.keys():  # Even with its old index, it comes back bare.
        switch.indexes[port] = _GONE
        switch.links.pop(port, None)
    if switch.has_channel and not links_of(machine, switch).items() <= switch.links.items():
        await open_ports(machine, switch)
    if switch.has_channel and any(map(is_pci, switch.release.ports)):
        with suppress(NoAnswer):  # What silence means is for the watchdog to say.
            switch.pci_without_carrier = await (await switch.channel()).without_carrier()


async def open_ports(machine: Machine, switch: Switch) -> None:
    """A link may be deleted at any moment, which is no fault of the switch's."""
    while True:
        links = links_of(machine, switch)
        try:
            await _open_ports(machine, switch, links)
            break
        except HostError:
            await machine.refresh_links()
            if not any(is_virtual(port) for port, _ in links.items() - links_of(machine, switch).items()):
                raise
    if switch.release.virtual_ports:
        machine.look_soon()  # So that its links are reported as joined.


async def _open_ports(machine: Machine, switch: Switch, links: dict[str, tuple[int, int]]) -> None:
    record = switch.process.record
    patches = [each for each in switch.patches if each.port in links]
    if remade := [
        each for each in patches if switch.indexes.get(each.port) not in (None, links[each.port][0])
    ]:
        if direct := [each.port for each in remade if not each.outer]:
            raise DeployError(Reason.PORT_MISSING, f"port {direct[0]} of {machine.name} was made again")
        await take_ports(machine, switch, [each.port for each in remade])
    openings = [
        _opening(record.ports.index(each.port), each.inner, links[each.port][1], machine.ports.get(each.port))
        for each in patches
    ]
    await (await switch.channel()).open(openings)
    switch.state = State.FORWARDING  # As a later agent would find it. From now on it may have frames.
    await machine.panel.connect(patches)
    if record.polls and machine.settings.polling_nice:
        await machine.host.renice(switch.process.pid, machine.settings.polling_nice)
    if machine.without_carrier(switch.release.ports):  # They may have been down until now.
        await machine.refresh_links()
    switch.links = links


def _opening(position: int, interface: str, mtu: int, port: Port | None) -> Opening:
    return Opening(position, interface, mtu, *KernelOptions.of(port))
