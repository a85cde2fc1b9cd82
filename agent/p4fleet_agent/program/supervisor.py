"""Carries out the steps that steps.py decides on."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from p4fleet_agent.clients.keeper import Keeper
from p4fleet_agent.errors import DeployError, only_deploy_errors
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program import adoption, steps, watchdog
from p4fleet_agent.program.bring_up import BringUp
from p4fleet_agent.program.goal import Built, Goal
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.recovery import Recovery, retrying_host
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt, History, Step
from p4fleet_agent.switches import joining, launch, room
from p4fleet_agent.switches.drain import drain
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.program import Latency, Release
from p4fleet_api.server.tasks import uninterrupted, until_first_ends


class Supervisor:
    def __init__(
        self,
        machine: Machine,
        uid: str,
        report: Report,
        on_deployed: Callable[[Latency], None],
        on_files_lost: Callable[[], None],
    ) -> None:
        self._machine = machine
        self._uid = uid
        self._report = report
        self._on_deployed = on_deployed
        self._goal = Goal(machine.cache, report)
        self._readiness = Readiness(machine, uid, report)
        self.keeper = Keeper(machine, uid, partial(report.event, warning=True))
        self._bring_up = BringUp(machine, uid, self._readiness, self.keeper)
        self._recovery = Recovery(machine, uid, self._goal, self._readiness, on_files_lost)
        self._memory: room.Memory | None = None  # Good for the one step after it was measured.

    @property
    def last_good(self) -> Release | None:
        return self._goal.history.last_good

    @property
    def runs_last_good(self) -> bool:
        """And needs no file that the node has lost."""
        good = self.last_good
        runs = good and any(each.release.artifact == good.artifact for each in self._switches)
        return bool(runs) and not self._recovery.lacks_files

    @property
    def _switches(self) -> list[Switch]:
        return self._machine.switches.of(self._uid)

    def want(self, built: Built) -> None:
        self._goal.want(built)

    def want_last_good(self) -> None:
        """The newest spec could not be built."""
        self._goal.want_instead(None)

    def halt(self, halt: Halt) -> None:
        self._goal.want_instead(halt)

    async def run(self) -> None:
        if self._switches:
            adoption.recognise(self._switches, self._goal)
        elif self._report.status.cpus:
            await retrying_host(self._recovery.note_unseen_end)
        while True:
            self._goal.changed.clear()
            step = self._next_step()
            await until_first_ends(self._attempt(step), self._goal.changed.wait())
            if not isinstance(step, steps.Measure):
                self._memory = None

    async def stop(self) -> None:
        """Returns when no switch is left, and the ports are as they were."""

        async def stop_all() -> None:
            await self._recovery.scan_if_in_doubt()
            for switch in self._switches:
                await launch.stop(self._machine, switch)
            await self._machine.panel.give_back(self._uid)

        await retrying_host(stop_all)

    def _next_step(self) -> Step:
        left = room.room_for(self._machine, self._uid, self._memory) if self._memory else None
        return steps.next_step(self._goal.wish, self._switches, self._goal.history, time.monotonic(), left)

    async def _attempt(self, step: Step) -> None:
        release, forwarding = self._goal.release, self._machine.switches.forwarding(self._uid)
        switch = next((each for each in self._switches if each.id == getattr(step, "switch", None)), None)
        takes_long = isinstance(step, steps.Wait | steps.Prepare | steps.Write)
        try:
            with only_deploy_errors():
                if await self._recovery.scan_if_in_doubt():
                    return
                if takes_long and self.last_good and forwarding and forwarding is not switch:
                    await until_first_ends(self._carry_out(step, switch), self._watch_old(forwarding, step))
                else:
                    await self._carry_out(step, switch)
        except DeployError as error:
            await self._recovery.recover(error, release, switch)

    async def _carry_out(self, step: Step, switch: Switch | None) -> None:
        machine, goal = self._machine, self._goal
        match step:
            case steps.Idle():
                await self._give_back_unused_ports()
                self._readiness.idle()
                await goal.changed.wait()
            case steps.Wait(until):
                await asyncio.sleep(until - time.monotonic())
            case Halt():
                await self._halt(step)
            case steps.Measure():
                self._memory = await room.read_memory(machine)
            case steps.Launch():
                with machine.launches.urgent():
                    await self._launch(step)
            case steps.Watch(_, release) if switch:
                await self._watch(switch, release)
            case steps.Drain() if switch:
                await self._give_back_unused_ports()  # Or those that only it has would go on feeding it.
                if not await drain(switch):
                    self._readiness.did_not_drain()
                switch.state = State.STOPPING
            case steps.Stop() if switch:
                await uninterrupted(launch.stop(machine, switch))
            case steps.Bury() if switch:
                await self._recovery.bury(switch)
            case steps.Adopt() if switch:
                said_to_run = bool(self._report.status.cpus)
                await watchdog.beside(switch, adoption.adopt(machine, switch, goal, said_to_run))
                self._readiness.log("adopt", switch.release, f"found {switch.state.value}")
            case _ if switch:
                with machine.launches.urgent():
                    await watchdog.beside(switch, self._bring_up.advance(step, switch), asking=False)

    async def _launch(self, step: steps.Launch) -> None:
        checked, self._goal.checked = self._goal.checked, None
        artifact = await self._bring_up.check(step.release, checked)
        self._recovery.files_are_whole()
        if not step.beside or self._next_step() == step:  # Another program may have taken the room by now.
            await self._bring_up.launch(step, artifact)

    async def _give_back_unused_ports(self) -> None:
        staying = (each for each in self._switches if each.state != State.DRAINING)
        await self._machine.panel.give_back(
            self._uid, but=[p for each in staying for p in each.process.record.ports]
        )

    async def _watch(self, switch: Switch, release: Release) -> None:
        async def report_and_follow() -> None:
            await joining.follow_links(self._machine, switch)
            await self.keeper.drop_misfits(switch)
            self._recovery.files_are_whole()
            # Nothing is awaited from here to Ready, so that one status tells all of it.
            switch.release, switch.forwarding_since = release, switch.forwarding_since or time.monotonic()
            self._goal.remember(self._goal.history.after_forwarding(release))
            self._readiness.runs(switch)
            await self._follow_ports(switch)

        await self._give_back_unused_ports()
        await self._readiness.show_log(switch)
        if await switch.process.is_alive():
            await switch.find_pid()
            await watchdog.beside(switch, report_and_follow())
        switch.state = State.ENDED

    async def _watch_old(self, switch: Switch, step: Step) -> None:
        """While its successor gets ready. Returns if it has failed."""

        async def follow_ports() -> None:
            if not isinstance(step, steps.Wait):  # Most steps are over before there is anything new to say.
                await self._machine.looked.wait()
            await self._follow_ports(switch)

        try:
            with only_deploy_errors():
                await watchdog.beside(switch, follow_ports())
        except DeployError as error:
            await self._recovery.recover(error, switch.release, switch)

    async def _follow_ports(self, switch: Switch) -> None:
        machine, goal = self._machine, self._goal
        while True:
            looked = machine.looked
            await joining.follow_links(machine, switch)
            if self._readiness.forwards(switch) and goal.stopwatch and switch.release == goal.wish:
                self._on_deployed(goal.stopwatch.stop(switch))
                goal.stopwatch = None
            await looked.wait()
            await joining.look_for_damage(machine, switch)

    async def _halt(self, halt: Halt) -> None:
        await self._machine.panel.give_back(self._uid)
        good, status = self.last_good, self._report.status
        if (
            good
            and status.grant
            and (good.ports, good.resources) != (tuple(status.ports or ()), status.grant.resources)
        ):
            self._goal.remember(History())  # Or the controller would keep room for a switch that is gone.
            self._report.set(last_good=None, rollback=None)
        self._readiness.halted(halt)
        await self._goal.changed.wait()
