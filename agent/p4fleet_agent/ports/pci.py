"""Ports that are PCI devices. A switch opens those itself."""

import re
from collections.abc import Iterable, Sequence

_MELLANOX = ("mlx4_core", "mlx5_core")  # These share the device with the kernel.
DRIVERS = ("vfio-pci", *_MELLANOX)


def is_pci(port: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", port) is not None


def probe_order(ports: Sequence[str]) -> list[str]:
    """The order in which DPDK numbers them: PCI devices by address, then the others as given."""
    return sorted(filter(is_pci, ports)) + [port for port in ports if not is_pci(port)]


def capabilities(drivers: Iterable[str], no_iommu: bool) -> tuple[str, ...]:
    """What DPDK's guides ask for besides CAP_IPC_LOCK. The kernel adds CAP_SYS_RAWIO, to open a device with no IOMMU."""
    needed: set[str] = set()
    for driver in drivers:
        if driver in _MELLANOX:
            needed |= {"CAP_NET_RAW", "CAP_NET_ADMIN"}
        elif no_iommu:
            needed |= {"CAP_DAC_READ_SEARCH", "CAP_SYS_ADMIN", "CAP_SYS_RAWIO"}
    return tuple(sorted(needed))
