"""One worker per program. It sees only the newest spec, and cancels what that makes pointless."""

import asyncio
from contextlib import suppress

from p4fleet_agent.deploy import Deploy, Failures
from p4fleet_agent.errors import HostError
from p4fleet_agent.latency import History, Stopwatch
from p4fleet_agent.machine import Machine
from p4fleet_agent.report import Report
from p4fleet_agent.supervise import Rest, Supervisor
from p4fleet_api import names
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.events import Events
from p4fleet_api.kube.mirror import Mirror
from p4fleet_api.resources.conditions import SCHEDULED, Reason
from p4fleet_api.resources.program import Latency, P4Program
from p4fleet_api.server.tasks import until_first_ends


class Worker:
    def __init__(
        self,
        api: Api,
        events: Events,
        programs: Mirror[P4Program],
        history: History,
        machine: Machine,
        program: P4Program,
    ) -> None:
        self.machine = machine
        self._api = api
        self._history = history
        self._uid = program.metadata.uid
        self._program = program
        self._report = Report(api, events, programs, program)
        self._supervisor = Supervisor(machine, self._uid, self._report, self._on_deployed, self._start_over)
        self._failures: Failures = {}
        self._order: object = None  # What the deploy that is under way was started for.
        self._deploy: Deploy | None = None
        self._reordered = asyncio.Event()
        self._released = asyncio.Event()

    def see(self, program: P4Program) -> None:
        if not self._released.is_set():
            self._program = program
            self._report.see(program)
            self._take_order()

    def release(self) -> None:
        """The program is gone, or no longer on this machine."""
        self._released.set()

    async def run(self) -> None:
        """Returns once the program is released and nothing of it is left. Cancelling leaves its switch."""
        await until_first_ends(self._work(), self._released.wait())
        await self._supervisor.stop()
        self.machine.last_good.pop(self._uid, None)
        with suppress(HostError):
            await self.machine.host.run("rm", "-rf", self.machine.logs(self._uid).folder)

    async def _work(self) -> None:
        program, grant = self._program, self._program.status.grant
        if grant and not program.spec.suspend and not program.metadata.deletion_timestamp:
            self._supervisor.fall_back(tuple(program.status.ports or ()), grant.resources.cores)
        self._take_order()
        await self.machine.opened.wait()
        await until_first_ends(self._report.run(), self._supervisor.run(), self._run_deploys())

    def _take_order(self) -> None:
        program = self._program
        metadata, status = program.metadata, program.status
        deleting = metadata.deletion_timestamp is not None
        order = (
            "delete"
            if deleting
            else (metadata.generation, status.ports, metadata.annotations.get(names.CACHE))
        )
        if program.spec.suspend and not deleting:
            self._supervisor.want(
                Rest(Reason.SUSPENDED, "set spec.suspend to false to launch it", metadata.generation)
            )
        # An edit waits until the controller has found room for it.
        if order == self._order or not (deleting or status.holds(SCHEDULED, metadata.generation)):
            return
        self._order, self._deploy = order, None
        if not deleting:
            deployed = status.last_good and status.last_good.generation == metadata.generation
            # If it was deployed before, its binding may be days old.
            stopwatch = Stopwatch() if deployed else Stopwatch.after_binding(status)
            self._deploy = Deploy(
                self._api, self.machine, program, self._report, self._supervisor, stopwatch, self._failures
            )
        self._reordered.set()

    def _start_over(self) -> None:
        self._order = None
        self._take_order()

    async def _run_deploys(self) -> None:
        while await self._reordered.wait():
            self._reordered.clear()
            deploy, generation = self._deploy, self._program.metadata.generation
            if deploy is None:  # Only now, with any compile stopped, may the deletion go on.
                self._supervisor.want(
                    Rest(Reason.STOPPED, "the switch is gone and its ports are free", generation)
                )
                continue
            await until_first_ends(deploy.run(), self._reordered.wait())

    def _on_deployed(self, latency: Latency) -> None:
        self._report.set(latency=latency)
        self._history.add(
            self._program.metadata.namespace, self._program.metadata.name, self.machine.name, latency
        )
