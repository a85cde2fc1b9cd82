"""The agent's flags. Each is also a P4FLEET_* variable; lists are comma-separated."""

import socket
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, field_validator
from pydantic_settings import NoDecode

from p4fleet_agent.targets import FAMILIES
from p4fleet_api.model import amount
from p4fleet_api.resources.link import UDP_PORT
from p4fleet_api.resources.toolchain import Reference
from p4fleet_api.server.service import ServiceSettings

T = TypeVar("T")


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Several = Annotated[tuple[T, ...], NoDecode, BeforeValidator(_split)]
Bytes = Annotated[int, BeforeValidator(amount)]


class Settings(ServiceSettings):
    """Compiles, launches and supervises the programs of one node."""

    node_name: str = Field(default_factory=socket.gethostname)
    """This node's name in Kubernetes."""
    http_port: int = 8412
    """The port for probes, metrics, /programs, /latency and streams."""
    state_dir: Path = Path("/var/lib/p4fleet")
    """Where artifacts, logs and the latency history go."""
    ports: Several[str] = ()
    """The interfaces and PCI addresses that programs may take."""
    cpus: Several[int] = ()
    """The CPUs that switches may take. Default: all but the first."""
    node_addresses: Several[str] = ()
    """The node's own addresses. Their interfaces are never ports. Links use the lowest IPv4 one."""
    vxlan_port: int = Field(UDP_PORT, ge=1, le=65535)
    """The UDP port of links between nodes. A link between two that differ takes the lower."""
    toolchains: Several[str] = ()
    """Images with compilers and switches, which come before the node's own."""
    image_pull_secrets: Several[str] = ()
    """Secrets in p4fleet's namespace, with logins for their registries."""
    image_dir: Path | None = None
    """Where images are unpacked. Agents on one machine may share it. Default: in the state folder."""
    source_roots: Several[str] = ()
    """Folders besides the t4p4s checkout in which nodePath is looked up."""
    extra_compilers: Several[str] = ()
    """More compilers to allow, as NAME=FAMILY: p4c-dpdk-next=p4c-dpdk."""
    extra_options: Several[str] = ()
    """More options to allow, as COMPILER:OPTION: t4p4s.sh:cflags."""
    compile_jobs: int = Field(2, ge=1)
    """How many programs may compile at once."""
    compile_seconds: float = Field(900, gt=0)
    """How long a compile may take."""
    compile_memory: Bytes = 4 << 30
    """How much address space each process of a compile may use."""
    start_seconds: float = Field(60, gt=0)
    """How long a switch may take to start."""
    spares: int = Field(2, ge=0, le=64)
    """How many switches wait, started, for a program. Each takes memory, and makes one launch faster."""
    cache_size: Bytes = 2 << 30
    """The most that artifacts and compiler caches take, beyond those in use."""
    log_size: Bytes = 8 << 20
    """The size past which a log is cut down to its start and its end."""
    heartbeat_seconds: float = Field(10, gt=0)
    """How often the node's Lease is renewed. Keep it at a sixth of the controller's grace."""
    in_pod: bool = False
    """The agent runs in a hostPID pod: the node's own files are those of process 1."""
    pod_name: str | None = None
    """The agent's own pod, by which the API server's proxy reaches it with streams."""
    network_namespace: str | None = None
    """A file such as /proc/PID/ns/net, if the node is only that namespace of a shared machine."""
    polling: bool = True
    """Whether t4p4s polls its ports at full speed. If false, it sleeps while no frame comes."""
    polling_nice: int = Field(0, ge=0, le=19)
    """The nice value for switches that poll at full speed, on a machine with no CPU to spare."""

    @field_validator("toolchains")
    @classmethod
    def _image_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            Reference.parse(name)
        return names

    @field_validator("extra_compilers")
    @classmethod
    def _known_families(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        for pair in pairs:
            if pair.partition("=")[2] not in FAMILIES:
                raise ValueError(f"{pair} is not NAME=FAMILY, with one of {', '.join(FAMILIES)}")
        return pairs
