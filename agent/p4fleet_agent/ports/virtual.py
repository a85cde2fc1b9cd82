"""Ports for P4Links. Each is a kernel port of the patch panel, which exists only while it has a link."""

import re

from p4fleet_api.model import digest
from p4fleet_api.resources.program import Release


def virtual_port(uid: str, number: int) -> str:
    """The interface for a program's port with this P4 number, whichever of its switches has it."""
    return f"p4v{digest(uid)[:8]}n{number}"


def is_virtual(port: str) -> bool:
    return re.fullmatch(r"p4v[0-9a-f]{8}n[0-9]+", port) is not None


def all_ports(uid: str, release: Release) -> tuple[str, ...]:
    """In the order of their P4 numbers."""
    return (*release.ports, *(virtual_port(uid, number) for number in release.virtual_numbers))
