"""A machine's switches, and with them which of its ports and CPUs are taken."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.program_spec import Resources


class Share(NamedTuple):
    """What one switch takes of the machine."""

    uid: str  # Its program's.
    ports: Collection[str]
    cpus: Sequence[int]
    resources: Resources
    is_starting: bool = True


class Roster:
    def __init__(self, cpus: Callable[[], Sequence[int]]) -> None:
        self._cpus = cpus
        self._switches: list[Switch] = []
        self._claims: list[Share] = []  # For switches that are being launched.
        self._freed = asyncio.Event()

    def __iter__(self) -> Iterator[Switch]:
        return iter(list(self._switches))

    def __len__(self) -> int:
        return len(self._switches)

    def of(self, uid: str) -> list[Switch]:
        return [each for each in self._switches if each.uid == uid]

    def forwarding(self, uid: str) -> Switch | None:
        """While the ports move from one switch to the next, it is still the older."""
        return next((each for each in self.of(uid) if each.state == State.FORWARDING), None)

    def shares(self) -> list[Share]:
        return self._claims + [
            Share(
                each.uid,
                each.process.record.ports,
                each.cpus,
                each.release.resources,
                each.state == State.STARTING,
            )
            for each in self._switches
        ]

    def free_cpus(self) -> list[int]:
        taken = Counter(cpu for share in self.shares() for cpu in share.cpus)
        return list((Counter(self._cpus()) - taken).elements())

    def add(self, switch: Switch) -> None:
        self._switches.append(switch)

    def remove(self, switch: Switch) -> None:
        self._switches = [each for each in self._switches if each is not switch]
        self.wake()

    def wake(self) -> None:
        self._freed.set()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def claim(
        self, uid: str, ports: Collection[str], resources: Resources, near: Collection[int]
    ) -> AsyncIterator[tuple[int, ...]]:
        """Yields CPUs for a switch that is to be added meanwhile, those `near` the ports first.

        The controller may give away a port before its last switch has ended, or a CPU that a swap has
        borrowed. Here the next program waits.
        """
        while len(free := self.free_cpus()) < resources.cores or any(
            share.uid != uid and port in share.ports for share in self.shares() for port in ports
        ):
            await self._freed.wait()
        cpus = tuple(sorted(free, key=lambda cpu: cpu not in near)[: resources.cores])
        self._claims.append(claim := Share(uid, ports, cpus, resources))
        try:
            yield cpus
        finally:
            self._claims.remove(claim)
            self.wake()
