"""Ports for P4Links. Each is a kernel port of the patch panel, which exists only while it has a link.

A move makes before it breaks, so a port then has several interfaces. Their names differ in one letter: n and m are
its link's two lanes, and t is the transit from the old node to the new. The switch hears all, and sends on one.
"""

import re

from p4fleet_api.model import digest
from p4fleet_api.resources.program_status import Release

LANES, TRANSIT = "nm", "t"
_LETTER = 11  # Its position.


def virtual_port(uid: str, number: int) -> str:
    """The name of a program's port with this P4 number, whichever of its switches has it."""
    return f"p4v{digest(uid)[:8]}n{number}"


def is_virtual(port: str) -> bool:
    return re.fullmatch(r"p4v[0-9a-f]{8}[nmt][0-9]+", port) is not None


def lettered(name: str, letter: str) -> str:
    return f"{name[:_LETTER]}{letter}{name[_LETTER + 1 :]}"


def port_of(interface: str) -> str:
    return lettered(interface, LANES[0]) if is_virtual(interface) else interface


def all_ports(uid: str, release: Release) -> tuple[str, ...]:
    """In the order of their P4 numbers."""
    return (*release.ports, *(virtual_port(uid, number) for number in release.virtual_numbers))
