"""A place where workloads can run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from p4fleet_controller.placement.selectors import Labels, Taint


@dataclass(frozen=True, slots=True)
class SwitchOffer:
    """What a node's agent reports."""

    agent: str
    alive: bool
    compilers: frozenset[str]
    ports: tuple[str, ...]
    cached: frozenset[str] = frozenset()
    toolchains: Mapping[str, frozenset[str]] = field(
        default_factory=dict
    )  # By each of its names, its compilers.

    def has(self, compiler: str, toolchain: str | None) -> bool:
        return compiler in (self.toolchains.get(toolchain, ()) if toolchain else self.compilers)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Labels = field(default_factory=dict)
    allocatable: Mapping[str, int] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    attach_limits: Mapping[str, int] = field(default_factory=dict)  # By volume driver.
    runs_pods: bool = True  # An SSH host does not.
    offer: SwitchOffer | None = None
