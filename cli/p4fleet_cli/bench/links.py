"""`p4fleet bench links`: what links between two nodes cost the agents in CPU time, when there are few and when many."""

import asyncio
import shlex
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address
from pathlib import Path

import psutil

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, connect
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.resources.link import P4Link
from p4fleet_api.server.tasks import ends_within, until_first_ends
from p4fleet_cli import frames
from p4fleet_cli.bench import report
from p4fleet_cli.bench.results import Results, Row
from p4fleet_cli.bench.stage import NAMESPACE, for_each
from p4fleet_cli.local import lifecycle, network
from p4fleet_cli.local.pods import holder_of
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, progress

_FEW = 20
_FIRST = IPv4Address("10.0.0.0")
_NODES = ("node-1", "node-2")
_PODS = 10  # On each node.
_SINGLES = 20  # The kernel counts CPU time in steps of 10 ms, so a single link is the mean of so many.
_STALL_SECONDS = 120


async def run_links(count: int, rest_seconds: float, out: Path) -> Results:
    results = Results.begin("links", out, command=shlex.join(["p4fleet", *sys.argv[1:]]))
    try:
        async with lifecycle.temporary(len(_NODES)) as folder, connect(str(folder.kubeconfig)) as api:
            experiment = _Experiment(folder, api)

            async def measure() -> None:
                await experiment.make_pods()
                for size in (_FEW, count):
                    progress.print(f"Making {size} links")
                    row: Row = {"system": "p4fleet", "mode": f"{size} links", "run": 1, "error": None}
                    results.runs.append(row | await experiment.measure(size, rest_seconds))

            await until_first_ends(experiment.links.watch(), measure())
    finally:
        report.finish(results, out)
    return results


class _Experiment:
    """Link N joins a pod of each node, and gives each an interface with an address."""

    def __init__(self, folder: Folder, api: Api) -> None:
        self.links = Mirror(api, kinds.LINK, P4Link.model_validate)
        self._folder = folder
        self._api = api
        self._agents = [psutil.Process(folder.load().components[f"agent/{node}"].pid) for node in _NODES]
        self._count = 0

    async def make_pods(self) -> None:
        for node in _NODES:
            for number in range(_PODS):
                spec = {"nodeName": node, "containers": [{"name": "main", "image": "pause"}]}
                await self._api.create(
                    kinds.POD, NAMESPACE, {"metadata": {"name": f"{node}-{number}"}, "spec": spec}
                )

    async def measure(self, size: int, rest_seconds: float) -> Row:
        new, singles = range(self._count, size), range(size, size + _SINGLES)
        seconds, spent = await self._cost(self._add_all(new))
        self._count = singles.stop
        rested, at_rest = await self._cost(asyncio.sleep(rest_seconds))
        row: Row = {
            "per_second": round(len(new) / seconds),
            "each_cpu_ms": round(1000 * sum(spent) / len(new), 1),
            "rest_percent": round(100 * max(at_rest) / rested, 2),
        }
        for name, job in (("one_more_cpu_ms", self._create), ("edit_cpu_ms", self._edit)):
            seconds, spent = await self._cost(self._in_turn(job, singles))
            row[name] = round(1000 * (sum(spent) - sum(at_rest) * seconds / rested) / len(singles), 1)
        for number in (new[0], new[-1], singles[-1]):
            self._try(number)
        return row

    async def _cost(self, job: Awaitable[object]) -> tuple[float, list[float]]:
        """Its seconds, and each agent's seconds of CPU."""
        began, before = time.monotonic(), [_cpu_seconds(each) for each in self._agents]
        await job
        spent = [_cpu_seconds(each) - was for each, was in zip(self._agents, before, strict=True)]
        return time.monotonic() - began, spent

    async def _add_all(self, numbers: range) -> None:
        await for_each(numbers, self._create)
        for number in numbers:
            await self._until_ready(number)

    async def _in_turn(self, job: Callable[[int], Awaitable[None]], numbers: range) -> None:
        for number in numbers:
            await job(number)
            await self._until_ready(number)

    async def _create(self, number: int) -> None:
        ends = [
            {
                "pod": f"{node}-{number % _PODS}",
                "interface": f"net{number}",
                "address": f"{_FIRST + 2 * number + side}/31",
            }
            for side, node in enumerate(_NODES)
        ]
        link = {"metadata": {"name": f"link-{number}"}, "spec": {"ends": ends}}
        self.links.put(await self._api.create(kinds.LINK, NAMESPACE, link))

    async def _edit(self, number: int) -> None:
        """A new MTU makes all of its interfaces again."""
        self.links.put(
            await self._api.patch(kinds.LINK, NAMESPACE, f"link-{number}", {"spec": {"mtu": 1400}})
        )

    async def _until_ready(self, number: int) -> None:
        key = Key(NAMESPACE, f"link-{number}")
        while not ((link := self.links.get(key)) and link.is_ready):
            with self.links.expecting(key) as changed:
                if not await ends_within(_STALL_SECONDS, changed.wait()):
                    raise Failure(
                        f"{key.name} is not Ready: {link and link.status.ready and link.status.ready.message}"
                    )

    def _try(self, number: int) -> None:
        one, other = (holder_of(self._folder, NAMESPACE, f"{node}-{number % _PODS}") for node in _NODES)
        with (
            network.open_interface(one, f"net{number}") as into,
            network.open_interface(other, f"net{number}") as out,
        ):
            into.send(frames.ethernet(b""))
            if frames.waiting([out], _STALL_SECONDS) is None:
                raise Failure(f"link-{number} is Ready, and carries no frame")


def _cpu_seconds(agent: psutil.Process) -> float:
    """With every command that it has run or runs."""
    seconds = 0.0
    for process in (agent, *agent.children(recursive=True)):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds
