"""What a machine has left for a switch that is to run beside the one that it replaces."""

from collections.abc import Collection
from dataclasses import dataclass

from p4fleet_agent.hosts.hardware import Memory
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.switches.roster import Roster
from p4fleet_api.model import MIB, amount
from p4fleet_api.resources.program_spec import cores_text
from p4fleet_api.resources.program_status import Release


@dataclass(frozen=True)
class Room:
    millicores: int
    memory: int
    hugepages: int
    direct: Collection[str] = ()  # The kernel ports that are, or would be, opened by a switch itself.
    held: Collection[str] = ()  # The ports that other programs' switches have.
    is_lent: bool = False  # Another program has two switches, so there will soon be more.

    def exclusive_port(self, old: Release, new: Release) -> str | None:
        """Why the two cannot both have their ports, if they cannot."""
        for port in (*new.ports, *old.ports):
            if is_pci(port) or port in self.direct:
                return (
                    f"{port} is a {'PCI' if is_pci(port) else 'direct'} port, which has one switch at a time"
                )
        return None

    def shortage(self, new: Release) -> str | None:
        wanted = new.resources
        for what, needed, free, text in (
            ("CPUs", wanted.millicores, self.millicores, cores_text),
            ("memory", amount(wanted.memory), self.memory, _bytes_text),
            ("hugepages", amount(wanted.hugepages), self.hugepages, _bytes_text),
        ):
            if needed > max(free, 0):
                return f"the node had no room for both ({what}: {text(needed)} needed, {text(max(free, 0))} free)"
        return None


def _bytes_text(size: int, /) -> str:
    return f"{size // MIB}Mi"


def room_for(roster: Roster, direct_ports: Collection[str], uid: str, memory: Memory) -> Room:
    """A switch may use all the memory that it asked for, and one that starts has yet to take any."""
    claims = roster.claims()
    starting = [each.resources for each in claims if each.is_starting]
    others = [each for each in claims if each.uid != uid]
    opened = (patch.port for each in roster.of(uid) for patch in each.patches if not patch.outer)
    return Room(
        millicores=roster.free_millicores(),
        memory=min(
            memory.total - sum(amount(each.resources.memory) for each in claims),
            memory.available - sum(amount(each.memory) for each in starting),
        ),
        hugepages=memory.free_hugepages - sum(amount(each.hugepages) for each in starting),
        direct={*direct_ports, *opened},
        held={port for each in others for port in each.ports},
        is_lent=len({each.uid for each in others}) < len(others),
    )
