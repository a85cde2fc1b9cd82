"""Switches that have started before their program is known. targets/dpdk/native/spare.h has their protocol.

A spare has its sandbox, its veths, DPDK, packet rings and buffers. It holds no port and no CPU, and is not
in the roster. The machine keeps one for the shape of each of its last few launches.

    spares/ID.log    until the spare is used, when the log becomes its switch's
    spares/kit-*/    what a driver has built for its spares
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.ports.panel import Panel, Patch
from p4fleet_agent.sandbox import Sandboxed
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches.logs import heading
from p4fleet_agent.switches.processes import Process, Processes, Record, new_id
from p4fleet_agent.targets import native
from p4fleet_agent.targets.base import KIT, OUTPUT, SPARE, TOOLS, Driver, Launch, SparePlan, fingerprint
from p4fleet_api.model import digest
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within, uninterrupted

log = logging.getLogger(__name__)
_CALM_SECONDS = 0.5  # After a launch, so that the next spare takes no CPU from it, or from those beside it.
_VISIT_SECONDS = 20  # A spare ends by itself after 90 s without a visit.
_ANSWER_SECONDS = 1
_FAREWELL_SECONDS = 3
_LOOK_SECONDS = 0.02


@dataclass(frozen=True)
class Shape:
    """All that is settled once a spare has started. It fits a launch of an equal shape."""

    plan: SparePlan
    numa_cpus: frozenset[int]  # Those that are near its memory.
    driver: Driver = field(compare=False)
    launch: Launch = field(compare=False)

    @classmethod
    def of(cls, driver: Driver, launch: Launch, numa_cpus: frozenset[int]) -> "Shape | None":
        """None for a launch that needs what only one process can have: a device, a port itself, or hugepages."""
        if launch.direct or launch.has_hugepages:
            return None
        plan = driver.spare(launch.on_cpu(0))
        return cls(plan, numa_cpus, driver, launch) if plan else None


@dataclass(frozen=True, eq=False)
class Spare:
    shape: Shape
    toolchain: str  # The fingerprint of the files that it was started from.
    process: Process
    pid: int
    log: str

    @property
    def id(self) -> str:
        return self.process.record.id


class Spares:
    def __init__(
        self,
        host: Host,
        root: str,
        processes: Processes,
        panel: Panel,
        settings: Settings,
        launches: Precedence,
        idlest_cpu: Callable[[frozenset[int]], int],
    ) -> None:
        self._host = host
        self._folder = f"{root}/spares"
        self._processes = processes
        self._panel = panel
        self._settings = settings
        self._launches = launches
        self._idlest_cpu = idlest_cpu
        self._wanted: deque[Shape] = deque(maxlen=settings.spares)
        self._waiting: list[Spare] = []
        self._unwanted: list[Process] = []  # To be stopped, as soon as the host can be reached.
        self._calm_at = 0.0
        self._changed = asyncio.Event()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def missing(self) -> list[Shape]:
        missing = list(self._wanted)
        for spare in self._waiting:
            with suppress(ValueError):
                missing.remove(spare.shape)
        return missing

    async def launch(
        self,
        shape: Shape,
        artifact: Artifact,
        command: Sandboxed,
        record: Record,
        log_of: Callable[[str], str],
    ) -> Process | None:
        """Makes a spare the switch that `command` would start. It keeps its own id. None if no spare can."""
        self._wanted.append(shape)
        self._calm_at = time.monotonic() + _CALM_SECONDS
        self._changed.set()
        # A spare need not go with an artifact of another release of p4fleet.
        spare = await self._take(shape) if artifact.manifest.native == native.version() else None
        if spare is None:
            return None
        host, files, log_file = self._host, artifact.manifest.file_names, log_of(spare.id)
        lines = [f"file {name}" for name in files]
        lines += [
            f"set {name}={value}" for name, value in command.env.items() - shape.plan.command.env.items()
        ]
        lines += [*(f"cpu {cpu}" for cpu in record.cpus), f"run {command.argv[0].rpartition('/')[2]}"]
        loaded = None
        try:
            await host.move(spare.log, log_file)
            await host.write(
                log_file, heading("loading into this spare") + f"$ {command}\n".encode(), append=True
            )
            if await self._ask(spare.pid, lines, [f"{artifact.files}/{name}" for name in files]):
                loaded = await spare.process.with_record(record.but(id=spare.id))
        finally:
            if loaded is None:
                self._discard(spare.process)
        return loaded

    async def _take(self, shape: Shape) -> Spare | None:
        if all(each.shape != shape for each in self._waiting):
            return None
        toolchain = await self._toolchain(shape)
        spare = next(
            (each for each in self._waiting if (each.shape, each.toolchain) == (shape, toolchain)), None
        )
        if spare:
            self._waiting.remove(spare)
        return spare

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                with suppress(HostError):
                    await self._reconcile()
                await ends_within(_VISIT_SECONDS, self._changed.wait())
        finally:
            self._unwanted += [each.process for each in self._waiting]
            self._waiting = []
            with suppress(HostError):
                await uninterrupted(ends_within(_FAREWELL_SECONDS, self._stop_unwanted()))

    async def _reconcile(self) -> None:
        await self._until_calm()
        for spare in list(self._waiting):
            is_sound = spare.toolchain == await self._toolchain(spare.shape) and await self._ask(spare.pid)
            alike = sum(each.shape == spare.shape for each in self._waiting)
            if spare in self._waiting and (not is_sound or alike > self._wanted.count(spare.shape)):
                self._waiting.remove(spare)
                self._unwanted.append(spare.process)
        await self._stop_unwanted()
        for shape in self.missing:
            await self._until_calm()
            try:
                self._waiting.append(await self._start(shape))
            except HostError as error:  # The next launch of that shape has it tried again.
                log.warning("a spare did not start, so the next launch is slower: %s", error)
                self._wanted = deque((each for each in self._wanted if each != shape), self._wanted.maxlen)

    async def _until_calm(self) -> None:
        while (rest := self._calm_at - time.monotonic()) > 0:
            await asyncio.sleep(rest)
        await self._launches.give_way()

    def _discard(self, process: Process) -> None:
        self._unwanted.append(process)
        self._changed.set()

    async def _stop_unwanted(self) -> None:
        while self._unwanted:
            process = self._unwanted[0]
            await process.stop()
            await self._host.run(
                "rm", "-f", self._log_of(process.record), f"{self._log_of(process.record)}.exit"
            )
            self._unwanted.remove(process)

    def _log_of(self, record: Record) -> str:
        return f"{self._folder}/{record.id}.log"

    async def _toolchain(self, shape: Shape) -> str:
        return await fingerprint(self._host, shape.plan.depends_on, shape.plan.command.on_node)

    async def _ask(
        self, pid: int, lines: Sequence[str] = (), files: Sequence[str] = (), seconds: float = _ANSWER_SECONDS
    ) -> bool:
        request = "".join(f"{line}\n" for line in (*lines, "end")).encode()
        return await self._host.ask_socket(f"/proc/{pid}/root{SPARE}", request, seconds, files) == b"ok\n"

    async def _start(self, shape: Shape) -> Spare:
        toolchain, record = await self._toolchain(shape), Record(uid="", id=new_id())
        mounts = await self._kit(shape.plan.build, toolchain) if shape.plan.build else {}
        plan = shape.driver.spare(shape.launch.on_cpu(self._idlest_cpu(shape.numa_cpus))) or shape.plan
        command, log_file = (
            replace(plan.command, readable={**plan.command.readable, **mounts}),
            self._log_of(record),
        )
        await self._host.write(log_file, heading("starting a spare"))
        process = await self._processes.spawn(command, log_file, record)
        try:
            pid = await self._until_waiting(process, log_file)
            await self._panel.lay(
                [Patch.of(record.id, n, "", direct=False) for n in range(len(shape.launch.ports))], pid
            )
        except BaseException:
            self._discard(process)
            raise
        return Spare(shape, toolchain, process, pid, log_file)

    async def _until_waiting(self, process: Process, log_file: str) -> int:
        deadline = time.monotonic() + self._settings.start_seconds
        while await process.is_alive() and time.monotonic() < deadline:
            for pid in (await process.lineage())[3:]:
                if await self._ask(pid):
                    return pid
            await asyncio.sleep(_LOOK_SECONDS)
        said = (await self._host.read(log_file, -500)).decode(errors="replace").splitlines() or [""]
        raise HostError(f'its log ends with "{said[-1]}"')

    async def _kit(self, build: Sandboxed, toolchain: str) -> Mapping[str, str]:
        """Builds it once for each toolchain, and returns its mount. Nothing of any program is in that sandbox."""
        host, kit = self._host, f"{self._folder}/kit-{digest(build.command_line(), toolchain)[:12]}"
        if not await host.read(f"{kit}/whole"):
            await host.unpack(
                {f"tools/{name}": text for name, text in native.files().items()}, kit, f"{kit}/built"
            )
            build = replace(
                build, readable={**build.readable, TOOLS: f"{kit}/tools"}, writable={OUTPUT: f"{kit}/built"}
            )
            await host.run("nice", *build.command_line(), on_node=build.on_node)
            await host.write(f"{kit}/whole", b"\n")
        return {KIT: f"{kit}/built"}
