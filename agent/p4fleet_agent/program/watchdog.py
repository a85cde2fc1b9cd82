"""Notices a switch that is still there but no longer forwards.

It is asked at intervals. Silence alone proves nothing on a busy machine, so it counts against the switch
only while each of its threads had the CPU that it wanted.
"""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import ANSWER_SECONDS
from p4fleet_agent.hosts.threads import Threads, is_starved, is_stopped, read_threads
from p4fleet_agent.switches.channel import NoAnswer
from p4fleet_agent.switches.switch import State, Switch
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.server.tasks import until_first_ends

_PAUSE_SECONDS = 1.5
_PATIENCE_SECONDS = 0.6
_STRIKES = 2  # A starved switch may get its turn between our last wait and our look at it.


class Stalled(DeployError):
    def __init__(self, stopped: bool) -> None:
        why = "was stopped by a signal or a debugger" if stopped else "is stuck, though it has CPU time"
        super().__init__(Reason.STALLED, f"the switch {why}, and forwards nothing; it is being replaced")


@dataclass(frozen=True)
class Suspicion:
    strikes: int = 0
    patience: float = _PATIENCE_SECONDS  # For the next answer.

    def after_silence(self, before: Threads, after: Threads) -> "Suspicion":
        """A starved switch gets longer each time, so that even it can show that its loop is stuck."""
        if is_starved(before, after):
            return Suspicion(0, min(2 * self.patience, ANSWER_SECONDS))
        return Suspicion(self.strikes + 1, _PATIENCE_SECONDS if is_stopped(after) else self.patience)

    @property
    def is_proven(self) -> bool:
        return self.strikes >= _STRIKES


async def beside(switch: Switch, job: Awaitable[None], asking: bool = True) -> None:
    """Runs the job, unless the switch ends first. Raises Stalled.

    Without `asking`, as for a switch that starts or is busy with a request, only a stop is noticed.
    """

    async def until_ended() -> None:
        # Our questions notice an end too, so an SSH host need not be asked often.
        await until_first_ends(switch.process.wait(longest_pause=10), _guard(switch, asking))
        switch.state = State.ENDED

    await until_first_ends(job, until_ended())


async def _guard(switch: Switch, asking: bool) -> None:
    """Returns if the switch has ended."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        if await _responds(switch, asking, _PATIENCE_SECONDS):
            continue
        suspicion, before = Suspicion(), await _threads_of(switch)
        while await switch.process.is_alive():
            due = time.monotonic() + suspicion.patience
            if await _responds(switch, asking, suspicion.patience):
                break
            await asyncio.sleep(due - time.monotonic())  # It may have been turned away at once.
            after = await _threads_of(switch)
            suspicion, before = suspicion.after_silence(before, after), after
            if suspicion.is_proven and await switch.process.is_alive():
                raise Stalled(is_stopped(after))
        else:
            return


async def _responds(switch: Switch, asking: bool, seconds: float) -> bool:
    if not asking:
        pid = await switch.find_pid() or switch.process.pid
        state = (await switch.process.host.read(f"/proc/{pid}/stat")).rpartition(b") ")[2][:1]
        return state in (b"R", b"S", b"D")
    with suppress(NoAnswer):
        await (await switch.channel()).is_open(seconds)
        return True
    return False


async def _threads_of(switch: Switch) -> Threads:
    return await read_threads(switch.process.host, await switch.find_pid() or switch.process.pid)
