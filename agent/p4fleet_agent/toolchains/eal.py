"""The part of a launch that all DPDK switches share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from p4fleet_agent.sandbox import Sandboxed
from p4fleet_api.model import MIB, amount
from p4fleet_api.resources.node import Port
from p4fleet_api.resources.program import Resources

# Where things are inside a switch's sandbox.
ARTIFACT = "/artifact"
_CONTROL = "/control"


def is_pci(port: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", port) is not None


def probe_order(ports: Sequence[str]) -> list[str]:
    """The order in which DPDK numbers them: PCI devices by address, then the others as given."""
    return sorted(filter(is_pci, ports)) + [port for port in ports if not is_pci(port)]


@dataclass(frozen=True)
class Launch:
    artifact_dir: str
    control_dir: str
    options: tuple[str, ...]
    ports: tuple[Port, ...]
    cpus: tuple[int, ...]
    resources: Resources

    @property
    def devices(self) -> list[str]:
        return [port.name if is_pci(port.name) else f"net_af_packet{n}" for n, port in enumerate(self.ports)]

    @property
    def has_pci(self) -> bool:
        return any(is_pci(port.name) for port in self.ports)

    def eal_options(self) -> list[str]:
        # t4p4s forwards nothing unless the lcores are numbered from 0.
        options = [
            "--lcores",
            ",".join(f"{lcore}@{cpu}" for lcore, cpu in enumerate(self.cpus)),
            "--no-telemetry",
        ]
        if hugepages := amount(self.resources.hugepages) // MIB:
            options += ["--in-memory", "-m", str(hugepages)]
        else:
            options += ["--no-huge", "--no-shconf", "-m", str(amount(self.resources.memory) // MIB)]
        options += [] if self.has_pci else ["--no-pci"]
        for port, device in zip(self.ports, self.devices, strict=True):
            extra = f",{port.device_args}" if port.device_args else ""
            if is_pci(port.name):
                options += ["-a", device + extra]
            else:
                options += ["--vdev", f"{device},iface={port.name},qpairs={len(self.cpus)}{extra}"]
        return options

    def sandboxed(
        self,
        binary: str,
        arguments: Sequence[str],
        preload: str,
        readable: Mapping[str, str],
        on_node: bool,
        all_drivers: bool = False,
    ) -> Sandboxed:
        capabilities = ["CAP_NET_RAW"] if not all(is_pci(port.name) for port in self.ports) else []
        capabilities += ["CAP_IPC_LOCK"] if self.has_pci or amount(self.resources.hugepages) else []
        drivers = {} if self.has_pci or all_drivers else {"P4FLEET_KERNEL_PORTS_ONLY": "1"}
        return Sandboxed(
            (binary, *self.eal_options(), "--", *arguments),
            env={"LD_PRELOAD": preload, "RUNTIME_DIRECTORY": "/tmp", "XDG_RUNTIME_DIR": "/tmp", **drivers},
            readable={"/sys": "/sys", ARTIFACT: self.artifact_dir, _CONTROL: self.control_dir, **readable},
            devices=("/dev/vfio", "/dev/infiniband") if self.has_pci else (),
            capabilities=tuple(capabilities),
            network=True,
            on_node=on_node,
        )
