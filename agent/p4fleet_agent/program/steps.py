"""What to do next about a program's switches. All of this is pure; supervisor.py carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import Release

MAX_BACK_OFF = 30
STABLE_SECONDS = 30  # A switch that forwarded for this long is restarted at once.


class Seen(Protocol):
    """What a decision may know of a switch."""

    @property
    def id(self) -> str: ...
    @property
    def state(self) -> State: ...
    @property
    def release(self) -> Release: ...
    @property
    def entries(self) -> str | None: ...
    @property
    def has_channel(self) -> bool: ...


@dataclass(frozen=True)
class Halt:
    """The wish for no switch: the program is suspended, or being deleted."""

    reason: Reason
    message: str
    generation: int


Wish = Release | Halt | None  # None while nothing has been built.


@dataclass(frozen=True)
class History:
    last_good: Release | None = (
        None  # With its own ports and resources: a rollback takes nothing from the edit.
    )
    given_up: str | None = None  # The id of an edit that did not start.
    failing: str | None = None  # The id of the release that the next two are about.
    failures: int = 0
    retry_at: float | None = None

    def after_failure(self, release: Release, transient: bool, forwarded_for: float, now: float) -> "History":
        if self.last_good and self.last_good.id != release.id and not transient:
            return History(self.last_good, given_up=release.id)
        failures = self.failures if self.failing == release.id and forwarded_for <= STABLE_SECONDS else 0
        back_off = min(2**failures // 2, MAX_BACK_OFF)  # 0, 1, 2, 4, ...
        return replace(self, failing=release.id, failures=min(failures + 1, 10), retry_at=now + back_off)

    def after_forwarding(self, release: Release) -> "History":
        return replace(self, last_good=release, retry_at=None)

    def is_retrying(self, release: Release) -> bool:
        return self.retry_at is not None and self.failing == release.id


@dataclass(frozen=True)
class Wait:
    until: float | None = None  # None: until the wish changes.


@dataclass(frozen=True)
class Launch:
    release: Release
    replacing: str | None = None  # That switch is stopped only when all is at hand for the new one.
    is_restart: bool = False


@dataclass(frozen=True)
class Adopt:
    switch: str


@dataclass(frozen=True)
class Prepare:
    switch: str


@dataclass(frozen=True)
class Write:
    switch: str
    release: Release


@dataclass(frozen=True)
class Open:
    switch: str


@dataclass(frozen=True)
class Watch:
    """Say that it forwards, for as long as it does."""

    switch: str
    release: Release


@dataclass(frozen=True)
class Stop:
    switch: str


@dataclass(frozen=True)
class Bury:
    """Record how it ended, and free its ports and CPUs."""

    switch: str


Step = Wait | Launch | Adopt | Prepare | Write | Open | Watch | Stop | Bury | Halt


def chosen(wish: Wish, history: History) -> Release | None:
    if isinstance(wish, Halt):
        return None
    return wish if wish and wish.id != history.given_up else history.last_good


def can_serve(switch: Seen, release: Release) -> bool:
    """Whether it needs at most other entries."""
    own = switch.release
    if not switch.has_channel:
        return own == release
    return (own.artifact, own.resources, own.ports, own.first_port) == (
        release.artifact,
        release.resources,
        release.ports,
        release.first_port,
    )


def next_step(wish: Wish, switches: Sequence[Seen], history: History, now: float) -> Step:
    for switch in switches:
        if switch.state == State.ENDED:
            return Bury(switch.id)
        if switch.state == State.DRAINING or isinstance(wish, Halt):
            return Stop(switch.id)
        if switch.state == State.FOUND:
            return Adopt(switch.id)
    if isinstance(wish, Halt):
        return wish
    release = chosen(wish, history)
    if release is None:
        return Wait()
    serving = next((each for each in switches if can_serve(each, release)), None)
    others = [each for each in switches if each is not serving]
    for switch in others:
        if serving or switch.state != State.FORWARDING:  # Superseded before it forwarded.
            return Stop(switch.id)
    if serving and serving.state == State.FORWARDING and serving.entries == release.entries:
        return Watch(serving.id, release)
    if history.is_retrying(release) and history.retry_at and now < history.retry_at:
        return Wait(history.retry_at)
    if serving is None:
        return Launch(release, others[0].id if others else None, history.is_retrying(release))
    if serving.state == State.STARTING:
        return Prepare(serving.id)
    return Write(serving.id, release) if serving.entries != release.entries else Open(serving.id)
