"""Joins a switch to its ports, and keeps it joined as interfaces change."""

from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.ports.inventory import NodePorts, Way, way_of
from p4fleet_agent.ports.options import KernelOptions
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.switches.channel import NoAnswer, Opening
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import Port
from p4fleet_api.server.tasks import all_of

_GONE = 0  # No interface has this index.


async def check_ports(node: NodePorts, ports: Sequence[str], trust_last_look: bool = False) -> None:
    if not trust_last_look or any(map(node.fault, ports)):
        await node.refresh()
    for port in ports:
        if fault := node.fault(port):
            raise DeployError(Reason.PORT_MISSING, f"port {port} of {node.name}: {fault}")


async def take_ports(node: NodePorts, switch: Switch, ports: Sequence[str]) -> None:
    uid = switch.uid
    node.panel.hold(uid, list(filter(is_virtual, ports)))  # Their links make them fit for the panel.
    if not (ports := [port for port in ports if not is_virtual(port)]):
        return
    await all_of(node.panel.take(uid, ports), check_ports(node, ports))
    links = {port: node.links[port] for port in ports if port in node.links}
    if closed := [port for port, link in links.items() if not link.takes_all_frames]:
        await node.panel.set_up(closed)
    switch.indexes |= {port: link.number for port, link in links.items()}


def links_of(node: NodePorts, switch: Switch) -> dict[str, Way]:
    return {each.port: way for each in switch.patches if (way := way_of(each.port, node.links))}


async def _look_for_damage(node: NodePorts, switch: Switch) -> None:
    """Another tool may remove a redirect, or promiscuous mode. A port that it has set down stays down."""
    ports = ((port, node.links[port]) for port in switch.links if port in node.links and not is_virtual(port))
    await node.panel.set_up([port for port, link in ports if link.is_up and not link.takes_all_frames])
    for port in await node.panel.disconnected(switch.patches_to(switch.links)):
        switch.links.pop(port, None)


async def follow_links(node: NodePorts, switch: Switch) -> None:
    """Opens the ports of a switch that forwards again, if one has a new MTU, has come back or is damaged.

    Only the switch can tell whether its PCI ports have a carrier.
    """
    for port in switch.indexes.keys() - node.links.keys():  # Even with its old index, it comes back bare.
        switch.indexes[port] = _GONE
        switch.links.pop(port, None)
    if (changes := node.panel.kernel.changes) != switch.checked_at or not switch.links:
        await _look_for_damage(node, switch)
        if not links_of(node, switch).items() <= switch.links.items():
            await open_ports(node, switch)
        # A virtual port's own filters are for its link to speak of.
        ends = [start for each in switch.patches for start, _ in each.redirects if not is_virtual(start)]
        switch.rival, switch.checked_at = await node.panel.filters.rival(ends), changes
    if any(map(is_pci, switch.release.ports)):
        with suppress(NoAnswer):  # What silence means is for the watchdog to say.
            switch.pci_without_carrier = await (await switch.channel()).without_carrier()


async def open_ports(node: NodePorts, switch: Switch) -> None:
    """A link may be deleted at any moment, which is no fault of the switch's."""
    while True:
        links = dict(links_of(node, switch).items() - switch.links.items())
        try:
            await _open_ports(node, switch, links)
            break
        except HostError:
            await node.refresh()
            if not any(is_virtual(port) for port, _ in links.items() - links_of(node, switch).items()):
                raise
    for way in links.values():
        node.on_joined(way.names[0])


async def _open_ports(node: NodePorts, switch: Switch, links: dict[str, Way]) -> None:
    record = switch.process.record
    patches = [each for each in switch.patches if each.port in links]
    if remade := [
        each
        for each in patches
        if switch.indexes.get(each.port) not in (None, links[each.port].interfaces[0][1])
    ]:
        if direct := [each.port for each in remade if not each.outer]:
            raise DeployError(Reason.PORT_MISSING, f"port {direct[0]} of {node.name} was made again")
        await take_ports(node, switch, [each.port for each in remade])
    openings = [
        _opening(record.ports.index(each.port), each.inner, links[each.port].mtu, node.named.get(each.port))
        for each in patches
    ]
    await (await switch.channel()).open(openings)
    switch.state = State.FORWARDING  # As a later agent would find it. From now on it may have frames.
    node.panel.hold(switch.uid, [name for way in links.values() for name in way.names if is_virtual(name)])
    await node.panel.connect(switch.patches_to(links))
    if node.without_carrier(switch.release.ports):  # They may have been down until now.
        await node.refresh()
    switch.links |= links


def _opening(position: int, interface: str, mtu: int, port: Port | None) -> Opening:
    return Opening(position, interface, mtu, *KernelOptions.of(port))
