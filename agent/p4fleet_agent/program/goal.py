"""What a program's switches should be running, and how that has gone so far."""

import asyncio
import time
from dataclasses import dataclass, replace

from p4fleet_agent.build.cache import Artifact, Cache, Pin
from p4fleet_agent.errors import DeployError
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Desired, History, can_serve, chosen
from p4fleet_agent.switches.switch import Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Release


@dataclass(frozen=True)
class Built:
    release: Release
    stopwatch: Stopwatch
    artifact: Artifact | None = None  # If it has just been checked.


class Goal:
    def __init__(self, cache: Cache, report: Report) -> None:
        self.desired: Desired = None
        self.history = History()
        self.changed = asyncio.Event()  # Set when what is desired has.
        self.checked: Artifact | None = None  # Of what is desired, until its first launch.
        self.stopwatch: Stopwatch | None = None  # Likewise, until it forwards.
        self.progressed = asyncio.Event()  # Set when the history has changed.
        self.last_error: DeployError | None = None
        self._cache = cache
        self._report = report
        self._pins: list[Pin] = []  # Of the desired artifact and the last good one.
        self._is_told = False  # Whether a deploy has got as far as to say what it wants.
        status = report.status
        if good := status.last_good:
            rollback = status.rollback.release if status.rollback else None
            self.remember(History(good, rollback))

    @property
    def release(self) -> Release | None:
        return chosen(self.desired, self.history)

    def want(self, built: Built) -> None:
        release, history = built.release, self.history
        if self._is_told and release == self.desired and not history.is_retrying(release):
            return
        if release.id != history.given_up:
            self._report.set(rollback=None)
            history = replace(history, given_up=None, retry_at=history.retry_at and time.monotonic())
        is_new = not history.last_good or history.last_good.id != release.id
        self.checked, self.stopwatch = built.artifact, built.stopwatch if is_new else None
        self.desired, self._is_told = release, True
        self.remember(history)
        self.changed.set()

    async def try_once(self, built: Built) -> None:
        """Returns once it forwards. If it fails, what was desired before is again, and this raises why."""
        before, release, self.last_error = self.desired, built.release, None
        self.want(built)
        try:
            while self.history.last_good != release:
                if self.desired != release:
                    raise DeployError(Reason.STOPPED, "the P4Program has changed meanwhile")
                if self.last_error:
                    raise self.last_error
                self.progressed.clear()
                await self.progressed.wait()
        except BaseException:
            if self.desired == release:
                self._report.set(rollback=None)
                self.remember(replace(self.history, given_up=None))
                self.want_instead(before)
            raise

    def want_instead(self, desired: Desired) -> None:
        """None, if the newest spec could not be built, means what last forwarded."""
        self._is_told = True
        if desired != self.desired:
            self.desired = desired
            self.remember(self.history)
            self.changed.set()

    def recognise(self, switch: Switch) -> None:
        """One that an earlier agent left. With a launch that was under way it goes on, until a deploy says otherwise."""
        good, release = self.history.last_good, switch.release
        is_current = (release.generation, list(release.ports)) == (
            self._report.generation,
            self._report.status.ports,
        )
        if good and can_serve(switch, good):
            switch.release = good  # Its record knows of no later change of entries.
        elif is_current and not self._is_told:
            self.desired = release
            self.remember(self.history)

    def remember(self, history: History) -> None:
        self.history = history
        self.progressed.set()
        self._pins = [self._cache.pin(each.artifact) for each in self.releases]

    @property
    def releases(self) -> list[Release]:
        """Those that may be launched."""
        return [each for each in (self.desired, self.history.last_good) if isinstance(each, Release)]
