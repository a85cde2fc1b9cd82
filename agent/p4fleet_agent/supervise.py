"""Keeps one program's switch running as wanted: launch, restart with back-off, roll back."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from p4fleet_agent import launch
from p4fleet_agent.cache import Artifact
from p4fleet_agent.entries import EntriesRefused
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.latency import Stopwatch
from p4fleet_agent.machine import Machine
from p4fleet_agent.processes import Process
from p4fleet_agent.report import Report
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import READY, Reason
from p4fleet_api.resources.program import Latency, Release, Rollback
from p4fleet_api.server.tasks import uninterrupted, until_first_ends

_MAX_BACK_OFF = 30
_STABLE_SECONDS = 30  # A switch that forwarded for this long is restarted at once.


@dataclass(frozen=True)
class Target:
    release: Release
    ports: tuple[str, ...]
    artifact: Artifact | None = field(default=None, compare=False)  # If it has just been checked.
    stopwatch: Stopwatch | None = field(default=None, compare=False)  # If this is a deploy to time.

    @property
    def id(self) -> str:
        return digest(self.release.generation, self.release.recipe)[:16]

    def is_run_by(self, switch: Process) -> bool:
        running, wanted = switch.record.release, self.release
        same = running and (running.artifact, running.resources) == (wanted.artifact, wanted.resources)
        return bool(same) and switch.record.ports == self.ports


@dataclass(frozen=True)
class Rest:
    reason: Reason
    message: str
    generation: int


class Supervisor:
    def __init__(
        self,
        machine: Machine,
        uid: str,
        report: Report,
        on_deployed: Callable[[Latency], None],
        on_artifact_lost: Callable[[], None],
    ) -> None:
        self._machine = machine
        self._uid = uid
        self._report = report
        self._on_deployed = on_deployed
        self._on_artifact_lost = on_artifact_lost
        self._wanted: Target | Rest | None = None
        self._changed = asyncio.Event()
        self._relaunched_as: str | None = None  # Why a change of entries needed a new switch.
        self._asked_again_for: Target | None = None
        self._unsure = False  # After the host failed, a launch may or may not have happened.

    @property
    def switch(self) -> Process | None:
        return self._machine.switches.get(self._uid)

    def want(self, wanted: Target | Rest) -> None:
        if wanted != self._wanted or (isinstance(wanted, Target) and wanted.artifact and not self.switch):
            self._wanted = wanted
            self._changed.set()

    def fall_back(self, ports: tuple[str, ...], cores: int) -> None:
        """Runs what last forwarded, on the ports and cores that the program has now."""
        if target := self._last_good(ports, cores):
            self.want(target)

    def _last_good(self, ports: tuple[str, ...], cores: int) -> Target | None:
        good = self._report.status.last_good
        if good is None:
            return None
        self._machine.last_good[self._uid] = good.artifact
        return Target(good.but(resources=good.resources.but(cores=cores)), ports)

    async def run(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            if isinstance(self._wanted, Target):
                await until_first_ends(self._keep(self._wanted), self._changed.wait())
            elif self._wanted:
                rest = self._wanted
                await self.stop()
                self._report.set(cpus=None)
                self._report.condition(READY, False, rest.reason, rest.message, rest.generation)

    async def stop(self) -> None:
        while True:
            with suppress(HostError):
                await self._recover()
                return await launch.stop(self._machine, self._uid)
            await asyncio.sleep(1)

    async def _recover(self) -> None:
        if self._unsure:
            for process in await self._machine.processes.find():
                if process.record.uid == self._uid and process.record.release:
                    self._machine.switches[self._uid] = process
            self._unsure = False

    async def _keep(self, target: Target) -> None:
        report, back_off, restarting = self._report, 0, False
        rollback = report.status.rollback
        if rollback and rollback.release == target.id:  # A former agent has tried this.
            target = self._last_good(target.ports, target.release.resources.cores) or target
        elif target.stopwatch:
            report.set(rollback=None)
        while True:
            forwarded_at = None
            try:
                with self._machine.launches.urgent():
                    switch = await self._bring_up(target, restarting)
                forwarded_at = time.monotonic()
                await until_first_ends(switch.wait(), self._report_forwarding(switch, target))
                raise launch.Exited(await launch.last_exit(self._machine, self._uid), forwarded=True)
            except HostError as error:
                await self._outlast(error, target)
                continue
            except DeployError as error:
                if not isinstance(error, EntriesRefused):
                    await self.stop()
                if good := self._report_failure(error, target):
                    target = good
                    continue
            if forwarded_at and time.monotonic() - forwarded_at > _STABLE_SECONDS:
                back_off = 0
            await asyncio.sleep(back_off)
            back_off, restarting = min(back_off * 2 or 1, _MAX_BACK_OFF), True
            target = replace(target, artifact=None)

    async def _outlast(self, error: HostError, target: Target) -> None:
        """The host failed us, which says nothing about a switch that runs there."""
        self._unsure = True
        if error.reason == Reason.DISK_FULL:
            with suppress(HostError):
                await self._machine.cache.trim(0)
        if error.reason == Reason.HOST_ERROR or not self.switch:
            holds = None if self.switch else False
            self._report.condition(READY, holds, error.reason, str(error), target.release.generation)
        await asyncio.sleep(1)

    def _report_failure(self, error: DeployError, target: Target) -> Target | None:
        """Returns what to roll back to, if this was an edit that never forwarded."""
        report, generation = self._report, target.release.generation
        report.set(cpus=None)
        if isinstance(error, launch.Exited):
            report.set(last_exit=error.record)
        report.condition(READY, False, error.reason, str(error), generation)
        good = self._last_good(target.ports, target.release.resources.cores)
        if good is None or good.id == target.id or error.may_pass:
            return None
        report.set(
            rollback=Rollback(release=target.id, message=f"generation {generation} did not start: {error}")
        )
        report.condition(
            READY, False, Reason.STARTING, "going back to what last forwarded", good.release.generation
        )
        return good

    async def _bring_up(self, target: Target, restarting: bool) -> Process:
        machine, status = self._machine, self._report.status
        await self._recover()
        switch = self.switch if self.switch and await self.switch.is_alive() else None
        running = switch if switch and target.is_run_by(switch) else None
        good = status.last_good
        proven = running and good and good.artifact == target.release.artifact and status.cpus
        entries = machine.entries(self._uid)
        has_entries = await entries.current() or (good.entries if good else "")
        if running and proven and good and good.entries == has_entries == target.release.entries:
            return running
        if not switch and status.cpus and good:  # It ended while nobody looked.
            ended = launch.Exited(await launch.last_exit(machine, self._uid), forwarded=True)
            self._report.set(last_exit=ended.record, cpus=None)
            self._report.condition(READY, False, ended.reason, str(ended), good.generation)
            await launch.stop(machine, self._uid)
            restarting = True

        artifact = target.artifact or await machine.cache.load(target.release.artifact)
        lines = await entries.load(target.release.entries)
        if artifact is None or lines is None:
            if self._asked_again_for != target:  # Asking again would cancel the compile that is under way.
                self._asked_again_for = target
                self._on_artifact_lost()
            raise DeployError(Reason.HOST_ERROR, "the cached artifact is damaged or gone; compiling again")
        self._asked_again_for = None
        toolchain = machine.toolchain(artifact.manifest.compiler)
        self._relaunched_as = (
            toolchain.must_relaunch(await entries.load(has_entries), lines) if running else None
        )
        if running and not self._relaunched_as:
            if not proven:
                await launch.until_ready(machine, running, toolchain)
            await machine.logs(self._uid).check_writable()
            await entries.apply(target.release.entries, running, machine.logs(self._uid).switch)
            return running
        if self._relaunched_as:
            self._report.event("Relaunching", self._relaunched_as, warning=True)
        switch = await self._launch(target, artifact, restarting)
        await launch.until_ready(machine, switch, toolchain)
        return switch

    async def _launch(self, target: Target, artifact: Artifact, restarting: bool) -> Process:
        machine, report, release = self._machine, self._report, target.release
        await launch.prepare_ports(machine, target.ports)
        await machine.logs(self._uid).check_writable()  # While the old switch can still be left alone.
        ready = report.status.condition(READY)
        if not restarting or (ready and ready.holds):  # A switch that keeps failing stays Failed meanwhile.
            report.condition(
                READY, False, Reason.STARTING, f"launching on {machine.name}", release.generation
            )
        report.set(cpus=None)
        await uninterrupted(launch.stop(machine, self._uid))
        near = machine.cpus_near(target.ports[0])
        cpus = await machine.allocator.claim(self._uid, target.ports, release.resources.cores, near)
        switch = await uninterrupted(launch.start(machine, self._uid, artifact, release, target.ports, cpus))
        if restarting:
            report.set(restart_count=report.status.restart_count + 1)
        toolchain = machine.toolchain(artifact.manifest.compiler)
        for warning in toolchain.warnings(artifact.manifest.options, target.ports, len(cpus)):
            report.event("Degraded", warning, warning=True)
        return switch

    async def _report_forwarding(self, switch: Process, target: Target) -> None:
        """Follows the carrier of the ports for as long as the switch runs."""
        machine, report, release = self._machine, self._report, target.release
        good, rollback = report.status.last_good, report.status.rollback
        stopwatch = None if good and Target(good, target.ports).id == target.id else target.stopwatch
        report.set(cpus=list(switch.record.cpus), last_good=release, source_hash=release.source_hash)
        machine.last_good[self._uid] = release.artifact
        while True:
            if down := machine.without_carrier(target.ports):
                message = f"no carrier on {', '.join(down)}; check the cable and the other end"
                report.condition(READY, False, Reason.NO_CARRIER, message, release.generation)
            elif rollback:
                message = f"generation {release.generation} forwards again, as {rollback.message}"
                report.condition(READY, True, Reason.ROLLED_BACK, message, release.generation)
            else:
                message = f"forwarding on {machine.name}, ports {', '.join(target.ports)}"
                message += f"; relaunched, as {self._relaunched_as}" if self._relaunched_as else ""
                report.condition(READY, True, Reason.FORWARDING, message, release.generation)
                if stopwatch:
                    self._on_deployed(stopwatch.stop())
                    stopwatch = None
            await machine.looked.wait()
