"""Says what becomes of a program's switches: in its Ready condition, in events and in the agent's log."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.logs import Logs
from p4fleet_agent.ports.inventory import NodePorts
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt, Launch
from p4fleet_agent.switches.launch import Exited
from p4fleet_agent.switches.switch import Switch
from p4fleet_api.resources.conditions import READY, Reason
from p4fleet_api.resources.program_status import Release, Rollback

log = logging.getLogger(__name__)


class Readiness:
    def __init__(self, node: NodePorts, logs: Logs, report: Report) -> None:
        self._node = node
        self._logs = logs
        self._report = report
        self._setback: str | None = None  # Why an edit that will be tried again does not forward yet.
        self._shown: str | None = None  # The switch whose log is the program's.

    def launching(self, step: Launch) -> None:
        """Beside a switch that forwards, Ready goes on speaking of that one."""
        report, generation = self._report, step.release.generation
        if not step.is_restart:
            self._setback = None
        if step.beside:
            return report.set(stopped_first=None)
        report.set(cpus=None)
        if step.stop_first:
            report.set(stopped_first=step.stop_first)
            report.event("StoppedFirst", self._with_stop("frames are lost"), warning=True)
        ready = report.status.condition(READY)
        if not step.is_restart or (ready and ready.holds):  # One that keeps failing stays Failed meanwhile.
            message = self._with_stop(f"launching on {self._node.name}")
            report.condition(READY, False, Reason.STARTING, message, generation)

    async def say_now(self) -> None:
        await self._report.flush()

    def launched(self, step: Launch, cpus: tuple[int, ...], warnings: list[str]) -> None:
        report, release = self._report, step.release
        what = "swap" if step.beside or step.stop_first else "restart" if step.is_restart else "launch"
        detail = f"ports {','.join(release.ports + release.virtual_names)}, CPUs {','.join(map(str, cpus))}"
        self.log(what, release, self._with_stop(detail) if step.stop_first else detail)
        if what == "restart":
            report.set(restart_count=report.status.restart_count + 1)
        for warning in warnings:
            report.event("Degraded", warning, warning=True)

    def runs(self, switch: Switch, has_cells: bool) -> None:
        """What is desired, or what stands in for it."""
        self._setback, release, before = None, switch.release, self._report.status.last_good
        if before and before.id != release.id and self._report.status.cpus:  # No switch was stopped for it.
            self._report.set(stopped_first=None)
        self._report.set(
            has_cells=has_cells or None,
            cpus=list(switch.cpus),
            last_good=release,
            pushed=release.pushed,
            toolchain=release.toolchain,
            source_hash=release.source_hash,
        )

    def forwards(self, switch: Switch) -> bool:
        """Returns whether all is well."""
        node, report, release = self._node, self._report, switch.release
        rollback, generation = report.status.rollback, release.generation
        if report.status.cpus != list(switch.cpus):  # Those of a share change as other switches come and go.
            report.set(cpus=list(switch.cpus))
        if down := switch.pci_without_carrier + node.without_carrier(release.ports):
            message = f"no carrier on {', '.join(down)}; check the cable and the other end"
            report.condition(READY, False, Reason.NO_CARRIER, message, generation)
        elif switch.rival:
            report.condition(READY, False, Reason.INTERCEPTED, switch.rival, generation)
        elif failure := rollback.message if rollback else self._setback:
            message = f"generation {generation} forwards, as {failure}"
            report.condition(READY, True, Reason.ROLLED_BACK, message, generation)
        else:
            ports = ", ".join(release.ports + release.virtual_names)
            pushed = ", with the pipeline that a client has pushed" if release.pushed else ""
            message = self._with_stop(f"forwarding on {node.name}, ports {ports}{pushed}")
            report.set(failed_generation=None)
            report.condition(READY, True, Reason.FORWARDING, message, generation)
            return True
        return False

    def _with_stop(self, message: str) -> str:
        why = self._report.status.stopped_first
        return f"{message}; the old switch was stopped first, as {why}" if why else message

    def did_not_drain(self) -> None:
        message = "the old switch did not send all its frames in time; those that it still held are lost"
        self._report.event("NotDrained", message, warning=True)

    def failed(self, release: Release, error: DeployError, another_forwards: bool) -> None:
        report = self._report
        self.log("crash" if isinstance(error, Exited) else "failure", release, str(error).partition("\n")[0])
        if isinstance(error, Exited):
            report.set(last_exit=error.record)
        if (good := report.status.last_good) and good.id == release.id:  # The latest outage is now this one.
            report.set(stopped_first=None)
        if another_forwards:
            self._setback = f"generation {release.generation} has not started yet: {error}"
            report.set(failed_generation=release.generation)
            report.event(error.reason, str(error), warning=True)
        else:
            report.set(cpus=None)
            report.condition(READY, False, error.reason, str(error), release.generation)

    def gave_up(self, release: Release, error: DeployError, good: Release, good_forwards: bool) -> None:
        self.log("rollback", release, f"back to generation {good.generation}")
        message = f"generation {release.generation} did not start: {error}"
        self._report.set(
            rollback=Rollback(release=release.id, message=message), failed_generation=release.generation
        )
        if not good_forwards:
            message = "going back to what last forwarded"
            self._report.condition(READY, False, Reason.STARTING, message, good.generation)

    def host_failed(self, error: DeployError, release: Release | None, may_forward: bool) -> None:
        if error.reason != Reason.DISK_FULL or not may_forward:
            generation = release.generation if release else self._report.generation
            self._report.condition(
                READY, None if may_forward else False, error.reason, str(error), generation
            )

    def idle(self) -> None:
        ready = self._report.status.condition(READY)
        if ready and ready.reason == Reason.STARTING:
            message = "the launch was given up, and the newest source has not been built"
            self._report.condition(READY, False, Reason.NOT_STARTED, message, ready.observed_generation)

    def halted(self, halt: Halt) -> None:
        self._report.set(cpus=None, stopped_first=None)
        self._report.condition(READY, False, halt.reason, halt.message, halt.generation)

    async def show_log(self, switch: Switch, running: Sequence[Switch]) -> None:
        """Makes its log the one that `p4fleet logs` prints."""
        if self._shown != switch.id:
            self._shown = None
            with suppress(HostError):  # No switch should wait for that.
                await self._logs.show(switch.id, keep=[each.id for each in running])
                self._shown = switch.id

    def log(self, what: str, release: Release, detail: str) -> None:
        log.info("%s of %s, generation %d: %s", what, self._report.subject, release.generation, detail)
