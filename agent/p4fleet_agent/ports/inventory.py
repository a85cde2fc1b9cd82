"""A node's interfaces, and which of the admin's ports can be used."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from p4fleet_agent.hosts.hardware import Hardware
from p4fleet_agent.ports.kernel import Link, Part
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.pci import DRIVERS, capabilities, is_pci
from p4fleet_agent.ports.virtual import LANES, TRANSIT, is_virtual, lettered, port_of
from p4fleet_api.resources.node import Port

_ABSENCE_SECONDS = 60  # For so long, a program keeps an interface that has gone, and is not placed again.


class Way(NamedTuple):
    """A port's interfaces, each with its index. Frames leave by the first."""

    interfaces: tuple[tuple[str, int], ...]
    mtu: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.interfaces)


def way_of(port: str, links: Mapping[str, Link]) -> Way | None:
    """An interface of a virtual port counts once its link has set it up."""
    if not is_virtual(port):
        return Way(((port, links[port].number),), links[port].mtu) if port in links else None
    names = (lettered(port, letter) for letter in LANES + TRANSIT)
    ready = [name for name in names if name in links and links[name].takes_all_frames]
    if ready in ([], [lettered(port, TRANSIT)]):
        return None
    ready.sort(key=lambda name: links[name].is_aside)
    return Way(tuple((name, links[name].number) for name in ready), links[ready[0]].mtu)


def tunnel_address(addresses: Collection[str]) -> str | None:
    """Only IPv4 cuts a tunnel's packets into fragments, which keeps a link's MTU on any network."""
    return min((each for each in addresses if ":" not in each and not each.startswith("127.")), default=None)


def _managing(links: Mapping[str, Link], addresses: Collection[str]) -> set[int]:
    """By index, the interfaces with one of these addresses, and all below: bridge and bond members, VLAN parents."""
    found = [
        link
        for name, link in links.items()
        if name == "lo"
        or (link.addresses and any(each.partition("/")[0] in addresses for each in link.addresses))
    ]
    for upper in found:
        below = (
            each for each in links.values() if upper.number == each.master or upper.parent == each.number
        )
        found += [each for each in below if each not in found]
    return {each.number for each in found}


class NodePorts:
    def __init__(self, name: str, panel: Panel) -> None:
        self.name = name  # The node's.
        self.panel = panel
        self.named: dict[str, Port] = {}  # By the admin.
        self.hardware = Hardware()
        self.addresses: set[str] = set()
        self.looked = asyncio.Event()  # Set, and replaced, after each of the machine's looks.
        self.look_soon = asyncio.Event()
        self.on_joined: Callable[[str], None] = lambda interface: None  # A switch has begun to use it.
        self._absent_since: dict[str, float] = {}
        self._managed_by: tuple[object, set[int]] = None, set()
        self._watches: dict[asyncio.Event, Collection[str]] = {}
        panel.kernel.listeners.append(self._on_event)

    @property
    def links(self) -> Mapping[str, Link]:
        return self.panel.kernel.links

    async def refresh(self) -> None:
        await self.panel.kernel.look(*(port for port in self.named if not is_pci(port)))
        absent = (port for port in self.named if not is_pci(port) and port not in self.links)
        self._absent_since = {port: self._absent_since.get(port, time.monotonic()) for port in absent}

    def has_looked(self) -> None:
        for each in (self.looked, *self._watches):
            each.set()
        self.looked = asyncio.Event()

    @contextmanager
    def watching(self, ports: Collection[str]) -> Iterator[asyncio.Event]:
        """Set after each look, and at once when one of these that is virtual changes."""
        self._watches[changed := asyncio.Event()] = ports
        try:
            yield changed
        finally:
            del self._watches[changed]

    def _on_event(self, interface: str, part: Part) -> None:
        if part != "queue" and is_virtual(interface):
            port = port_of(interface)
            for changed, ports in self._watches.items():
                if port in ports:
                    changed.set()

    @property
    def direct(self) -> dict[str, str]:
        """The kernel ports that a switch must open itself, and why."""
        reasons = {
            name: "the P4Node says so" if port.direct else self.panel.lack
            for name, port in self.named.items()
        }
        return {name: reason for name, reason in reasons.items() if reason and not is_pci(name)}

    def fault(self, port: str) -> str | None:
        """Why this port cannot be used, if it cannot."""
        device = self.hardware.devices.get(port) if is_pci(port) else None
        if port not in self.named:
            return "it is not among the P4Node's ports"
        if is_pci(port) and device is None:
            return "there is no such PCI device; see lspci -D"
        if not is_pci(port) and port not in self.links:
            return "there is no such interface; see ip link"
        own = (
            self.links[each].number
            for each in (port, *(device.interfaces if device else ()))
            if each in self.links
        )
        if not self._managing().isdisjoint(own):
            return "it carries the node's own address, so p4fleet leaves it alone"
        if device and device.driver not in DRIVERS:
            return f"it is bound to {device.driver or 'no driver'}; run dpdk-devbind.py -b vfio-pci {port}"
        return None

    def _managing(self) -> set[int]:
        """It looks at every interface, so it is kept until one changes."""
        if (inputs := (self.panel.kernel.changes, self.addresses)) != self._managed_by[0]:
            self._managed_by = inputs, _managing(self.links, self.addresses)
        return self._managed_by[1]

    def has_just_gone(self, port: str) -> bool:
        return time.monotonic() < self._absent_since.get(port, -math.inf) + _ABSENCE_SECONDS

    def without_carrier(self, ports: Sequence[str]) -> list[str]:
        kernels = (port for port in ports if not is_pci(port))
        return [port for port in kernels if not (port in self.links and self.links[port].has_carrier)]

    def pci_capabilities(self, ports: Sequence[str]) -> tuple[str, ...]:
        devices = self.hardware.devices
        drivers = (devices[port].driver for port in ports if is_pci(port) and port in devices)
        return capabilities(drivers, self.hardware.no_iommu)
