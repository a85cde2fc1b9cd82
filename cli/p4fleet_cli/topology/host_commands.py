"""Reads a host's `route`, `ip route` and `arp` commands as routes and neighbours. None of them is ever run."""

import re
from ipaddress import ip_address, ip_network

from p4fleet_api.resources.link import Neighbour, Route

_TO, _VIA, _DEVICE = r"(?P<to>default|[\da-fA-F.:/]+)", r"(?P<via>\S+)", r"(?P<device>[^\s;&|]+)"
_ADDRESSES = r"(?P<address>\S+) (?P<mac>\S+)"
_ROUTES = (
    rf"route add (-net |-host )?{_TO}( netmask (?P<mask>\S+))?( (gw|gateway) {_VIA})?( (dev )?{_DEVICE})?",
    rf"ip (-[46] )?route (add|replace) (to )?{_TO}( via {_VIA})?( dev {_DEVICE})?",
    rf"ip (-[46] )?route (add|replace) (to )?{_TO} dev {_DEVICE} via {_VIA}",
)
_NEIGHBOURS = (rf"arp (-i {_DEVICE} )?-s {_ADDRESSES}", rf"arp -s {_ADDRESSES} -i {_DEVICE}")
_MAC = re.compile(r"[\da-f]{2}(:[\da-f]{2}){5}", re.IGNORECASE | re.ASCII)


def checked_mac(text: str) -> str:
    if not _MAC.fullmatch(text):
        raise ValueError(f"'{text}' is no MAC address")
    return text.lower()


def read(command: str, interface: str = "eth0") -> Route | Neighbour:
    """Raises ValueError, with the reason."""
    if found := _parts(_ROUTES, command, interface):
        via = ip_address(found["via"]) if found["via"] else None
        to = found["to"] + (f"/{found['mask']}" if found.get("mask") else "")
        everything = "::/0" if (via.version == 6 if via else "-6" in command.split()) else "0.0.0.0/0"
        return Route(to=str(ip_network(everything if to == "default" else to)), via=str(via) if via else None)
    if found := _parts(_NEIGHBOURS, command, interface):
        return Neighbour(address=str(ip_address(found["address"])), mac=checked_mac(found["mac"]))
    raise ValueError(
        "p4fleet takes only `route add` and `ip route add`, with a gateway and a device, and `arp -s`; "
        "leave it out, and run it in the pod yourself"
    )


def _parts(forms: tuple[str, ...], command: str, interface: str) -> dict[str, str] | None:
    line = " ".join(command.split())
    found = next(filter(None, (re.fullmatch(form, line) for form in forms)), None)
    if found and found["device"] not in (None, interface):
        raise ValueError(f"a host has no interface {found['device']}, only {interface}")
    return found.groupdict("") if found else None
