"""A switch that has started before its program is known. targets/dpdk/native/spare.h has the protocol.

It has its sandbox, its veths, DPDK, packet rings and buffers. It holds no port and no CPU, and is not in the roster.
Its log is spares/ID.log until it is used, and then becomes its switch's.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.build.kits import Kits
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.logs import heading, tail_of
from p4fleet_agent.hosts.processes import Process, Processes, Record, new_id
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.ports.panel import Panel, Patch
from p4fleet_agent.targets.base import KIT, SPARE, Driver, Launch, SparePlan
from p4fleet_api.server.tasks import ends_within

_ANSWER_SECONDS = 1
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

    async def toolchain(self, host: Host) -> str:
        return await Shell(host, self.plan.command.root).fingerprint(self.plan.depends_on)


@dataclass(eq=False)
class Spare:
    shape: Shape
    toolchain: str  # The shape's, when it was started.
    process: Process
    log: str
    pid: int | None = None  # Of the spare itself, once that has been seen.

    @classmethod
    async def spawn(
        cls, host: Host, processes: Processes, kits: Kits, folder: str, shape: Shape, cpu: int
    ) -> "Spare":
        toolchain, record = await shape.toolchain(host), Record(uid="", id=new_id())
        command, _, build = shape.driver.spare(shape.launch.on_cpu(cpu)) or shape.plan
        if build:
            command = replace(command, readable={**command.readable, KIT: await kits.built(build, toolchain)})
        log = f"{folder}/{record.id}.log"
        await host.write(log, heading("starting a spare"))
        return cls(shape, toolchain, await processes.spawn(command, log, record), log)

    @property
    def id(self) -> str:
        return self.process.record.id

    async def prepare(self, panel: Panel, seconds: float) -> None:
        """Waits for its first answer, and lays its patches. Raises HostError."""

        async def until_it_answers() -> None:
            while await self.process.is_alive() and not await self.answers():
                await asyncio.sleep(_LOOK_SECONDS)

        if not (
            await ends_within(seconds, until_it_answers()) and await self.process.is_alive() and self.pid
        ):
            raise HostError(await tail_of(self.process.host, self.log) or "it said nothing")
        positions = range(len(self.shape.launch.ports))
        await panel.lay([Patch.of(self.id, n, "", direct=False) for n in positions], self.pid)

    async def is_current(self) -> bool:
        """Whether it still runs, and nothing that it was started from has changed."""
        return await self.process.is_alive() and self.toolchain == await self.shape.toolchain(
            self.process.host
        )

    async def answers(self, lines: Sequence[str] = (), files: Sequence[str] = ()) -> bool:
        self.pid = self.pid or next(iter((await self.process.lineage())[3:]), None)
        path, request = f"/proc/{self.pid}/root{SPARE}", "".join(f"{line}\n" for line in (*lines, "end"))
        return await self.process.host.ask_socket(path, request.encode(), _ANSWER_SECONDS, files) == b"ok\n"

    async def load(self, artifact: Artifact, command: Sandboxed, record: Record, log: str) -> Process | None:
        """Makes it the switch that `command` would have started, under its own id. None if it does not answer."""
        host, files = self.process.host, artifact.manifest.file_names
        variables = command.env.items() - self.shape.plan.command.env.items()
        lines = [f"file {name}" for name in files] + [f"set {name}={value}" for name, value in variables]
        lines += [*(f"cpu {cpu}" for cpu in record.cpus), f"run {command.argv[0]}"]
        await host.move(self.log, log)
        await host.write(log, heading("loading into this spare") + f"$ {command}\n".encode(), append=True)
        if not await self.answers(lines, [f"{artifact.files}/{name}" for name in files]):
            return None
        # Should the agent end before this, the next one stops it as a spare. It has had no frame.
        return await self.process.with_record(record.but(id=self.id))

    async def stop(self) -> None:
        await self.process.stop()
        await self.process.host.run("rm", "-f", self.log, f"{self.log}.exit")
