"""Which agents are alive, judged by their Leases and by this process's own clock alone."""

import asyncio
import time
from collections.abc import Callable, Iterable

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import now
from p4fleet_api.resources import heartbeat
from p4fleet_api.resources.heartbeat import Heartbeat

_CHECKS_PER_GRACE = 6


class Liveness:
    """A node can be neither alive nor lost: when its Lease was already old at our first sight."""

    def __init__(self, api: Api, namespace: str, grace: float, agent_of: Callable[[str], str | None]) -> None:
        self.leases = Mirror(api, kinds.LEASE, Heartbeat.from_lease, namespace, labelSelector=heartbeat.LABEL)
        self.leases.listeners.append(self._on_lease)
        self.listeners: list[Callable[[str], None]] = []
        self.alive: set[str] = set()
        self.lost: set[str] = set()
        self._api = api
        self._namespace = namespace
        self._grace = grace
        self._agent_of = agent_of
        self._heard: dict[str, float] = {}

    def _on_lease(self, key: Key, old: Heartbeat | None, new: Heartbeat | None) -> None:
        if new is None or (old and old.renewed == new.renewed):
            return
        if self._agent_of(new.node) not in (None, new.agent):  # One agent cannot vouch for another's node.
            return
        self._heard[new.node] = time.monotonic()
        stale = not old and (now() - new.renewed).total_seconds() > self._grace
        if not stale and new.node not in self.alive:
            self.alive.add(new.node)
            self.lost.discard(new.node)
            self._tell(new.node)

    def _tell(self, node: str) -> None:
        for listener in self.listeners:
            listener(node)

    async def run(self, nodes: Callable[[], Iterable[str]]) -> None:
        """Silence counts only while we can reach the API server: an outage silences everyone."""
        interval = self._grace / _CHECKS_PER_GRACE
        in_touch_since = last_answer = time.monotonic()
        while True:
            await asyncio.sleep(interval)
            try:
                await self._api.request("GET", kinds.LEASE.path(self._namespace), limit="1")
                if time.monotonic() - last_answer > 2 * interval:
                    in_touch_since = time.monotonic()
                last_answer = time.monotonic()
                if last_answer - in_touch_since > self._grace:
                    await self._declare_lost(set(nodes()), silent_since=last_answer - self._grace)
            except ApiError:
                in_touch_since = time.monotonic()

    async def _declare_lost(self, nodes: set[str], silent_since: float) -> None:
        def overdue() -> list[str]:
            return [
                n for n in nodes - self.lost if self._heard.setdefault(n, time.monotonic()) < silent_since
            ]

        if overdue():
            await self.leases.relist()  # It may be our watch that is silent.
        for node in overdue():
            self.alive.discard(node)
            self.lost.add(node)
            self._tell(node)
