"""A machine's switches, and with them which of its ports and CPUs are taken."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager

from p4fleet_agent.switches.switch import Switch

_Room = tuple[Collection[str], Sequence[int]]  # Ports and CPUs.


class Roster:
    def __init__(self, cpus: Callable[[], Sequence[int]]) -> None:
        self._cpus = cpus
        self._switches: list[Switch] = []
        self._claims: list[_Room] = []  # For switches that are being launched.
        self._freed = asyncio.Event()

    def __iter__(self) -> Iterator[Switch]:
        return iter(list(self._switches))

    def __len__(self) -> int:
        return len(self._switches)

    def of(self, uid: str) -> list[Switch]:
        return [each for each in self._switches if each.process.record.uid == uid]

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
        self, ports: Collection[str], cores: int, near: Collection[int]
    ) -> AsyncIterator[tuple[int, ...]]:
        """Yields CPUs for a switch that is to be added meanwhile, those `near` the ports first.

        The controller may give away a port before its last switch has ended. Here the next one waits.
        """
        while True:
            taken = [*self._claims, *((each.process.record.ports, each.cpus) for each in self._switches)]
            free = list(
                (Counter(self._cpus()) - Counter(cpu for _, cpus in taken for cpu in cpus)).elements()
            )
            if len(free) >= cores and not any(port in held for held, _ in taken for port in ports):
                break
            await self._freed.wait()
        cpus = tuple(sorted(free, key=lambda cpu: cpu not in near)[:cores])
        self._claims.append((ports, cpus))
        try:
            yield cpus
        finally:
            self._claims.remove((ports, cpus))
            self.wake()
