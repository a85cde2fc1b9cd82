"""Nodes that are lost, rebooted, drained or cut down."""

import os

import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import STAMP, condition, edit
from tests.e2e.programs import BROKEN
from tests.e2e.waiting import until


def test_a_lost_nodes_program_moves_its_pinned_one_waits_and_its_deleted_one_goes(fleet):
    fleet.deploy("blocker", portCount=1, nodeName="node-2")
    program = fleet.deploy(portCount=1, annotations={"p4fleet.io/node-regex": "node-[12]"})
    pinned = fleet.deploy("pinned", nodeName="node-1")
    fleet.deploy("doomed", nodeName="node-3")
    assert program["status"]["node"] == "node-1"
    with fleet.traffic(pinned) as traffic:
        fleet.kill("agent/node-1")
        fleet.kill("agent/node-3")
        fleet.delete("doomed")
        fleet.ready(check=lambda each: each["status"]["node"] == "node-2")
        assert "silent" in fleet.reason("pinned", "Ready", "NodeLost")
        assert len(fleet.switches("node-1")) == 2

        for node in ("node-1", "node-3"):
            fleet.local("start", f"agent/{node}")
        assert fleet.ready("pinned")["status"]["latency"] == pinned["status"]["latency"]
        until(lambda: len(fleet.switches("node-1")) == 1 and not fleet.processes("node-3"))
        assert traffic.gaps() == []


def test_after_a_reboot_the_last_good_switch_is_relaunched(fleet):
    program = fleet.deploy(nodeName="node-1")
    edit(fleet, BROKEN)
    fleet.reason("stamp", "Compiled", "CompileError")
    fleet.kill("agent/node-1")
    for process in fleet.processes("node-1"):
        process.kill()
    until(lambda: not fleet.switches("node-1"))
    fleet.local("start", "agent/node-1")

    fleet.wait(
        "stamp", lambda each: each["status"]["restartCount"] == 1 and each["status"]["phase"] == "Running"
    )
    assert fleet.stamp_of(program) == STAMP


@pytest.mark.parametrize("how", ["drain", "evict", "cordon and delete"])
def test_a_program_whose_reservation_is_driven_out_moves(fleet, how):
    node = fleet.deploy()["status"]["node"]
    fleet.reason("stamp", "Reserved", "PodCreated")
    pod = fleet.list(kinds.POD)[0]["metadata"]["name"]
    if how == "drain":
        fleet.kubectl("drain", node)
    elif how == "evict":
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        fleet.call("POST", fleet.path(kinds.POD, pod, "eviction"), eviction)
    else:
        fleet.kubectl("cordon", node)
        assert fleet.get("stamp")["status"]["node"] == node
        fleet.delete(pod, kinds.POD)

    assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] != node)) == STAMP
    until(lambda: not fleet.switches(node))


def test_a_program_whose_edit_fits_nowhere_is_still_reported_truly_and_can_be_suspended(fleet):
    fleet.deploy(nodeName="node-1")
    fleet.patch("stamp", spec={"resources": {"cores": 99}})
    fleet.kill("agent/node-1")
    fleet.reason("stamp", "Ready", "NodeLost")
    fleet.local("start", "agent/node-1")
    fleet.reason("stamp", "Ready", "Forwarding")

    fleet.patch("stamp", spec={"suspend": True})
    fleet.reason("stamp", "Ready", "Suspended")
    assert fleet.switches("node-1") == []


def test_a_program_moves_when_its_cpus_are_taken_away(fleet):
    node = fleet.deploy()["status"]["node"]
    fleet.patch(node, kinds.P4NODE, spec={"cpus": []})
    try:
        assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] != node)) == STAMP
    finally:
        fleet.patch(node, kinds.P4NODE, spec={"cpus": None})
        fleet.wait(node, lambda each: each["status"]["cores"], kinds.P4NODE)


def test_when_one_cpu_of_two_is_taken_away_only_one_of_two_programs_gives_way(fleet):
    for name in ("a", "b"):
        fleet.deploy(name, nodeName="node-1")
    fleet.patch("node-1", kinds.P4NODE, spec={"cpus": [min(os.sched_getaffinity(0))]})

    def verdicts():
        return sorted(condition(each, "Scheduled")["reason"] for each in fleet.list(kinds.PROGRAM))

    try:
        until(lambda: "Unschedulable" in verdicts())
        fleet.deploy("witness", nodeName="node-2")
        assert verdicts() == ["Placed", "Placed", "Unschedulable"]
    finally:
        fleet.patch("node-1", kinds.P4NODE, spec={"cpus": None})
        fleet.wait("node-1", lambda each: each["status"]["cores"] > 1, kinds.P4NODE)
