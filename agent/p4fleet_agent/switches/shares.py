"""Keeps each switch that has a share of a CPU on the CPUs that no switch has to itself, weighted by that share."""

import asyncio
import math
from contextlib import suppress

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts import cgroup
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.switch import State, Switch

_RETRY_SECONDS = 0.1
_MAX_NICE = 19
_SPREAD = 'cpus=$1; shift; for pid; do taskset --all-tasks --pid --cpu-list "$cpus" "$pid"; done >/dev/null 2>&1; true'


def nice_for(millicores: int) -> int:
    """Each step of the nice value divides the kernel's weight by 1.25. A whole CPU has 0."""
    return min(round(math.log(1000 / millicores, 1.25)), _MAX_NICE)


async def keep_shares(host: Host, roster: Roster) -> None:
    while True:
        changed, is_done = roster.changed, False
        # One that is starting would pin its threads again.
        sharing = [
            each for each in roster if each.release.resources.is_share and each.state == State.FORWARDING
        ]
        with suppress(HostError):
            await _spread(host, sharing, tuple(sorted(set(roster.free_cpus()))))
            is_done = all([await _weigh(host, each) for each in sharing])
        await (changed.wait() if is_done else asyncio.sleep(_RETRY_SECONDS))


async def _spread(host: Host, switches: list[Switch], cpus: tuple[int, ...]) -> None:
    if cpus and (moving := [each for each in switches if each.shared_cpus != cpus]):
        await host.script(_SPREAD, ",".join(map(str, cpus)), *(str(each.pid) for each in moving))
        for each in moving:
            each.shared_cpus = cpus


async def _weigh(host: Host, switch: Switch) -> bool:
    if not switch.is_weighted:
        millicores = switch.release.resources.millicores
        if host.leaves_cgroup:
            await host.run(*cgroup.weighing(switch.id, millicores), on_node=True)
        switch.is_weighted = await host.renice(switch.process.pid, nice_for(millicores))
    return switch.is_weighted
