"""Carries out the steps that steps.py decides on."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import assert_never

from p4fleet_agent.errors import DeployError, only_deploy_errors
from p4fleet_agent.hosts.hardware import Memory, read_memory
from p4fleet_agent.program import steps, watchdog
from p4fleet_agent.program.goal import Goal
from p4fleet_agent.program.recovery import Recovery, retrying_host
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt, History, Step
from p4fleet_agent.program.switches import Switches
from p4fleet_agent.state.donors import shapes_of
from p4fleet_agent.switches import joining, room
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Latency, Release
from p4fleet_api.server.tasks import uninterrupted, until_first_ends


class Supervisor:
    def __init__(
        self,
        switches: Switches,
        report: Report,
        on_deployed: Callable[[Latency], None],
        on_files_lost: Callable[[], None],
    ) -> None:
        self._switches = switches
        self._node = switches.launcher.ports
        self._readiness = switches.readiness
        self._report = report
        self._on_deployed = on_deployed
        self.goal = Goal(switches.cache, report)
        self._recovery = Recovery(switches, self.goal, on_files_lost)
        self._watched: Switch | None = None  # While there is nothing else to do.
        self._watching = asyncio.Event()
        self._pause = asyncio.Lock()
        self._memory: Memory | None = None  # Good for the one step after it was measured.

    @property
    def last_good(self) -> Release | None:
        return self.goal.history.last_good

    @property
    def runs_last_good(self) -> bool:
        """And needs no file that the node has lost."""
        good = self.last_good
        runs = good and any(each.release.artifact == good.artifact for each in self._switches.all)
        return bool(runs) and not self._recovery.lacks_files

    async def run(self) -> None:
        for switch in self._switches.all:
            self.goal.recognise(switch)
            self._switches.state.attach(switch)
            switch.entries = None
        if self._report.status.cpus and not self._switches.all:
            await retrying_host(self._recovery.note_unseen_end)
        while True:
            async with self._pause:
                self.goal.changed.clear()
                step = self._next_step()
                await until_first_ends(self._attempt(step), self.goal.changed.wait())
            self._watched = None
            self._watching.clear()
            if not isinstance(step, steps.Measure):
                self._memory = None

    async def stop(self) -> None:
        """Returns when no switch is left, and the ports are as they were."""

        async def stop_all() -> None:
            await self._recovery.scan_if_in_doubt()
            for switch in self._switches.all:
                switch.state = State.STOPPING  # Its cells are of no more use here.
                await self._switches.stop(switch)
            await self._switches.give_back_unused_ports()

        await retrying_host(stop_all)

    async def settled(self) -> Switch:
        """The switch that forwards, once there is nothing else to do."""
        while self._watched is None:
            await self._watching.wait()
        return self._watched

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """No step is taken meanwhile, and no port is mended."""
        self.goal.changed.set()
        async with self._pause:
            yield

    async def reset(self) -> None:
        """Swaps in an empty switch. Raises DeployError."""
        state, goal, old = self._switches.state, self.goal, self._watched
        if old is None:
            raise DeployError(
                Reason.NOT_STARTED, "no switch of the program forwards, or one is being swapped in"
            )
        state.afresh, old.is_spent, goal.last_error = old.release.id, True, None
        goal.changed.set()
        try:
            while self._watched in (old, None):
                goal.progressed.clear()
                await goal.progressed.wait()
                if goal.last_error or goal.release != old.release:
                    raise goal.last_error or DeployError(
                        Reason.STOPPED, "the P4Program has changed meanwhile"
                    )
        finally:
            state.afresh, old.is_spent = None, False
            goal.changed.set()
        await state.cookie.forget()
        state.end_sessions()

    def _next_step(self) -> Step:
        roster, uid = self._switches.launcher.roster, self._switches.uid
        left = room.room_for(roster, self._node.direct, uid, self._memory) if self._memory else None
        return steps.next_step(
            self.goal.desired, self._switches.all, self.goal.history, time.monotonic(), left
        )

    async def _attempt(self, step: Step) -> None:
        release, forwarding = self.goal.release, self._switches.forwarding
        switch = next((each for each in self._switches.all if each.id == getattr(step, "switch", None)), None)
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
        switches = self._switches
        match step:
            case steps.Idle():
                await switches.give_back_unused_ports()
                self._readiness.idle()
                await self.goal.changed.wait()
            case steps.Wait(until):
                await asyncio.sleep(until - time.monotonic())
            case Halt():
                await self._halt(step)
            case steps.Measure():
                self._memory = await read_memory(switches.launcher.host)
            case steps.Launch():
                with switches.launcher.launches.urgent():
                    await self._launch(step)
            case _:
                assert switch
                await self._advance(step, switch)

    async def _advance(self, step: steps.SwitchStep, switch: Switch) -> None:
        switches = self._switches
        match step:
            case steps.Adopt():
                await watchdog.beside(switch, switches.adopt(switch))
            case steps.Prepare():
                await self._urgently(switch, switches.prepare(switch))
            case steps.Write(_, release):
                await self._urgently(switch, switches.fill(switch, release))
            case steps.Open():
                await self._urgently(switch, switches.handover.open(switch))
            case steps.Watch(_, release):
                await self._watch(switch, release)
            case steps.Stop():
                await uninterrupted(switches.stop(switch))
            case steps.RecordExit():
                await self._recovery.record_exit(switch)
            case _:
                assert_never(step)

    async def _urgently(self, switch: Switch, job: Awaitable[None]) -> None:
        with self._switches.launcher.launches.urgent():
            await watchdog.beside(switch, job, asking=False)

    async def _launch(self, step: steps.Launch) -> None:
        checked, self.goal.checked = self.goal.checked, None
        artifact = await self._switches.check(step.release, checked)
        self._recovery.files_are_whole()
        if not step.beside or self._next_step() == step:  # Another program may have taken the room by now.
            await self._switches.launch(step, artifact)

    async def _watch(self, switch: Switch, release: Release) -> None:
        async def report_and_follow() -> None:
            await joining.follow_links(self._node, switch)
            await self._switches.state.take_over(switch)
            self._recovery.files_are_whole()
            # Nothing is awaited from here to Ready, so that one status tells all of it.
            switch.release, switch.forwarding_since = release, switch.forwarding_since or time.monotonic()
            self.goal.remember(self.goal.history.after_forwarding(release))
            self._readiness.runs(
                switch, bool(shapes_of(self._switches.state.filled(switch).holdings.encoder.info))
            )
            self._watched = switch
            self._watching.set()
            await self._follow_ports(switch)

        await self._switches.give_back_unused_ports()
        await self._switches.show_log(switch)
        if await switch.process.is_alive():
            await switch.find_pid()
            await watchdog.beside(switch, report_and_follow())
        switch.state = State.ENDED

    async def _watch_old(self, switch: Switch, step: Step) -> None:
        """While its successor gets ready. Returns if it has failed."""

        async def follow_ports() -> None:
            if not isinstance(step, steps.Wait):  # Most steps are over before there is anything new to say.
                await self._node.looked.wait()
            await self._follow_ports(switch)

        try:
            with only_deploy_errors():
                await watchdog.beside(switch, follow_ports())
        except DeployError as error:
            await self._recovery.recover(error, switch.release, switch)

    async def _follow_ports(self, switch: Switch) -> None:
        node, goal = self._node, self.goal
        with node.watching(switch.process.record.ports) as changed:
            while True:
                changed.clear()
                await joining.follow_links(node, switch)
                if self._readiness.forwards(switch) and goal.stopwatch and switch.release == goal.desired:
                    self._on_deployed(goal.stopwatch.stop(switch))
                    goal.stopwatch = None
                await changed.wait()

    async def _halt(self, halt: Halt) -> None:
        await self._switches.give_back_unused_ports()
        good, status = self.last_good, self._report.status
        if (
            good
            and status.grant
            and (good.ports, good.resources) != (tuple(status.ports or ()), status.grant.resources)
        ):
            self.goal.remember(History())  # Or the controller would keep room for a switch that is gone.
            self._report.set(last_good=None, rollback=None)
        self._readiness.halted(halt)
        await self.goal.changed.wait()
