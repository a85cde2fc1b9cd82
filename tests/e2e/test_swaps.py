"""A change of a program that forwards loses no frame and doubles none."""

import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from p4fleet_cli import frames
from tests.e2e.harness import STAMP, condition, edit, frozen, stamping
from tests.e2e.test_panel import PLACE, SWITCHES
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic

AGENT = "agent/node-1"
MORE_MEMORY = {"resources": {"memory": "640Mi"}}  # A new switch, with no compile.


def way_in(fleet):
    """The veth to which the first port's frames go."""
    shown = fleet.on_node("node-1", "tc", "filter", "show", "dev", "p0", "ingress")
    return shown.partition("to device ")[2].partition(")")[0]


def second_switch(fleet, first):
    """With no pause, or it would be up by the next look."""
    deadline = time.monotonic() + 40
    while not (others := [each for each in fleet.switches("node-1") if each != first]):
        assert time.monotonic() < deadline
    return others[0]


@SWITCHES
def test_frames_flow_both_ways_through_a_change_of_source_and_of_memory(fleet, command, source):
    program = fleet.deploy(text=source, compilerCommand=command, **PLACE)
    with (
        fleet.traffic(program) as there,
        fleet.cables(program) as cables,
        Traffic(*reversed(cables)) as back,
    ):
        for change in ({"source": {"inline": stamping(1, source)}}, MORE_MEMORY):
            (old,) = fleet.switches("node-1")
            fleet.patch("stamp", spec=change)
            status = fleet.ready()["status"]
            (new,) = fleet.switches("node-1")
            assert new != old and [row["pid"] for row in fleet.fetch(AGENT, "/programs").json()] == [new.pid]
        assert [(each.stamp(), each.gaps()) for each in (there, back)] == [("02:00:00:c0:ff:01", [])] * 2
    assert "stoppedFirst" not in status and status["restartCount"] == 0
    assert not {"StoppedFirst", "NotDrained"} & {each["reason"] for each in fleet.events("stamp")}


@SWITCHES
def test_what_the_old_switch_holds_when_the_ports_move_still_comes_out(fleet, command, source):
    program = fleet.deploy(text=source, compilerCommand=command, **PLACE)
    (old,), before = fleet.switches("node-1"), way_in(fleet)
    with fleet.cables(program) as (into, out_of):
        with frozen(old.pid):
            until(lambda: old.status() == psutil.STATUS_STOPPED)
            for number in range(100):
                into.send(frames.ethernet(bytes([number])))
            fleet.patch("stamp", spec=MORE_MEMORY)
            until(lambda: way_in(fleet) != before)
        fleet.ready()
        came = [each for batch in iter(lambda: frames.waiting([out_of], 0), None) for each in batch]
    assert [each[14] for each in came] == list(range(100))


@pytest.mark.parametrize("moment", ["as the new switch starts", "as the ports move"])
def test_an_agent_killed_in_a_swap_is_followed_by_one_that_finishes_it(fleet, moment):
    with fleet.traffic(fleet.deploy(**PLACE)) as traffic:
        (old,), agent = fleet.switches("node-1"), fleet.component(AGENT).pid
        edit(fleet, stamping(1))
        new = second_switch(fleet, old)
        while moment == "as the ports move" and traffic.received.get(traffic.sent - 2, [STAMP]) == [STAMP]:
            time.sleep(0.001)
        os.kill(agent, signal.SIGKILL)
        fleet.kill(AGENT)
        traffic.flows()
        fleet.local("start", AGENT)
        fleet.ready()
        assert (traffic.stamp(), traffic.gaps(), fleet.switches("node-1")) == ("02:00:00:c0:ff:01", [], [new])


def test_when_the_old_switch_ends_in_a_swap_the_new_one_takes_over(fleet):
    fleet.deploy(**PLACE)
    (old,) = fleet.switches("node-1")
    edit(fleet, stamping(1))
    new = second_switch(fleet, old)
    with suppress(psutil.NoSuchProcess):  # With a spare, the swap may be over already.
        old.kill()
    assert (fleet.stamp_of(fleet.ready()), fleet.switches("node-1")) == ("02:00:00:c0:ff:01", [new])


def test_a_port_that_both_switches_have_moves_and_one_that_is_left_is_given_back(fleet):
    with fleet.traffic(fleet.deploy(nodeName="node-1", ports=["p0", "p1", "p2"])) as traffic:
        fleet.patch("stamp", spec={"ports": ["p1", "p0"]})
        fleet.ready()
        assert traffic.gaps() == []
    assert "mirred" not in fleet.on_node("node-1", "tc", "filter", "show", "dev", "p2", "ingress")


def test_an_agent_killed_once_it_has_stopped_the_old_switch_has_said_so(fleet):
    fleet.deploy(**PLACE, resources={"cores": max(len(psutil.Process().cpu_affinity()), 2)})
    (old,), agent = fleet.switches("node-1"), fleet.component(AGENT).pid
    fleet.patch("stamp", spec={"resources": {"cores": 1}})
    old.wait(40)
    os.kill(agent, signal.SIGKILL)
    fleet.kill(AGENT)
    assert "stoppedFirst" in fleet.get("stamp")["status"]
    fleet.local("start", AGENT)
    program = fleet.ready()
    assert "stoppedFirst" in program["status"] and fleet.stamp_of(program) == STAMP


def test_with_no_cpu_for_a_second_switch_the_first_is_stopped_and_the_status_says_so(fleet):
    cores = len(psutil.Process().cpu_affinity())
    fleet.deploy(**PLACE, resources={"cores": max(cores, 2)})
    fleet.patch("stamp", spec={"resources": {"cores": 1}})
    program = fleet.ready()
    why = "the node had no room for both (CPUs: 1 needed, 0 free)"
    assert program["status"]["stoppedFirst"] == why and why in condition(program, "Ready")["message"]
    assert fleet.stamp_of(program) == STAMP

    fleet.patch("stamp", spec=MORE_MEMORY)
    assert "stoppedFirst" not in fleet.ready()["status"]
