"""Carries out the steps that steps.py decides on, and reports what came of each."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from p4fleet_agent.build.cache import Artifact, Pin
from p4fleet_agent.errors import DeployError, HostError, InvalidEntry, only_deploy_errors
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program import steps, watchdog
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt, History, Step
from p4fleet_agent.switches import launch
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import READY, Reason
from p4fleet_api.resources.program import Latency, Release, Rollback
from p4fleet_api.server.tasks import ends_within, uninterrupted, until_first_ends

log = logging.getLogger(__name__)
_HOST_RETRY_SECONDS = 1
_DYING_SECONDS = 0.3  # From when a switch stops answering until its shell has ended too.


@dataclass(frozen=True)
class Built:
    release: Release
    stopwatch: Stopwatch
    artifact: Artifact | None = None  # If it has just been checked.


class FilesLost(DeployError):
    def __init__(self) -> None:
        message = "the cached artifact is damaged, gone or from an earlier p4fleet; compiling again"
        super().__init__(Reason.HOST_ERROR, message)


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
        self._on_files_lost = on_files_lost
        self._wish: steps.Wish = None
        self._changed = asyncio.Event()
        self._history = History()
        self._pins: list[Pin] = []  # Of the wish's artifact and the last good one's.
        self._checked: Artifact | None = None  # The wish's, until its first launch.
        self._stopwatch: Stopwatch | None = None  # The wish's, until it forwards.
        self._asked_again_for: Release | None = None
        self._must_scan = False  # After the host failed, a launch may or may not have happened.
        status = report.status
        if good := status.last_good:
            rollback = status.rollback.release if status.rollback else None
            self._remember(History(good.but(ports=good.ports or tuple(status.ports or ())), rollback))

    @property
    def last_good(self) -> Release | None:
        return self._history.last_good

    @property
    def runs_last_good(self) -> bool:
        good = self.last_good
        return bool(good and any(each.release.artifact == good.artifact for each in self._switches))

    @property
    def _switches(self) -> list[Switch]:
        return self._machine.switches.of(self._uid)

    def want(self, built: Built) -> None:
        release, history = built.release, self._history
        if release == self._wish and not history.is_retrying(release):
            return
        if release.id != history.given_up:
            self._report.set(rollback=None)
            history = replace(history, given_up=None, retry_at=history.retry_at and time.monotonic())
        is_new = not history.last_good or history.last_good.id != release.id
        self._wish, self._checked, self._stopwatch = (
            release,
            built.artifact,
            built.stopwatch if is_new else None,
        )
        self._remember(history)
        self._changed.set()

    def want_last_good(self) -> None:
        """The newest spec could not be built."""
        if self._wish is not None:
            self._wish = None
            self._changed.set()

    def halt(self, halt: Halt) -> None:
        if halt != self._wish:
            self._wish = halt
            self._changed.set()

    def _remember(self, history: History) -> None:
        self._history = history
        releases = (self._wish, history.last_good)
        self._pins = [
            self._machine.cache.pin(each.artifact) for each in releases if isinstance(each, Release)
        ]

    async def run(self) -> None:
        await self._retrying_host(self._take_over)
        while True:
            self._changed.clear()
            step = steps.next_step(self._wish, self._switches, self._history, time.monotonic())
            await until_first_ends(self._attempt(step), self._changed.wait())

    async def stop(self) -> None:
        """Returns when no switch is left, and the ports are as they were."""

        async def stop_all() -> None:
            await self._scan()
            for switch in self._switches:
                await launch.stop(self._machine, switch)
            await self._machine.panel.give_back(self._uid)

        await self._retrying_host(stop_all)

    async def _retrying_host(self, job: Callable[[], Awaitable[None]]) -> None:
        while True:
            with suppress(HostError):
                return await job()
            await asyncio.sleep(_HOST_RETRY_SECONDS)

    async def _scan(self) -> None:
        if self._must_scan:
            await self._machine.find_switches(self._uid)
            self._must_scan = False

    async def _take_over(self) -> None:
        """From an earlier agent."""
        good, switches = self.last_good, self._switches
        if (
            good and switches and switches[0].release.id == good.id
        ):  # A status of v1alpha1 may lack its ports.
            self._remember(replace(self._history, last_good=good.but(ports=switches[0].release.ports)))
        elif good and not switches and self._report.status.cpus:  # It ended while nobody looked.
            self._fail(good, launch.Exited(await launch.last_exit(self._machine, self._uid), forwarded=True))

    async def _attempt(self, step: Step) -> None:
        release = steps.chosen(self._wish, self._history)
        switch = next((each for each in self._switches if each.id == getattr(step, "switch", None)), None)
        try:
            with only_deploy_errors():
                if self._must_scan:
                    return await self._scan()
                await self._carry_out(step, switch)
        except DeployError as error:
            await self._recover(error, release, switch)

    async def _carry_out(self, step: Step, switch: Switch | None) -> None:
        machine = self._machine
        match step:
            case steps.Wait(until):
                await (asyncio.sleep(until - time.monotonic()) if until else self._changed.wait())
            case Halt():
                await self._halt(step)
            case steps.Watch(_, release) if switch:
                await self._watch(switch, release)
            case steps.Bury() if switch:
                await self._bury(switch)
            case steps.Stop() if switch:
                await uninterrupted(launch.stop(machine, switch))
            case steps.Adopt() if switch:
                await watchdog.beside(switch, self._adopt(switch))
            case _ if switch:
                with machine.launches.urgent():
                    await watchdog.beside(switch, self._bring_up(step, switch), asking=False)
            case _:
                with machine.launches.urgent():
                    await self._bring_up(step, switch)

    async def _bring_up(self, step: Step, switch: Switch | None) -> None:
        match step:
            case steps.Launch():
                await self._launch(step)
            case steps.Prepare() if switch:
                await launch.prepare(self._machine, switch)
            case steps.Write(_, release) if switch:
                await launch.write(switch, release.entries, await self._entries_of(release))
            case steps.Open() if switch:
                await launch.open_ports(self._machine, switch)

    async def _entries_of(self, release: Release) -> list[str]:
        lines = await self._machine.entries(self._uid).load(release.entries)
        if lines is None:
            raise FilesLost
        return lines

    async def _launch(self, step: steps.Launch) -> None:
        machine, report, release = self._machine, self._report, step.release
        checked, self._checked = self._checked, None
        artifact = (
            checked
            if checked and checked.key == release.artifact
            else await machine.cache.load(release.artifact)
        )
        if artifact is None:
            raise FilesLost
        await self._entries_of(release)
        self._asked_again_for = None
        await launch.check_ports(machine, release.ports)
        await machine.logs(self._uid).check_writable()
        ready = report.status.condition(READY)
        if not step.is_restart or (
            ready and ready.holds
        ):  # A switch that keeps failing stays Failed meanwhile.
            report.condition(
                READY, False, Reason.STARTING, f"launching on {machine.name}", release.generation
            )
        report.set(cpus=None)
        for old in self._switches:
            await uninterrupted(launch.stop(machine, old))
        await machine.panel.give_back(self._uid, but=release.ports)
        near = machine.cpus_near(release.ports[0])
        async with machine.switches.claim(release.ports, release.resources.cores, near) as cpus:
            warnings = await uninterrupted(launch.start(machine, self._uid, release, artifact, cpus))
        what = "restart" if step.is_restart else "swap" if step.replacing else "launch"
        self._log(what, release, f"ports {','.join(release.ports)}, CPUs {','.join(map(str, cpus))}")
        if step.is_restart:
            report.set(restart_count=report.status.restart_count + 1)
        for warning in warnings:
            report.event("Degraded", warning, warning=True)

    async def _adopt(self, switch: Switch) -> None:
        good = self.last_good
        if switch.has_channel:
            await launch.adopt(switch)
        elif good and self._report.status.cpus and good.artifact == switch.release.artifact:
            good = good.but(ports=switch.release.ports)  # It cannot be asked, so the status is believed.
            switch.release, switch.entries, switch.state = good, good.entries, State.FORWARDING
            self._remember(replace(self._history, last_good=good))
        else:
            switch.state = State.DRAINING
        self._log("adopt", switch.release, f"found {switch.state.value}")

    async def _watch(self, switch: Switch, release: Release) -> None:
        if await switch.process.is_alive():
            await switch.find_pid()
            switch.release, switch.forwarding_since = release, switch.forwarding_since or time.monotonic()
            self._remember(self._history.after_forwarding(release))
            source_hash, cpus = release.source_hash, list(switch.cpus)
            self._report.set(cpus=cpus, last_good=release, source_hash=source_hash)
            await watchdog.beside(switch, self._follow_ports(switch, release))
        switch.state = State.ENDED

    async def _follow_ports(self, switch: Switch, release: Release) -> None:
        machine, report, generation = self._machine, self._report, release.generation
        while True:
            looked = machine.looked
            if switch.has_channel and not launch.links_of(machine, switch).items() <= switch.links.items():
                await launch.open_ports(machine, switch)
            rollback = report.status.rollback
            if down := machine.without_carrier(release.ports):
                message = f"no carrier on {', '.join(down)}; check the cable and the other end"
                report.condition(READY, False, Reason.NO_CARRIER, message, generation)
            elif rollback:
                message = f"generation {generation} forwards again, as {rollback.message}"
                report.condition(READY, True, Reason.ROLLED_BACK, message, generation)
            else:
                message = f"forwarding on {machine.name}, ports {', '.join(release.ports)}"
                report.condition(READY, True, Reason.FORWARDING, message, generation)
                if self._stopwatch and release == self._wish:
                    self._on_deployed(self._stopwatch.stop())
                    self._stopwatch = None
            await looked.wait()

    async def _halt(self, halt: Halt) -> None:
        await self._machine.panel.give_back(self._uid)
        good, status = self.last_good, self._report.status
        if (
            good
            and status.grant
            and (good.ports, good.resources) != (tuple(status.ports or ()), status.grant.resources)
        ):
            self._remember(History())  # Or the controller would keep its room for a switch that does not run.
            self._report.set(last_good=None, rollback=None)
        self._report.set(cpus=None)
        self._report.condition(READY, False, halt.reason, halt.message, halt.generation)
        await self._changed.wait()

    async def _bury(self, switch: Switch) -> None:
        since = switch.forwarding_since
        ended = launch.Exited(await launch.last_exit(self._machine, self._uid), forwarded=since is not None)

        async def record() -> None:
            await launch.stop(self._machine, switch)
            self._fail(switch.release, ended, switch.forwarded_for)

        await uninterrupted(record())

    async def _recover(self, error: DeployError, release: Release | None, switch: Switch | None) -> None:
        if switch and switch.state not in (State.DRAINING, State.ENDED):
            with suppress(HostError):
                if await ends_within(_DYING_SECONDS, switch.process.wait()):  # The cause, which tells more.
                    switch.state = State.ENDED
                    return
        if isinstance(error, HostError) or release is None:
            return await self._wait_for_host(error, release)
        if isinstance(error, FilesLost) and self._asked_again_for != release:
            self._asked_again_for = release  # Asking twice would cancel the compile that is under way.
            self._on_files_lost()
        if switch and not (switch.state == State.FORWARDING and isinstance(error, InvalidEntry | FilesLost)):
            switch.state = State.DRAINING
        self._fail(release, error, switch.forwarded_for if switch and switch.state == State.DRAINING else 0)

    async def _wait_for_host(self, error: DeployError, release: Release | None) -> None:
        """The host failed us, which says nothing about a switch that runs there."""
        self._must_scan = True
        if error.reason == Reason.DISK_FULL:
            with suppress(HostError):
                await self._machine.cache.trim(0)
        forwards = any(each.state in (State.FORWARDING, State.FOUND) for each in self._switches)
        if error.reason != Reason.DISK_FULL or not forwards:
            generation = release.generation if release else self._report.generation
            self._report.condition(READY, None if forwards else False, error.reason, str(error), generation)
        await asyncio.sleep(_HOST_RETRY_SECONDS)

    def _fail(self, release: Release, error: DeployError, forwarded_for: float = 0) -> None:
        report = self._report
        self._remember(
            self._history.after_failure(release, error.is_transient, forwarded_for, time.monotonic())
        )
        self._log(
            "crash" if isinstance(error, launch.Exited) else "failure", release, str(error).partition("\n")[0]
        )
        if not any(each.state == State.FORWARDING for each in self._switches):
            report.set(cpus=None)
        if isinstance(error, launch.Exited):
            report.set(last_exit=error.record)
        report.condition(READY, False, error.reason, str(error), release.generation)
        if (good := self.last_good) and self._history.given_up == release.id:
            self._log("rollback", release, f"back to generation {good.generation}")
            message = f"generation {release.generation} did not start: {error}"
            report.set(rollback=Rollback(release=release.id, message=message))
            report.condition(
                READY, False, Reason.STARTING, "going back to what last forwarded", good.generation
            )

    def _log(self, what: str, release: Release, detail: str) -> None:
        log.info("%s of %s, generation %d: %s", what, self._report.subject, release.generation, detail)
