"""What to do next about a program's switches. All of this is pure; supervisor.py carries it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from p4fleet_agent.switches.room import Room
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Release

MAX_BACK_OFF = 30
STABLE_SECONDS = 30  # A switch that forwarded for this long is restarted at once.
ROOM_PAUSE = 0.2  # Between two looks at room that is about to be free.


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
    def is_spent(self) -> bool: ...


@dataclass(frozen=True)
class Halt:
    """No switch is desired: the program is suspended, or being deleted."""

    reason: Reason
    message: str
    generation: int


Desired = Release | Halt | None  # None while nothing has been built.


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
class Idle:
    """Nothing is built, and nothing has forwarded."""


@dataclass(frozen=True)
class Wait:
    until: float


@dataclass(frozen=True)
class Measure:
    """Find out what room the machine has for a second switch."""


@dataclass(frozen=True)
class Launch:
    release: Release
    beside: bool = False  # The switch that forwards goes on doing so.
    stop_first: str | None = None  # Or why it cannot. It is stopped only when all is at hand for the new one.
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
    """Move the ports to it. Any other switch is drained, and hands over its cells."""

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
class RecordExit:
    """Record how it ended, and free its ports and CPUs."""

    switch: str


SwitchStep = Adopt | Prepare | Write | Open | Watch | Stop | RecordExit
Step = Idle | Wait | Measure | Launch | Halt | SwitchStep


def chosen(desired: Desired, history: History) -> Release | None:
    if isinstance(desired, Halt):
        return None
    return desired if desired and desired.id != history.given_up else history.last_good


def can_serve(switch: Seen, release: Release) -> bool:
    return not (switch.is_spent or release.needs_new_switch(switch.release))


def next_step(
    desired: Desired, switches: Sequence[Seen], history: History, now: float, room: Room | None = None
) -> Step:
    """`room` is known only right after Measure."""
    if step := _unfinished(switches, halting=isinstance(desired, Halt)):
        return step
    if isinstance(desired, Halt):
        return desired
    release = chosen(desired, history)
    if release is None:
        return Stop(switches[0].id) if switches else Idle()
    serving = next((each for each in switches if can_serve(each, release)), None)
    for switch in switches:
        if switch is not serving and switch.state != State.FORWARDING:  # Superseded before it forwarded.
            return Stop(switch.id)
    forwarding = [each for each in switches if each.state == State.FORWARDING]
    if len(forwarding) > 1:  # A move was cut short, and each port may be with either.
        good = (each for each in forwarding if history.last_good and can_serve(each, history.last_good))
        fit = (each for each in forwarding if each is serving)
        return Open([*fit, *good, *forwarding][0].id)
    if serving and serving.state == State.FORWARDING and serving.entries == release.entries:
        return Watch(serving.id, release)
    is_restart = history.is_retrying(release)
    if is_restart and history.retry_at and now < history.retry_at:
        return Wait(history.retry_at)
    if serving is None:
        launch = Launch(release, is_restart=is_restart)
        return _replacing(forwarding[0], launch, room, now) if forwarding else launch
    if serving.state == State.STARTING:
        return Prepare(serving.id)
    return Write(serving.id, release) if serving.entries != release.entries else Open(serving.id)


def _unfinished(switches: Sequence[Seen], halting: bool) -> Step | None:
    """What is due whatever the release."""
    for switch in switches:
        if switch.state == State.ENDED:
            return RecordExit(switch.id)
        if switch.state == State.STOPPING or halting:
            return Stop(switch.id)
        if switch.state == State.FOUND:
            return Adopt(switch.id)
    return None


def _replacing(old: Seen, launch: Launch, room: Room | None, now: float) -> Step:
    if room is None:
        return Measure()
    if why := room.exclusive_port(old.release, launch.release):
        return replace(launch, stop_first=why)
    shortage = room.shortage(launch.release)
    if (shortage and room.is_lent) or any(port in room.held for port in launch.release.ports):
        return Wait(now + ROOM_PAUSE)
    return replace(launch, beside=not shortage, stop_first=shortage)
