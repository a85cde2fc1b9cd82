"""Which ports and CPUs the node's switches hold."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Sequence


class Allocator:
    """The controller may give away a port before its last switch has ended. Here the next one waits."""

    def __init__(self, cpus: Callable[[], Sequence[int]]) -> None:
        self._cpus = cpus
        self._held: dict[str, tuple[Collection[str], Sequence[int]]] = {}
        self._released = asyncio.Event()

    def hold(self, uid: str, ports: Collection[str], cpus: Sequence[int]) -> None:
        self._held[uid] = (ports, cpus)

    def release(self, uid: str) -> None:
        self._held.pop(uid, None)
        self.wake()

    def wake(self) -> None:
        self._released.set()
        self._released = asyncio.Event()

    async def claim(
        self, uid: str, ports: Collection[str], cores: int, near: Collection[int]
    ) -> tuple[int, ...]:
        """Returns the CPUs, those `near` the ports first."""
        while True:
            others = [holding for holder, holding in self._held.items() if holder != uid]
            free = list(
                (Counter(self._cpus()) - Counter(cpu for _, cpus in others for cpu in cpus)).elements()
            )
            if len(free) >= cores and not any(port in held for held, _ in others for port in ports):
                cpus = tuple(sorted(free, key=lambda cpu: cpu not in near)[:cores])
                self.hold(uid, ports, cpus)
                return cpus
            await self._released.wait()
