"""One switch, from its launch to its end.

starting ──> standing by ──> forwarding ──> draining ──> stopping
    ^                            ^
    └────────── found ───────────┘      (left by an earlier agent)

From any state it may be stopped, or end by itself.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from p4fleet_agent.build.cache import Pin
from p4fleet_agent.hosts.processes import Process
from p4fleet_agent.ports.inventory import Way
from p4fleet_agent.ports.panel import Patch
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.switches.channel import Channel, NoAnswer
from p4fleet_api.resources.program_status import Release


class State(Enum):
    FOUND = "found"
    STARTING = "starting"
    STANDING_BY = "standing by"  # It answers, but has no ports yet.
    FORWARDING = "forwarding"
    DRAINING = "draining"  # Its ports have moved to its successor, but it can still send.
    STOPPING = "stopping"
    ENDED = "ended"  # By itself.


@dataclass(eq=False)
class Switch:
    process: Process
    release: (
        Release  # What it serves. A later one with the same artifact, ports and resources takes its place.
    )
    pin: Pin  # Of its artifact.
    state: State
    entries: str | None = None  # The name of the manifest's, once it is known to hold them.
    forwarding_since: float | None = None
    pid: int | None = None  # Of the switch itself, once that has been seen.
    ordered_at: float | None = None  # When it was given its program, if by this agent.
    is_spent: bool = False  # It is to be replaced by an empty one.
    was_spare: bool = False  # Then its patches are laid.
    links: dict[str, Way] = field(default_factory=dict)  # Of each port, when it was opened.
    indexes: dict[str, int] = field(init=False)  # Of the node's interfaces, when they were taken for it.
    checked_at: int = -1  # The count of the kernel's changes when its patches were last looked at.
    rival: str | None = None  # Another tool's filter that gets its frames first.
    pci_without_carrier: list[str] = field(default_factory=list)
    shared_cpus: tuple[int, ...] = ()  # If it has a share: those that it has been spread over.
    is_weighted: bool = False  # Likewise: whether the kernel knows its share.

    def __post_init__(self) -> None:
        self.indexes = dict(self.process.record.indexes)

    @property
    def id(self) -> str:
        return self.process.record.id

    @property
    def uid(self) -> str:
        """Its program's."""
        return self.process.record.uid

    @property
    def cpus(self) -> tuple[int, ...]:
        return self.shared_cpus or self.process.record.cpus

    @property
    def forwarded_for(self) -> float:
        return time.monotonic() - self.forwarding_since if self.forwarding_since else 0

    @property
    def patches(self) -> list[Patch]:
        record = self.process.record
        return [
            Patch.of(record.id, index, port, direct=port in record.direct)
            for index, port in enumerate(record.ports)
            if not is_pci(port)
        ]

    def patches_to(self, ways: Mapping[str, Way]) -> list[Patch]:
        """Of those ports, and with the interfaces that they have there."""
        names = ((each, ways[each.port].names) for each in self.patches if each.port in ways)
        return [each._replace(port=first, others=tuple(others)) for each, (first, *others) in names]

    @property
    def is_isolated(self) -> bool:
        """Whether it has a network namespace of its own."""
        return not self.process.record.direct

    async def find_pid(self) -> int | None:
        if self.pid is None:
            self.pid = next(iter((await self.process.lineage())[3:]), None)
        return self.pid

    async def channel(self) -> Channel:
        if pid := await self.find_pid():
            return Channel(self.process.host, pid)
        raise NoAnswer("alive")
