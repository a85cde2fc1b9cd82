"""The part of a launch that all DPDK switches share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from p4fleet_agent.hosts.sandbox import Root, Sandboxed, in_place
from p4fleet_agent.ports.options import KernelOptions
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.targets.base import ARTIFACT, SPARE, Launch
from p4fleet_api.model import MIB, amount

_BESIDE_THE_HEAP = 256 * MIB  # For code, threads, and the text of the entries.


def devices(launch: Launch) -> list[str]:
    """native/ports.h says why a kernel port is a null device."""
    return [port.name if is_pci(port.name) else f"net_null{n}" for n, port in enumerate(launch.ports)]


def _has_pci(launch: Launch) -> bool:
    return any(is_pci(port.name) for port in launch.ports)


def options(launch: Launch) -> list[str]:
    # t4p4s forwards nothing unless the lcores are numbered from 0.
    words = [
        "--lcores",
        ",".join(f"{lcore}@{cpu}" for lcore, cpu in enumerate(launch.cpus)),
        "--no-telemetry",
    ]
    if launch.has_hugepages:
        shares = [each // MIB for each in launch.numa_hugepages or [amount(launch.resources.hugepages)]]
        limits = [max(each, 1) for each in shares]  # Without one, or with 0, DPDK takes more when it wants.
        words += ["--in-memory", "--socket-mem", ",".join(map(str, shares))]
        words += ["--socket-limit", ",".join(map(str, limits))]
    else:
        words += ["--no-huge", "--no-shconf", "-m", str(amount(launch.resources.memory) // MIB)]
    words += [] if _has_pci(launch) else ["--no-pci"]
    for port, device in zip(launch.ports, devices(launch), strict=True):
        if is_pci(port.name):
            words += ["-a", ",".join(filter(None, [device, port.device_args]))]
        else:
            words += ["--vdev", f"{device},no-rx=1"]
    return words


def sandboxed(
    launch: Launch,
    argv: Sequence[str],
    preload: str,
    root: Root,
    tools: Mapping[str, str],
    all_drivers: bool = False,
) -> Sandboxed:
    has_pci = _has_pci(launch)
    capabilities = ["CAP_NET_RAW"] if not all(is_pci(port.name) for port in launch.ports) else []
    capabilities += ["CAP_IPC_LOCK"] if has_pci or launch.has_hugepages else []
    capabilities += launch.pci_capabilities
    drivers = in_place("/etc/libibverbs.d") if has_pci else {}  # Mellanox's find their other half there.
    environment = {"LD_PRELOAD": preload, "RUNTIME_DIRECTORY": "/tmp", "XDG_RUNTIME_DIR": "/tmp"}
    environment |= {} if has_pci or all_drivers else {"P4FLEET_KERNEL_PORTS_ONLY": "1"}
    rings = [KernelOptions.of(port).ring_frames for port in launch.ports if not is_pci(port.name)]
    environment["P4FLEET_RINGS"] = ",".join(map(str, rings * len(launch.cpus)))
    return Sandboxed(
        (argv[0], *options(launch), "--", *argv[1:]),
        env=launch.environment | environment,
        readable={"/sys": "/sys", ARTIFACT: launch.artifact_dir},
        root=root,
        tools={**drivers, **tools},
        devices=("/dev/vfio", "/dev/infiniband") if has_pci else (),
        capabilities=tuple(dict.fromkeys(capabilities)),
        memory=amount(launch.resources.memory) + (0 if launch.has_hugepages else _BESIDE_THE_HEAP),
        hugepages=amount(launch.resources.hugepages),
    )


def as_spare(command: Sandboxed, launch: Launch, executable: str) -> Sandboxed:
    """A command from `sandboxed`, less what it knows of the program. The spare fills ARTIFACT itself."""
    environment = {name: value for name, value in command.env.items() if name not in launch.environment}
    return replace(
        command,
        argv=(executable, *command.argv[1:]),
        env=environment | {"P4FLEET_SPARE": SPARE},
        readable={inside: path for inside, path in command.readable.items() if inside != ARTIFACT},
        temporary=(ARTIFACT,),
    )


def cpu_port_line(port: int) -> str:
    """For the channel; native/cpu_port.h reads it."""
    return f"@cpu {port}"
