"""Polls metrics.k8s.io, or without it reads the agents' heartbeats, and averages over a window."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Hashable, Mapping
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json, now
from p4fleet_controller.parsing.resources import amounts
from p4fleet_controller.placement.load import Amounts, NodeUsage, Usage
from p4fleet_controller.watches import Watches

K = TypeVar("K", bound=Hashable)
POLL_SECONDS = 3
MAX_AGE_SECONDS = 180
_RESOURCES = ("cpu", "memory")


class Sample(NamedTuple):
    timestamp: str
    cpu: float
    memory: float


class Window(Generic[K]):
    """The recent samples of many subjects, each with the monotonic time at which it was taken."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._series: dict[K, deque[tuple[float, Sample]]] = {}

    def update(self, samples: Mapping[K, Sample], clock: float, wall_clock: datetime) -> None:
        for subject, sample in samples.items():
            series = self._series.setdefault(subject, deque())
            if not series or series[-1][1] != sample:
                age = max((wall_clock - datetime.fromisoformat(sample.timestamp)).total_seconds(), 0)
                if age <= MAX_AGE_SECONDS:
                    series.append((clock - age, sample))
        for subject, series in list(self._series.items()):
            while len(series) > 1 and series[0][0] < clock - self._seconds:
                series.popleft()
            if not series or series[-1][0] < clock - MAX_AGE_SECONDS:
                del self._series[subject]

    def averages(self) -> dict[K, Amounts]:
        return {
            subject: {
                name: sum(getattr(sample, name) for _, sample in series) / len(series) for name in _RESOURCES
            }
            for subject, series in self._series.items()
        }

    def newest(self, subject: K) -> float:
        return self._series[subject][-1][0]


def _sample(raw: Json, usages: list[Json]) -> Sample:
    total = sum((Counter(amounts(usage)) for usage in usages), Counter[str]())
    return Sample(raw["timestamp"], total["cpu"], total["memory"])


class UsageMonitor:
    def __init__(self, api: Api, watches: Watches, window: float) -> None:
        self._api = api
        self._watches = watches
        self._nodes: Window[str] = Window(window)
        self._pods: Window[Key] = Window(window)
        self._machines: Window[str] = Window(window)
        self._switches: Window[str] = Window(window)

    async def run(self) -> None:
        published = Usage()
        while True:
            if (usage := await self._poll()) != published:
                self._watches.ledger.set_usage(published := usage)
            await asyncio.sleep(POLL_SECONDS)

    async def _read(self, kind: kinds.Kind) -> list[Json] | None:
        try:
            return [raw for raw in await self._api.list(kind) if "timestamp" in raw]
        except ApiError:  # Not installed, or its server is down.
            return None

    async def _poll(self) -> Usage:
        nodes = await self._read(kinds.NODE_METRICS)
        pods = await self._read(kinds.POD_METRICS) if nodes else None
        beats = [(beat, beat.reading) for _, beat in self._watches.liveness.leases.items() if beat.reading]
        at = time.monotonic(), now()
        self._nodes.update({Key.of(raw).name: _sample(raw, [raw["usage"]]) for raw in nodes or ()}, *at)
        self._pods.update(
            {Key.of(raw): _sample(raw, [c["usage"] for c in raw["containers"]]) for raw in pods or ()}, *at
        )
        self._machines.update({beat.node: Sample(beat.renewed, r.cpu, r.memory) for beat, r in beats}, *at)
        self._switches.update(
            {beat.node: Sample(beat.renewed, r.switch_cpu, r.switch_memory) for beat, r in beats}, *at
        )

        switches, usage = self._switches.averages(), {}
        for name, average in self._machines.averages().items():
            if nodes is None or not self._watches.nodes.get(Key("", name)):  # That API knows no SSH host.
                usage[name] = NodeUsage(average, switches[name], self._machines.newest(name), itemised=False)
        for name, average in self._nodes.averages().items():
            usage[name] = NodeUsage(
                average, switches.get(name, {}), self._nodes.newest(name), pods is not None
            )
        return Usage(
            usage, {(key.namespace, key.name): average for key, average in self._pods.averages().items()}
        )
