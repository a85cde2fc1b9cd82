"""Port numbers, addresses and ARP tables, as p4-utils gives them out.

Programs and their commands count on these, so even the order in which it goes through the links matters.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_interface

from p4fleet_api.model import Json
from p4fleet_api.resources.link import Neighbour, Route
from p4fleet_cli.topology import host_commands, model
from p4fleet_cli.topology.model import Host, Port, about

_CPU = "sw-cpu"  # p4-utils' bridge, to which each CPU port is a link like any other.
_FIRST = IPv4Address("10.0.0.0")
_INTERFACE = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,14}")


@dataclass
class Plug:
    """One end of a link. What the file leaves open is filled in here."""

    node: str
    is_host: bool = False
    port: int | None = None
    interface: str | None = None
    mac: str | None = None
    address: str | None = None


@dataclass(frozen=True)
class Cable:
    plugs: tuple[Plug, Plug]
    conditions: Json


def _natural(name: str) -> list[str | int]:
    """So that s2 comes before s10."""
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _in_order(cables: list[Cable]) -> list[Plug]:
    ordered = sorted(cables, key=lambda cable: [_natural(plug.node) for plug in cable.plugs])
    return [plug for cable in ordered for plug in cable.plugs]


def _take_lowest(taken: set[int]) -> int:
    taken.add(number := next(each for each in itertools.count(1) if each not in taken))
    return number


def number_ports(cables: list[Cable], with_cpu: Collection[str]) -> dict[str, int]:
    """Returns the CPU ports."""
    to_cpu = [Cable((Plug(name), Plug(_CPU)), {}) for name in with_cpu]
    plugs = [plug for plug in _in_order(to_cpu + cables) if not plug.is_host]
    given = [Port(plug.node, plug.port) for plug in plugs if plug.port is not None]
    model.check_ends(given, ())
    taken = defaultdict[str, set[int]](set)
    for port in given:
        taken[port.switch].add(port.number)
    for plug in plugs:
        plug.port = _take_lowest(taken[plug.node]) if plug.port is None else plug.port
    return {cable.plugs[0].node: cable.plugs[0].port or 0 for cable in to_cpu}


def _host_links(cables: list[Cable], with_cpu: Collection[str]) -> Iterator[tuple[Plug, Plug]]:
    """Each host with its switch, in the order of Mininet's graph: by when the lesser name first had a link."""
    nodes = list(dict.fromkeys([*with_cpu, *(plug.node for cable in cables for plug in cable.plugs)]))
    for cable in sorted(cables, key=lambda cable: nodes.index(min(plug.node for plug in cable.plugs))):
        switch, host = sorted(cable.plugs, key=lambda plug: plug.is_host)
        if switch.is_host:
            raise ValueError(f"with an assignment_strategy, {switch.node} must be linked to a switch")
        if host.is_host:
            yield host, switch


def apply_strategy(
    strategy: str, cables: list[Cable], device_ids: Mapping[str, int | None], with_cpu: Collection[str]
) -> dict[str, str]:
    """Gives addresses to both ends of each host's link. Returns the hosts' default routes."""
    used = {each for each in device_ids.values() if each is not None}
    ids = {
        name: _take_lowest(used) if (given := device_ids[name]) is None else given
        for name in sorted(device_ids, key=_natural)
    }
    if len(used) < len(ids):
        raise ValueError("two switches have the same device_id")
    taken = defaultdict[int, set[int]](set)  # The hosts' numbers, by switch or, under l2, all together.
    routes = {}
    # A host that is named hN has the number N, and the others take what is left.
    for host, switch in sorted(_host_links(cables, with_cpu), key=lambda ends: _number_of(ends[0]) is None):
        area = 0 if strategy == "l2" else ids[switch.node]
        if (number := _number_of(host)) in taken[area]:
            raise ValueError(f"host {host.node} would have another host's address; rename it")
        taken[area].add(number := _take_lowest(taken[area]) if number is None else number)
        if number > (65534 if strategy == "l2" else 253) or (strategy == "l3" and area > 253):
            raise ValueError(f"the {strategy} strategy has no address for host {host.node} at {switch.node}")
        subnet = _FIRST + (area << 16 | number << 8 if strategy == "l3" else area << 8)
        address, gateway = (subnet + 2, subnet + 1) if strategy == "l3" else (subnet + number, subnet + 254)
        host.mac, switch.mac = (f"00:0{side}:{address.packed.hex(':')}" for side in (0, 1))
        host.address = f"{address}/{16 if strategy == 'l2' else 24}"
        if strategy != "l2":
            switch.address, routes[host.node] = f"{gateway}/24", f"via {gateway}"
    return routes


def _number_of(host: Plug) -> int | None:
    return int(host.node[1:]) if re.fullmatch(r"h\d+", host.node) else None


def hosts_of(
    cables: list[Cable], default_routes: Mapping[str, str | None], knows_subnet: bool, knows_gateway: bool
) -> dict[str, Host]:
    plugs = _in_order(cables)
    addressed = _address_the_rest(plugs)
    subnets = defaultdict[object, list[Neighbour]](list)
    for plug, itself in addressed:
        if plug.is_host:
            subnets[ip_interface(str(plug.address)).network].append(itself)
    # Under `mixed` a switch has its address on several ports, and the last of them counts.
    gateways = {itself.address: itself for _, itself in addressed}
    hosts = {}
    for plug, itself in addressed:
        if not plug.is_host:
            continue
        with about(f"host {plug.node}"):
            interface = plug.interface or f"{plug.node}-eth{plug.port or 0}"
            if not _INTERFACE.fullmatch(interface):
                raise ValueError(
                    f"Linux takes no interface named {interface}; give its link intfName1 or intfName2"
                )
            route = _default_route(default_routes[plug.node], interface)
            known = [gateways[route.via]] if knows_gateway and route and route.via in gateways else []
            known += subnets[ip_interface(str(plug.address)).network] if knows_subnet else []
            neighbours = tuple({each.address: each for each in known if each is not itself}.values())
            routes = (route,) if route else ()
            hosts[plug.node] = Host(plug.node, str(plug.address), itself.mac, routes, neighbours, interface)
    return hosts


def _address_the_rest(plugs: list[Plug]) -> list[tuple[Plug, Neighbour]]:
    """Each end that has an address, by its node's name. p4-utils draws a missing MAC address at random."""
    for plug in plugs:
        with about(plug.node):
            plug.address = plug.address and model.with_prefix(plug.address)
            plug.mac = plug.mac and host_commands.checked_mac(plug.mac)
    taken = {
        int(ip_interface(plug.address).ip) - int(_FIRST) for plug in plugs if plug.is_host and plug.address
    }
    addressed = []
    for plug in plugs:
        if plug.is_host and not plug.address:
            plug.address = f"{_FIRST + _take_lowest(taken)}/8"
        if plug.address:
            ip = ip_interface(plug.address).ip
            mac = plug.mac or f"02:0{int(not plug.is_host)}:{ip.packed[-4:].hex(':')}"
            addressed.append((plug, Neighbour(address=str(ip), mac=mac)))
    return sorted(addressed, key=lambda each: _natural(each[0].node))


def _default_route(written: str | None, interface: str) -> Route | None:
    if not written:
        return None
    with about(f'its defaultRoute "{written}"'):
        route = host_commands.read(
            f"ip route add default {'' if ' ' in written else 'dev '}{written}", interface
        )
    assert isinstance(route, Route)
    return route
