"""What a program's switches should be running, and how that has gone so far."""

import asyncio
import time
from dataclasses import dataclass, replace

from p4fleet_agent.build.cache import Artifact, Cache, Pin
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import Halt, History, Wish, chosen
from p4fleet_api.resources.program import Release


@dataclass(frozen=True)
class Built:
    release: Release
    stopwatch: Stopwatch
    artifact: Artifact | None = None  # If it has just been checked.


class Goal:
    def __init__(self, cache: Cache, report: Report) -> None:
        self.wish: Wish = None
        self.history = History()
        self.changed = asyncio.Event()  # Set when the wish has.
        self.checked: Artifact | None = None  # The wish's, until its first launch.
        self.stopwatch: Stopwatch | None = None  # The wish's, until it forwards.
        self._cache = cache
        self._report = report
        self._pins: list[Pin] = []  # Of the wish's artifact and the last good one's.
        self._is_told = False  # Whether a deploy has got as far as to say what it wants.
        status = report.status
        if good := status.last_good:
            rollback = status.rollback.release if status.rollback else None
            self.remember(History(good.but(ports=good.ports or tuple(status.ports or ())), rollback))

    @property
    def release(self) -> Release | None:
        return chosen(self.wish, self.history)

    def want(self, built: Built) -> None:
        release, history = built.release, self.history
        if self._is_told and release == self.wish and not history.is_retrying(release):
            return
        if release.id != history.given_up:
            self._report.set(rollback=None)
            history = replace(history, given_up=None, retry_at=history.retry_at and time.monotonic())
        is_new = not history.last_good or history.last_good.id != release.id
        self.checked, self.stopwatch = built.artifact, built.stopwatch if is_new else None
        self.wish, self._is_told = release, True
        self.remember(history)
        self.changed.set()

    def want_instead(self, wish: Halt | None) -> None:
        """None, if the newest spec could not be built, means what last forwarded."""
        self._is_told = True
        if wish != self.wish:
            self.wish = wish
            self.changed.set()

    def resume(self, release: Release) -> None:
        """Goes on with what an earlier agent launched, until a deploy says otherwise."""
        status = self._report.status
        is_current = (release.generation, list(release.ports)) == (self._report.generation, status.ports)
        if is_current and not self._is_told:
            self.wish = release
            self.remember(self.history)

    def remember(self, history: History) -> None:
        self.history = history
        releases = (self.wish, history.last_good)
        self._pins = [self._cache.pin(each.artifact) for each in releases if isinstance(each, Release)]

    def correct_last_good(self, release: Release) -> None:
        self.remember(replace(self.history, last_good=release))
