"""Ports that are PCI devices. A switch opens those itself."""

import re
from collections.abc import Sequence


def is_pci(port: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", port) is not None


def probe_order(ports: Sequence[str]) -> list[str]:
    """The order in which DPDK numbers them: PCI devices by address, then the others as given."""
    return sorted(filter(is_pci, ports)) + [port for port in ports if not is_pci(port)]
