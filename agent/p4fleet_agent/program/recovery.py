"""What follows from a step that failed, or from a switch that ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from p4fleet_agent.errors import DeployError, FilesLost, HostError, InvalidEntry
from p4fleet_agent.program.goal import Goal
from p4fleet_agent.program.switches import Switches
from p4fleet_agent.switches import launch
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Release
from p4fleet_api.server.tasks import ends_within, uninterrupted

_HOST_RETRY_SECONDS = 1
_DYING_SECONDS = 0.3  # From when a switch stops answering until its shell has ended too.


async def retrying_host(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(HostError):
            return await job()
        await asyncio.sleep(_HOST_RETRY_SECONDS)


class Recovery:
    def __init__(self, switches: Switches, goal: Goal, on_files_lost: Callable[[], None]) -> None:
        self._switches = switches
        self._goal = goal
        self._readiness = switches.readiness
        self._on_files_lost = on_files_lost
        self._asked_again_for: Release | None = None
        self._in_doubt = False  # After the host failed, a launch may or may not have happened.

    async def scan_if_in_doubt(self) -> bool:
        """Returns whether it looked for the program's switches."""
        if not self._in_doubt:
            return False
        await self._switches.launcher.find(self._switches.cache, self._switches.uid)
        self._in_doubt = False
        return True

    @property
    def lacks_files(self) -> bool:
        return self._asked_again_for is not None

    def files_are_whole(self) -> None:
        self._asked_again_for = None

    async def note_unseen_end(self) -> None:
        """Of a switch that ended while no agent ran."""
        if good := self._goal.history.last_good:
            log = await self._switches.logs.shown()
            self._fail(
                good, launch.Exited(await launch.last_exit(self._switches.logs.host, log), forwarded=True)
            )

    async def record_exit(self, switch: Switch) -> None:
        record = await launch.last_exit(self._switches.logs.host, self._switches.logs.of(switch.id))
        cause = await self._lack_of_memory(switch.release) if "bad_alloc" in (record.log_tail or "") else ""
        ended = launch.Exited(record, switch.forwarding_since is not None, cause)
        await self._switches.show_log(switch)

        async def note() -> None:
            await self._switches.stop(switch)
            self._fail(switch.release, ended, switch.forwarded_for)

        await uninterrupted(note())

    async def _lack_of_memory(self, release: Release) -> str:
        """BMv2 takes the memory for all that a program declares as it starts."""
        which = "its tables and arrays"
        with suppress(DeployError, ValueError):
            info = (await self._switches.state.manifests.load(release)).encoder.info
            sizes = [(each.size, each.name) for each in (*info.registers, *info.counters, *info.meters)]
            sizes += [(each.size, each.name) for each in info.tables]
            which = "{1}, which is {0:,}".format(*max(sizes))
        return f"the program is too large for the node's memory, so lower the size of {which}; "

    async def recover(self, error: DeployError, release: Release | None, switch: Switch | None) -> None:
        """From an error in a step for that release, and with that switch."""
        if switch and switch.state not in (State.STOPPING, State.ENDED):
            with suppress(HostError):
                if await ends_within(_DYING_SECONDS, switch.process.wait()):  # The cause, which tells more.
                    switch.state = State.ENDED
                    return
        if isinstance(error, HostError) or release is None:
            return await self._wait_for_host(error, release)
        if isinstance(error, FilesLost) and self._asked_again_for != release:
            self._asked_again_for = release  # Asking twice would cancel the compile that is under way.
            self._on_files_lost()
        if switch and not (switch.state == State.FORWARDING and _is_about_entries(error)):
            switch.state = State.STOPPING
        self._fail(release, error, switch.forwarded_for if switch and switch.state == State.STOPPING else 0)

    async def _wait_for_host(self, error: DeployError, release: Release | None) -> None:
        """The host failed us, which says nothing about a switch that runs there."""
        self._in_doubt = True
        if error.reason == Reason.DISK_FULL:
            with suppress(HostError):
                await self._switches.cache.trim(0)
        states = {each.state for each in self._switches.all}
        self._readiness.host_failed(
            error, release, may_forward=bool(states & {State.FORWARDING, State.FOUND})
        )
        await asyncio.sleep(_HOST_RETRY_SECONDS)

    def _fail(self, release: Release, error: DeployError, forwarded_for: float = 0) -> None:
        goal = self._goal
        goal.last_error = error
        goal.remember(
            goal.history.after_failure(release, error.is_transient, forwarded_for, time.monotonic())
        )
        good = goal.history.last_good
        forwards_on = bool(good and self._switches.forwarding)
        self._readiness.failed(release, error, forwards_on)
        if good and goal.history.given_up == release.id:
            self._readiness.gave_up(release, error, good, forwards_on)


def _is_about_entries(error: DeployError) -> bool:
    """A switch that cannot be given other entries forwards on with those that it has."""
    return isinstance(error, InvalidEntry | FilesLost) or error.reason == Reason.COMPILER_MISSING
