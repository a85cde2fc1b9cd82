"""A machine's switches, and with them which of its ports and CPUs are taken."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.program_spec import Resources


class Claim(NamedTuple):
    """What one switch takes of the machine."""

    uid: str  # Its program's.
    ports: Collection[str]
    cpus: Sequence[int]  # With a share, only the one that it starts on.
    resources: Resources
    is_starting: bool = True


class Roster:
    def __init__(self, cpus: Callable[[], Sequence[int]]) -> None:
        self._cpus = cpus
        self._switches: list[Switch] = []
        self._launching: list[Claim] = []
        self.changed = asyncio.Event()  # A new one takes its place whenever it is set.

    def __iter__(self) -> Iterator[Switch]:
        return iter(list(self._switches))

    def __len__(self) -> int:
        return len(self._switches)

    def of(self, uid: str) -> list[Switch]:
        return [each for each in self._switches if each.uid == uid]

    def forwarding(self, uid: str) -> Switch | None:
        """While the ports move from one switch to the next, it is still the older."""
        return next((each for each in self.of(uid) if each.state == State.FORWARDING), None)

    def claims(self) -> list[Claim]:
        return self._launching + [
            Claim(
                each.uid,
                each.process.record.ports,
                each.process.record.cpus,
                each.release.resources,
                each.state == State.STARTING,
            )
            for each in self._switches
        ]

    def free_cpus(self) -> list[int]:
        """Those that no switch has to itself. The switches with a share run on them."""
        taken = Counter(cpu for each in self.claims() if not each.resources.is_share for cpu in each.cpus)
        return list((Counter(self._cpus()) - taken).elements())

    def free_millicores(self) -> int:
        shares = (each.resources.millicores for each in self.claims() if each.resources.is_share)
        return 1000 * len(self.free_cpus()) - sum(shares)

    def add(self, switch: Switch) -> None:
        self._switches.append(switch)

    def remove(self, switch: Switch) -> None:
        self._switches = [each for each in self._switches if each is not switch]
        self.wake()

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    @asynccontextmanager
    async def claim(
        self, uid: str, ports: Collection[str], resources: Resources, near: Collection[int]
    ) -> AsyncIterator[tuple[int, ...]]:
        """Yields CPUs for a switch that is to be added meanwhile, those `near` the ports first.

        The controller may give away a port before its last switch has ended, or a CPU that a swap has
        borrowed. Here the next program waits.
        """
        while self.free_millicores() < resources.millicores or any(
            each.uid != uid and port in each.ports for each in self.claims() for port in ports
        ):
            await self.changed.wait()
        users = Counter(cpu for each in self.claims() for cpu in each.cpus)
        free = sorted(self.free_cpus(), key=lambda cpu: (cpu not in near, users[cpu]))
        self._launching.append(
            claim := Claim(uid, ports, cpus := tuple(free[: resources.own_cpus or 1]), resources)
        )
        self.wake()
        try:
            yield cpus
        finally:
            self._launching.remove(claim)
            self.wake()
