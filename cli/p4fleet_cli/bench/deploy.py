"""`p4fleet bench deploy`: times deploys on the client's clock, interleaved with their baselines."""

import asyncio
import itertools
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import Json, now
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import ProgramStatus
from p4fleet_api.resources.request import LogsQuestion, RequestSpec
from p4fleet_api.server.tasks import ends_within, uninterrupted
from p4fleet_cli.bench import spares
from p4fleet_cli.bench.entries import Filling
from p4fleet_cli.bench.move import Moves
from p4fleet_cli.bench.peers import Peers, Place
from p4fleet_cli.bench.probe import Probe
from p4fleet_cli.bench.results import Row
from p4fleet_cli.bench.swap import Swaps
from p4fleet_cli.bench.variants import Mode, Subject
from p4fleet_cli.cluster import Cluster, if_deployed
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure, progress

_FRAME_GRACE_SECONDS = 1  # After Ready. A program may well drop the probe.
_DELETE_SECONDS = 90
_PHASES = ("schedule_ms", "dispatch_ms", "compile_ms", "launch_ms", "total_ms", "cache_hit", "spare")


@dataclass(frozen=True)
class Design:
    subject: Subject
    modes: list[Mode]
    runs: int
    concurrency: int
    node: str | None
    timeout: float
    load_seconds: float
    rate: int  # Of frames during a swap.
    entries: int


class Experiment:
    def __init__(self, design: Design, cluster: Cluster, probe: Probe | None, local: Folder | None) -> None:
        self._local = local
        self._design = design
        self._cluster = cluster
        self._probe = probe
        self._label = uuid.uuid4().hex[:6]
        # Edits must differ from those of earlier experiments, which the node may still have.
        self._numbers = itertools.count(random.randrange(1, 1 << 24))
        self._commands: list[str] = []
        self._changed = asyncio.Event()
        self.programs = Mirror(cluster.api, kinds.PROGRAM, P4Program.model_validate, cluster.namespace)
        self.programs.listeners.append(self._on_change)
        self.homes: list[P4Program] = []  # Where the warm-up ran; every later run goes there too.

    def _on_change(self, *_: object) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def warm_up(self) -> None:
        await self.programs.synced.wait()
        progress.print("Warming up")
        files, nodes = self._design.subject.files, [self._design.node] * self._design.concurrency
        rows = await self._together([self._deploy(Mode.CACHED, files, node, self.homes) for node in nodes])
        if failed := next((row["error"] for row in rows if row["error"]), None):
            raise Failure(f"the program does not deploy: {failed}")
        if self._probe and not rows[0].get("first_frame_ms") and self._design.modes != [Mode.MOVE]:
            progress.print("The program does not forward the probe, so only Ready is timed; see --frame.")
            self._probe = None

    async def describe(self) -> Json:
        """The nodes' own reports, where this user may read them, and the lines as run."""
        nodes = {}
        for name in {str(home.status.node) for home in self.homes}:
            with suppress(ApiError):
                report = P4Node.model_validate(await self._cluster.api.get(kinds.P4NODE, "", name)).status
                nodes[name] = report.model_dump(
                    by_alias=True, exclude={"cached", "problems", "missing_compilers"}
                )
        images = sorted({home.status.toolchain for home in self.homes if home.status.toolchain})
        return {"nodes": nodes, "toolchains": images, "commandsAsRun": self._commands}

    async def _commands_of(self, program: P4Program) -> list[str]:
        question = RequestSpec(
            agent=str(program.status.agent), logs=LogsQuestion(program=program.metadata.name)
        )
        with suppress(ApiError, Failure):
            if answer := (await self._cluster.ask(question)).logs:
                return [line[2:] for line in answer.text.splitlines() if line.startswith("$ ")]
        return []

    async def rows(self, peers: Peers | None, places: list[Place]) -> AsyncIterator[Row]:
        design = self._design
        if (
            peers or design.load_seconds or {Mode.SWAP, Mode.ENTRIES} & set(design.modes)
        ) and not self._probe:
            raise Failure(
                "--baseline, --load-seconds, swap and entries need a program that forwards the probe; see --frame"
            )
        if peers and not await ends_within(design.timeout, peers.warm_up(places[0])):
            raise Failure(f"{peers.systems[0]} did not forward within {design.timeout:g} s; see --timeout")
        others = [each for each in design.modes if each != Mode.MOVE]
        for mode, first in itertools.product(others, range(0, design.runs, design.concurrency)):
            numbers = [next(self._numbers) for _ in range(min(design.concurrency, design.runs - first))]
            for system, batch in self._batches(mode, numbers, peers, places).items():
                for run, row in enumerate(await self._together(batch), first + 1):
                    row["error"] = row["error"] or _wrong_use_of_the_cache(mode, row.get("cache_hit"))
                    yield {"system": system, "mode": mode.value, "run": run, "first_frame_ms": None, **row}

    async def move_rows(self, moves: Moves) -> AsyncIterator[Row]:
        async with moves.set_up():
            for run, system in itertools.product(range(1, self._design.runs + 1), moves.systems):
                (row,) = await self._together([moves.run(system)])
                yield {"system": system, "mode": Mode.MOVE.value, "run": run, "first_frame_ms": None, **row}

    def _batches(
        self, mode: Mode, numbers: list[int], peers: Peers | None, places: list[Place]
    ) -> dict[str, list[AbstractAsyncContextManager[Row]]]:
        """For each system, the runs that start together."""
        design = self._design
        batches: dict[str, list[AbstractAsyncContextManager[Row]]]
        variants = [design.subject.variant(mode, number) for number in numbers]
        if mode == Mode.ENTRIES and self._probe:
            filling = Filling(design.subject, self._cluster, self._probe, design.entries)
            return {system: [self._fill(filling, system)] for system in filling.systems}
        if mode == Mode.SWAP and self._probe:
            swaps = Swaps(design.subject, self._cluster.api, self._probe, design.rate)
            batches = {"p4fleet": [self._swap(swaps, variants[0])]}
            if peers:
                batches |= {each: [swaps.stop_and_start(peers, each, places[0])] for each in peers.systems}
            return batches
        batches = {
            "p4fleet": [
                self._deploy(mode, files, home.status.node)
                for files, home in zip(variants, self.homes, strict=False)
            ]
        }
        for system in peers.systems if peers else ():
            if peers and (system != "stock" or design.concurrency == 1):  # Two would collide.
                batches[system] = [
                    self._peer(peers.run(system, mode, files, number, place), place)
                    for files, number, place in zip(variants, numbers, places, strict=False)
                ]
        return batches

    async def _together(self, batch: Sequence[AbstractAsyncContextManager[Row]]) -> list[Row]:
        """Starts all at once, and ends none before the last is up."""
        if self._local:
            await spares.until_replaced(self._local)
        async with AsyncExitStack() as stack:

            async def enter(run: AbstractAsyncContextManager[Row]) -> Row:
                try:
                    async with asyncio.timeout(self._design.timeout + self._design.load_seconds):
                        return {**await stack.enter_async_context(run), "error": None}
                except TimeoutError:
                    return {"error": f"not up within {self._design.timeout:g} s"}
                except (Failure, ApiError) as error:
                    return {"error": str(error)}

            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(enter(run)) for run in batch]
            return [task.result() for task in tasks]

    @asynccontextmanager
    async def _deploy(
        self,
        mode: Mode,
        files: dict[str, str],
        node: str | None,
        seen: list[P4Program] | None = None,
        subject: Subject | None = None,
    ) -> AsyncIterator[Row]:
        api, key = (
            self._cluster.api,
            Key(self._cluster.namespace, f"bench-{self._label}-{uuid.uuid4().hex[:6]}"),
        )
        *holders, body = (subject or self._design.subject).objects(
            key.name, files, node, {names.CACHE: "bypass"} if mode == Mode.COLD else {}
        )
        first_frame: asyncio.Task[float] | None = None
        try:
            for holder in holders:
                await api.create(kinds.CONFIG_MAP, key.namespace, holder)
            started, created_at = time.monotonic(), now()
            await api.create(kinds.PROGRAM, key.namespace, body, fieldValidation="Strict")
            while not ((program := self.programs.get(key)) and if_deployed(program)):
                if (
                    self._probe
                    and not first_frame
                    and program
                    and program.status.node
                    and program.status.ports
                ):
                    first_frame = asyncio.create_task(
                        self._probe.first_frame(program.status.node, program.status.ports)
                    )
                await self._changed.wait()
            row: Row = {"ready_ms": _ms_since(started, time.monotonic())}
            if first_frame and (await asyncio.wait([first_frame], timeout=_FRAME_GRACE_SECONDS))[0]:
                row["first_frame_ms"] = _ms_since(started, first_frame.result())
            elif first_frame and seen is None:
                raise Failure("Ready, but no frame came out")
            status = program.status
            row["order_ms"] = _order_ms(created_at, status) if self._local else None  # It needs one clock.
            if seen is not None:
                seen.append(program)
                self._commands = await self._commands_of(program)
            else:
                row |= await self._under_load(str(status.node), status.ports or ())
            yield (
                row
                | {phase: getattr(status.latency, phase) for phase in _PHASES}
                | _where(status.node, status.cpus)
                | ({"toolchain": status.toolchain} if status.toolchain else {})
            )
        finally:
            if first_frame:
                first_frame.cancel()
            await uninterrupted(self._remove(key, with_config_map=bool(holders)))

    @asynccontextmanager
    async def _swap(self, swaps: Swaps, files: dict[str, str]) -> AsyncIterator[Row]:
        deployed: list[P4Program] = []
        async with self._deploy(Mode.CACHED, self._design.subject.files, self.homes[0].status.node, deployed):
            yield await swaps.edit(deployed[0], files, partial(self._until, deployed[0]))

    @asynccontextmanager
    async def _fill(self, filling: Filling, system: str) -> AsyncIterator[Row]:
        deployed: list[P4Program] = []
        async with (
            filling.empty(system) as subject,
            self._deploy(Mode.CACHED, subject.files, self.homes[0].status.node, deployed, subject) as before,
        ):
            if before.get("first_frame_ms"):
                raise Failure("mode entries needs a program that drops the probe until it has its entries")
            yield await filling.fill(system, deployed[0], partial(self._until, deployed[0]))

    async def _until(self, deployed: P4Program, check: Callable[[P4Program], bool]) -> P4Program:
        key = Key(self._cluster.namespace, deployed.metadata.name)
        while not ((program := self.programs.get(key)) and if_deployed(program) and check(program)):
            await self._changed.wait()
        return program

    async def _remove(self, key: Key, with_config_map: bool) -> None:
        for kind in (kinds.PROGRAM, kinds.CONFIG_MAP)[: 1 + with_config_map]:
            with suppress(ApiError):
                await self._cluster.api.request("DELETE", kind.path(*key))
        with suppress(TimeoutError):
            async with asyncio.timeout(_DELETE_SECONDS):
                while self.programs.get(key):
                    await self._changed.wait()

    @asynccontextmanager
    async def _peer(self, run: AbstractAsyncContextManager[float], place: Place) -> AsyncIterator[Row]:
        async with run as milliseconds:
            row: Row = {"first_frame_ms": round(milliseconds, 1)}
            yield row | await self._under_load(place.node, place.ports) | _where(place.node, list(place.cpus))

    async def _under_load(self, node: str, ports: Sequence[str]) -> Row:
        seconds = self._design.load_seconds
        if not (seconds and self._probe):
            return {}
        return {"frames_per_second": await self._probe.frames_per_second(node, ports, seconds)}


def _wrong_use_of_the_cache(mode: Mode, cache_hit: object) -> str | None:
    """Such a run has timed something else than its mode says."""
    if cache_hit is None or cache_hit == (mode == Mode.CACHED):
        return None
    if cache_hit:
        return "the node had this very edit from an earlier run; name a wider number with --constant"
    return "the node had to compile the program again"


def _ms_since(start: float, end: float) -> float:
    return round((end - start) * 1000, 1)


def _order_ms(created_at: datetime, status: ProgramStatus) -> float | None:
    """From the create request until a switch had been told to run the program."""
    latency = status.latency
    if not (latency and status.scheduled_at and latency.order_ms is not None):
        return None
    bound_ms = (status.scheduled_at - created_at).total_seconds() * 1000
    return round(bound_ms + latency.dispatch_ms + latency.compile_ms + latency.order_ms, 1)


def _where(node: str | None, cpus: list[int] | None) -> Row:
    return {"node": node, "cpus": " ".join(map(str, cpus or ()))}
