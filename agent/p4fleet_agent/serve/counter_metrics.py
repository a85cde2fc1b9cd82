"""The programs' own counters, as metrics. /metrics asks for no login, so only those that a program names."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from p4fleet_agent.agent import Agent
from p4fleet_agent.p4 import notation
from p4fleet_agent.p4.entities import Entry, Refusal
from p4fleet_agent.p4.names import find
from p4fleet_agent.serve.read import counts_in
from p4fleet_agent.state.runtime import Runtime
from p4fleet_api import names
from p4fleet_api.kube.mirror import Key
from p4fleet_api.server.tasks import ends_within

MAX_CELLS = 1024  # Of each program.
_MAX_NAMES = 64
_SECONDS = 2
_ONE_CELL = re.compile(r"(.+)\[(\d{1,10})\]")


@dataclass
class Sample:
    cells: dict[tuple[str, str], dict[str, int]] = field(default_factory=dict)  # Counts, by counter and cell.
    left_out: dict[str, str] = field(default_factory=dict)  # Reasons, by the name in the annotation.


async def take(runtime: Runtime, annotation: str, sample: Sample) -> None:
    """A counter is exported whole or not at all, so that a sum over its cells is true."""
    wanted = annotation.replace(",", " ").split()[:_MAX_NAMES]
    sample.left_out = dict.fromkeys(wanted, "noAnswer")
    for written in list(sample.left_out):
        with suppress(Refusal):
            if reason := await _add(runtime, written, sample):
                sample.left_out[written] = reason
            else:
                del sample.left_out[written]


async def _add(runtime: Runtime, written: str, sample: Sample) -> str | None:
    """Returns why not."""
    p4info, one = await runtime.p4info(), _ONE_CELL.fullmatch(written)
    name, index = (one[1], int(one[2])) if one else (written, None)
    tables = {table.counter: table for table in p4info.tables if table.counter}
    try:
        counter = find(name, [*p4info.counters, *tables], "counter", "the program")
    except ValueError:
        return "unknown"
    if counter.unsupported:
        return "unsupported"
    if index is not None and index >= counter.size:
        return "unknown"
    size = await runtime.count(Entry, tables[counter]) if counter in tables else 1 if one else counter.size
    if len(sample.cells) + size > MAX_CELLS:
        return "tooMany"
    entries = list(await runtime.all(Entry, tables[counter])) if counter in tables else []
    if counter not in tables:
        for cell in await runtime.counters(counter, index):
            sample.cells[str(counter), str(cell.index)] = counts_in(cell, counter)
    for entry, hits in zip(entries, await runtime.entry_counts(entries) if entries else [], strict=True):
        key = [f"{name}={value}" for name, value in notation.match_of(entry).items()]
        key += [f"priority={entry.priority}"] if entry.priority else []
        sample.cells[str(counter), " ".join(key)] = counts_in(hits, counter)
    return None


class ProgramCounters(Collector):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._samples: dict[Key, Sample] = {}

    async def refresh(self) -> None:
        samples: dict[Key, Sample] = {}
        jobs = [
            take(worker.runtime, annotation, samples.setdefault(key, Sample()))
            for key, program in self._agent.programs.items()
            if (annotation := program.metadata.annotations.get(names.METRICS))
            and (worker := self._agent.worker(program))
        ]
        await ends_within(_SECONDS, asyncio.gather(*jobs))
        self._samples = samples

    def collect(self) -> list[Metric]:
        labels = ["namespace", "program", "counter"]
        by_unit = {
            unit: CounterMetricFamily(
                f"p4fleet_counter_{unit}",
                f"The {unit} in a cell of a program's counter.",
                labels=[*labels, "cell"],
            )
            for unit in ("packets", "bytes")
        }
        left_out = GaugeMetricFamily(
            "p4fleet_counter_left_out",
            "A counter that is named, but not exported.",
            labels=[*labels, "reason"],
        )
        for key, sample in self._samples.items():
            for cell, counts in sample.cells.items():
                for unit, count in counts.items():
                    by_unit[unit].add_metric([*key, *cell], count)
            for name, reason in sample.left_out.items():
                left_out.add_metric([*key, name[:256], reason], 1)
        return [*by_unit.values(), left_out]
