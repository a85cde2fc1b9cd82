"""Takes over the switches that an earlier agent left, at whatever point of a launch or a swap."""

from collections.abc import Sequence

from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program.goal import Goal
from p4fleet_agent.program.steps import can_serve
from p4fleet_agent.switches import launch
from p4fleet_agent.switches.switch import State, Switch


def recognise(switches: Sequence[Switch], goal: Goal) -> None:
    """Tells by their records which is the last good one, and which a launch that was under way."""
    good = goal.history.last_good
    if good and switches[0].release.id == good.id:  # A status of v1alpha1 may lack its ports.
        goal.correct_last_good(good := good.but(ports=switches[0].release.ports))
    for switch in switches:
        if good and can_serve(switch, good):
            switch.release = good  # Its record knows of no later change of entries.
        elif switch.has_channel:
            goal.resume(switch.release)


async def adopt(machine: Machine, switch: Switch, goal: Goal, said_to_run: bool) -> None:
    """Finds out its state. One without a channel cannot be asked, so the status is believed."""
    good = goal.history.last_good
    await machine.logs(switch.process.record.uid).adopt(switch.id)
    if switch.has_channel:
        await launch.adopt(switch)
    elif good and said_to_run and good.artifact == switch.release.artifact:
        good = good.but(ports=switch.release.ports)
        switch.release, switch.entries, switch.state = good, good.entries, State.FORWARDING
        goal.correct_last_good(good)
    else:
        switch.state = State.STOPPING
