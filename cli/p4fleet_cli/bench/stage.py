"""A fresh control plane for one run of a scheduling experiment, with only the scheduler under test on it."""

import asyncio
import itertools
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import yaml

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, connect
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import Metadata
from p4fleet_api.resources import heartbeat
from p4fleet_api.server.tasks import ends_within
from p4fleet_cli.bench import workloads
from p4fleet_cli.local import lifecycle
from p4fleet_cli.local.state import Daemon, Folder
from p4fleet_cli.terminal import Failure

T = TypeVar("T")
NAMESPACE = "default"
IN_FLIGHT = 32
_BOUND_FROM_BIRTH = re.compile(f"-p4-|^{workloads.RESIDENT}")  # The first marks a reservation pod.
_HEARTBEAT_SECONDS = 10
_STALL_SECONDS = 120


async def for_each(items: Iterable[T], job: Callable[[T], Awaitable[object]]) -> None:
    shared = iter(items)

    async def work() -> None:
        for item in shared:
            await job(item)

    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))


class Bindings:
    """When each pod or program was seen to have a node."""

    def __init__(self, api: Api, kind: kinds.Kind) -> None:
        self.times: dict[str, float] = {}
        self.nodes: dict[str, str] = {}
        self._more = asyncio.Event()
        part, field, selected = (
            ("spec", "nodeName", "spec.nodeName") if kind is kinds.POD else ("status", "node", "status.agent")
        )
        self.mirror = Mirror(
            api, kind, lambda raw: str(raw[part][field]), NAMESPACE, fieldSelector=f"{selected}!="
        )
        self.mirror.listeners.append(self._note)

    def _note(self, key: Key, old: str | None, node: str | None) -> None:
        if node and not old and not _BOUND_FROM_BIRTH.search(key.name):
            self.times[key.name], self.nodes[key.name] = time.monotonic(), node
            self._more.set()

    async def until(self, count: int) -> None:
        while len(self.times) < count:
            self._more.clear()
            if not await ends_within(_STALL_SECONDS, self._more.wait()):
                raise Failure(f"only {len(self.times)} of {count} were bound")


class Stage:
    def __init__(self, folder: Folder, api: Api, system: str) -> None:
        self.api = api
        self.system = system
        self.scheduler_name = names.SCHEDULER if system == "p4fleet" else names.DEFAULT_SCHEDULER
        self.pods, self.programs = Bindings(api, kinds.POD), Bindings(api, kinds.PROGRAM)
        self.tasks = [asyncio.create_task(each.mirror.watch()) for each in (self.pods, self.programs)]
        self._folder = folder
        self._component = "controller" if system == "p4fleet" else "kube-scheduler"

    @property
    def daemon(self) -> Daemon:
        return self._folder.load().components[self._component]

    async def start_scheduler(self) -> None:
        """Each runs with its own defaults, not the local cluster's."""
        state, path = self._folder.load(), self._folder.data / "scheduler.yaml"
        controller = state.components["controller"]
        controller.argv = [
            word for word in controller.argv if not re.match("--(leader-lease|node-grace)", word)
        ]
        self._folder.save(state)
        config = yaml.safe_load(path.read_text()) | {"extenders": [], "percentageOfNodesToScore": 0}
        config["clientConnection"] |= (
            {} if self.system == "kube-scheduler-default" else {"qps": 10_000, "burst": 10_000}
        )
        path.write_text(yaml.safe_dump(config))
        await lifecycle.start(self._folder, self._component)

    def peak_memory_mib(self) -> int:
        return (
            int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.daemon.pid}/status").read_text())[0]) >> 10
        )

    async def offer_switches(self, count: int) -> None:
        """Reports and heartbeats, as the agents of the first nodes would write them."""
        nodes = [workloads.node_name(number) for number in range(count)]

        async def report(name: str) -> None:
            made = await self.api.create(kinds.P4NODE, "", {"metadata": {"name": name}})
            await self.api.put_status(
                kinds.P4NODE, Metadata.model_validate(made["metadata"]), workloads.SWITCH_REPORT
            )
            await self.api.create(kinds.LEASE, names.NAMESPACE, heartbeat.lease_for(name, name, None))

        async def beat() -> None:
            due = time.monotonic()
            async with asyncio.TaskGroup() as group:
                for name in itertools.cycle(nodes):
                    due += _HEARTBEAT_SECONDS / count
                    await asyncio.sleep(due - time.monotonic())
                    lease = heartbeat.lease_for(name, name, None)
                    group.create_task(
                        self.api.patch(kinds.LEASE, names.NAMESPACE, lease["metadata"]["name"], lease)
                    )

        await for_each(nodes, report)
        self.tasks.append(asyncio.create_task(beat()))

    async def count(self, kind: kinds.Kind) -> int:
        page = await self.api.request("GET", kind.path(NAMESPACE), limit="1")
        return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


@asynccontextmanager
async def staged(system: str, nodes: int) -> AsyncIterator[Stage]:
    async with lifecycle.temporary(0) as folder, connect(str(folder.kubeconfig)) as api:
        for name in ("controller", "kube-scheduler", "kube-controller-manager"):
            folder.load().components[name].stop(gently=False)
        await api.request("DELETE", kinds.WEBHOOK.path("", "p4fleet"))
        await for_each(range(nodes), lambda number: api.create(kinds.NODE, "", workloads.node(number)))
        stage = Stage(folder, api, system)
        try:
            yield stage
        finally:
            for task in stage.tasks:
                task.cancel()
            for outcome in await asyncio.gather(*stage.tasks, return_exceptions=True):
                if isinstance(outcome, Exception):  # Without its heartbeats, a run would be too easy.
                    raise Failure(f"the heartbeats failed: {outcome!r}")
