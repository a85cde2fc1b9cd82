"""One worker per program. It sees only the newest spec, and cancels what that makes pointless."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.program.arrival import Arrival, as_if_arrived
from p4fleet_agent.program.backup import Backup
from p4fleet_agent.program.departure import Departure
from p4fleet_agent.program.deploy import Deploy, Failures
from p4fleet_agent.program.handover import Handover
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.moving import is_under_way
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.recovery import retrying_host
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt
from p4fleet_agent.program.supervisor import Supervisor
from p4fleet_agent.program.surroundings import Surroundings
from p4fleet_agent.program.switches import Switches
from p4fleet_agent.state.manifests import Manifests
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.state.pushed import Pushed
from p4fleet_agent.state.runtime import Runtime
from p4fleet_agent.state.shelf import Shelf
from p4fleet_api import names
from p4fleet_api.resources.conditions import SCHEDULED, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Latency
from p4fleet_api.server.tasks import all_of, until_first_ends


class Worker:
    def __init__(self, around: Surroundings, machine: Machine, program: P4Program) -> None:
        move = program.status.move if program.status.node != machine.name else None
        self.machine = machine
        self._api = around.api
        self._history = around.history
        self._uid = program.metadata.uid
        self._program = program = as_if_arrived(program, move) if move else program
        self._report = Report(around.api, around.events, machine.launcher.launches, around.programs, program)
        logs = machine.logs(self._uid)
        manifests = Manifests(machine.host, f"{logs.folder}/control", self._encoder_of)
        self._state = ProgramState(
            machine.host, logs.folder, manifests, partial(self._report.event, warning=True)
        )
        readiness = Readiness(machine.ports, logs, self._report)
        handover = Handover(
            self._uid, machine.launcher, self._state, readiness, self._report, f"{logs.folder}/cells.json"
        )
        switches = Switches(
            self._uid,
            machine.launcher,
            machine.cache,
            machine.toolchains,
            logs,
            self._state,
            readiness,
            handover,
        )
        self.supervisor = Supervisor(switches, self._report, self._on_deployed, self._start_over)
        self.runtime = Runtime(self._state)
        self.departure = Departure(self.supervisor, handover, f"{logs.folder}/left")
        self.arrival = Arrival(around, move, handover) if move else None  # Until this node is the program's.
        self._report.instead = self.arrival.see_status if self.arrival else None
        self._is_ours = asyncio.Event()
        shelf = Shelf(around.api, program.metadata, machine.settings.node_name)
        self._backup = Backup(shelf, self._state, self._report, machine.name)
        self._failures: Failures = {}
        self._basis: object = None  # What the deploy that is under way was started for.
        self._deploy: Deploy | None = None
        self._superseded = asyncio.Event()
        self._released = asyncio.Event()
        if program.metadata.deletion_timestamp:  # Or what last forwarded would be launched again first.
            self._halt_for_deletion()

    def see(self, program: P4Program) -> None:
        if self._released.is_set():
            return
        if program.status.node == self.machine.name:
            self.arrival = self._report.instead = None
            self._is_ours.set()
        elif self.arrival and program.status.move and is_under_way(self.arrival.move, program):
            program = as_if_arrived(program, program.status.move)
        else:
            return self.release()
        self._program = program
        self._report.see(program)
        self.departure.see()
        self._reconcile()

    @property
    def program(self) -> P4Program:
        return self._program

    @property
    def waits_for_pipeline(self) -> bool:
        desired = self.supervisor.goal.desired
        return isinstance(desired, Halt) and desired.reason == Reason.WAITING_FOR_PIPELINE

    async def push(self, pushed: Pushed, afresh: bool) -> None:
        """Raises DeployError."""
        if self._deploy is None:
            raise DeployError(Reason.NOT_STARTED, "the program is being placed or deleted")
        await self._deploy.push(pushed, afresh)

    def release(self) -> None:
        """The program is gone, or no longer on this machine."""
        self._released.set()

    async def run(self, is_still_there: Callable[[bool], Awaitable[bool]]) -> None:
        """Returns once the program is released and nothing of it is left. Cancelling leaves its switch."""
        with self.machine.toolchains.kept_for(
            lambda: (each.toolchain for each in self.supervisor.goal.releases)
        ):
            await until_first_ends(self._work(), self._released.wait())
        if not self.machine.opened.is_set():  # Its switches are yet to be found, and then go as strays.
            return
        if not self._program.metadata.deletion_timestamp and await is_still_there(self.arrival is not None):
            return
        needs_no_copy = self._program.metadata.deletion_timestamp or self.departure.is_done
        await all_of(self.supervisor.stop(), *([] if needs_no_copy else [self._backup.close()]))
        with suppress(HostError):
            await self.machine.host.run("rm", "-rf", self.machine.logs(self._uid).folder)

    async def _work(self) -> None:
        self._reconcile()
        await self.machine.opened.wait()
        await until_first_ends(self._report.run(), self._arrive(), self._run_switches())

    async def _arrive(self) -> None:
        if self.arrival:
            await until_first_ends(self.arrival.run(), self._is_ours.wait())
        await asyncio.Future()

    async def _run_switches(self) -> None:
        if self.arrival:
            await until_first_ends(self.arrival.may_deploy.wait(), self._is_ours.wait())
        else:
            await retrying_host(self.departure.recover)
            await retrying_host(self._backup.restore)
        await until_first_ends(
            self.supervisor.run(), self._run_deploys(), self.departure.run(), self._back_up()
        )

    async def _back_up(self) -> None:
        if self.arrival:
            await self._is_ours.wait()
        await self._backup.run()

    def _reconcile(self) -> None:
        """Starts a deploy of the newest spec, unless one is under way for it."""
        program = self._program
        metadata, status = program.metadata, program.status
        deleting = metadata.deletion_timestamp is not None
        basis = (
            "delete"
            if deleting
            else (
                metadata.generation,
                status.ports,
                *map(metadata.annotations.get, (names.CACHE, names.UNSUPPORTED)),
            )
        )
        if program.spec.suspend and not deleting:
            self.supervisor.goal.want_instead(
                Halt(Reason.SUSPENDED, "set spec.suspend to false to launch it", metadata.generation)
            )
        # An edit waits until the controller has found room for it.
        if basis == self._basis or not (deleting or status.holds(SCHEDULED, metadata.generation)):
            return
        self._basis, self._deploy = basis, None
        if not deleting:
            deployed = status.last_good and status.last_good.generation == metadata.generation
            # If it was deployed before, its binding may be days old.
            stopwatch = Stopwatch() if deployed else Stopwatch.after_binding(status)
            parts = self._report, self.supervisor, self._state
            self._deploy = Deploy(self._api, self.machine, program, *parts, stopwatch, self._failures)
        self._superseded.set()

    async def _encoder_of(self, artifact: str) -> Encoder:
        return await self.machine.toolchains.encoder(await self.machine.cache.load(artifact))

    def _start_over(self) -> None:
        self._basis = None
        self._reconcile()

    async def _run_deploys(self) -> None:
        while await self._superseded.wait():
            self._superseded.clear()
            if self._deploy:
                await until_first_ends(self._deploy.run(), self._superseded.wait())
            else:  # Only now, with any compile stopped, may the deletion go on.
                self._halt_for_deletion()

    def _halt_for_deletion(self) -> None:
        generation = self._program.metadata.generation
        self.supervisor.goal.want_instead(
            Halt(Reason.STOPPED, "the switch is gone and its ports are free", generation)
        )

    def _on_deployed(self, latency: Latency) -> None:
        self._report.set(latency=latency)
        self._history.add(
            self._program.metadata.namespace, self._program.metadata.name, self.machine.name, latency
        )
