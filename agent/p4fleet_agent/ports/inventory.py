"""A node's interfaces, and which of the admin's ports can be used."""

import asyncio
import math
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import orjson

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.hardware import Hardware
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.pci import DRIVERS, capabilities, is_pci
from p4fleet_agent.ports.virtual import LANES, TRANSIT, is_virtual, lettered
from p4fleet_api.resources.node import Port

_ABSENCE_SECONDS = 60  # For so long, a program keeps an interface that has gone, and is not placed again.


class Link(NamedTuple):
    flags: frozenset[str]
    addresses: frozenset[str]
    master: str | None
    parent: str | None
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

    @property
    def is_aside(self) -> bool:
        """Whether it is a link's other route. We mark that with a flag to which Linux gives no meaning."""
        return "DYNAMIC" in self.flags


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


async def read_links(host: Host, with_aliases: bool = False) -> dict[str, Link]:
    """`ip` shows either their addresses or their aliases."""
    shown = await host.run("ip", "-json", "-s", "-s", "link" if with_aliases else "address", network=True)
    return {
        raw["ifname"]: Link(
            frozenset(raw["flags"]),
            frozenset(address["local"] for address in raw.get("addr_info", ())),
            raw.get("master"),
            raw.get("link"),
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


def _managing(links: Mapping[str, Link], addresses: Collection[str]) -> set[str]:
    """The interfaces with one of these addresses, and all below them: bridge and bond members, VLAN parents."""
    found = ["lo", *(name for name, link in links.items() if not link.addresses.isdisjoint(addresses))]
    for upper in found:
        below = [name for name, link in links.items() if link.master == upper]
        parent = links[upper].parent if upper in links else None
        found += [name for name in (*below, parent) if name and name not in found]
    return set(found)


class NodePorts:
    """As they were at the machine's last look."""

    def __init__(self, name: str, host: Host, panel: Panel) -> None:
        self.name = name  # The node's.
        self.panel = panel
        self.named: dict[str, Port] = {}  # By the admin.
        self.links: dict[str, Link] = {}
        self.hardware = Hardware()
        self.addresses: set[str] = set()
        self.looked = asyncio.Event()  # Set, and replaced, after each look.
        self.look_soon = asyncio.Event()
        self._host = host
        self._absent_since: dict[str, float] = {}

    async def refresh(self) -> None:
        self.links = await read_links(self._host)
        absent = (port for port in self.named if not is_pci(port) and port not in self.links)
        self._absent_since = {port: self._absent_since.get(port, time.monotonic()) for port in absent}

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
        if _managing(self.links, self.addresses) & {port, *(device.interfaces if device else ())}:
            return "it carries the node's own address, so p4fleet leaves it alone"
        if device and device.driver not in DRIVERS:
            return f"it is bound to {device.driver or 'no driver'}; run dpdk-devbind.py -b vfio-pci {port}"
        return None

    def has_just_gone(self, port: str) -> bool:
        return time.monotonic() < self._absent_since.get(port, -math.inf) + _ABSENCE_SECONDS

    def without_carrier(self, ports: Sequence[str]) -> list[str]:
        kernels = (port for port in ports if not is_pci(port))
        return [port for port in kernels if not (port in self.links and self.links[port].has_carrier)]

    def pci_capabilities(self, ports: Sequence[str]) -> tuple[str, ...]:
        devices = self.hardware.devices
        drivers = (devices[port].driver for port in ports if is_pci(port) and port in devices)
        return capabilities(drivers, self.hardware.no_iommu)
