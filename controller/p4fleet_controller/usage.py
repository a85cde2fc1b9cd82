"""Polls metrics.k8s.io, or without it reads the agents' heartbeats, and averages over a window."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json, now
from p4fleet_controller.parsing.resources import amounts
from p4fleet_controller.placement.load import Amounts, NodeUsage, Usage
from p4fleet_controller.watches import Watches

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)
POLL_SECONDS = 3
MAX_AGE_SECONDS = 180
_RESOURCES = ("cpu", "memory")


class Sample(NamedTuple):
    timestamp: datetime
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
                age = max((wall_clock - sample.timestamp).total_seconds(), 0)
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


def samples_in(metrics: list[Json]) -> tuple[dict[Key, Sample], dict[Key, str]]:
    """Those that can be read, and what is wrong with each of the others."""
    samples, faults = {}, {}
    for raw in metrics:
        key = Key("", "")
        try:
            key = Key.of(raw)
            samples[key] = _sample(raw)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            faults[key] = str(error) if isinstance(error, ValueError) else repr(error)
    return samples, faults


def _sample(raw: Json) -> Sample:
    taken = datetime.fromisoformat(raw["timestamp"]) if raw.get("timestamp") else None
    if taken is None or taken.tzinfo is None:
        raise ValueError("they do not say when they were taken")
    usages = [each["usage"] for each in raw["containers"]] if "containers" in raw else [raw["usage"]]
    total = sum((Counter(amounts(usage)) for usage in usages), Counter[str]())
    return Sample(taken, total["cpu"], total["memory"])


class UsageMonitor:
    def __init__(
        self, api: Api, watches: Watches, window: float, warn: Callable[[Subject, str], None]
    ) -> None:
        self._api = api
        self._warn = warn
        self._unreadable: dict[kinds.Kind, set[Key]] = {}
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

    async def _read(self, kind: kinds.Kind, about: kinds.Kind) -> dict[Key, Sample] | None:
        try:
            samples, faults = samples_in(await self._api.list(kind))
        except ApiError:  # Not installed, or its server is down.
            return None
        for key in faults.keys() - self._unreadable.get(kind, set()):
            log.warning("cannot read %s %s: %s", kind.name, key, faults[key])
            pod = self._watches.pods.get(key)
            why = f"p4fleet cannot read its metrics, and counts requests instead: {faults[key]}"
            self._warn(
                Subject(about, *key, pod.workload.uid if pod else key.name), why
            )  # A Node's is its name.
        self._unreadable[kind] = set(faults)
        return samples

    async def _poll(self) -> Usage:
        nodes = await self._read(kinds.NODE_METRICS, kinds.NODE)
        pods = await self._read(kinds.POD_METRICS, kinds.POD) if nodes else None
        beats = [(beat, beat.reading) for _, beat in self._watches.liveness.leases.items() if beat.reading]
        at = time.monotonic(), now()
        self._nodes.update({key.name: sample for key, sample in (nodes or {}).items()}, *at)
        self._pods.update(pods or {}, *at)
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
