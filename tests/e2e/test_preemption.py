"""Pods and programs preempt each other. With no kubelet, a deleted pod ends only when the test says so."""

import json

import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import SPEC, STAMP, Fleet, condition, stamping
from tests.e2e.waiting import until

HERE = {"nodeSelector": {"kubernetes.io/hostname": "node-1"}}
OURS = {"schedulerName": "p4fleet", **HERE}


@pytest.fixture
def high(fleet):
    return fleet.create(kinds.PRIORITY_CLASS, fleet.namespace, value=100)["metadata"]["name"]


def test_victims_end_gracefully_while_their_room_is_kept_also_over_a_restart(fleet, high):
    for name, memory in (("guarded", "4Gi"), ("quick", "6Gi"), ("slow", "6Gi")):
        fleet.pod(name, requests={"memory": memory}, labels={"app": name}, nodeName="node-1")
    fleet.pod("preemptor", requests={"memory": "12Gi"}, priorityClassName=high, **OURS)
    fleet.wait("preemptor", lambda pod: pod["status"].get("nominatedNodeName") == "node-1", kinds.POD)
    for name in ("quick", "slow"):
        victim = fleet.wait(name, lambda pod: "deletionTimestamp" in pod["metadata"], kinds.POD)
        assert victim["metadata"]["deletionGracePeriodSeconds"] == 30
        assert condition(victim, "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    assert "on node node-1" in fleet.event("quick", "Preempted")["message"]

    fleet.local("stop", "controller")
    fleet.delete("quick", kinds.POD)
    fleet.pod("lower", requests={"memory": "1Gi"}, **OURS)
    fleet.local("start", "controller")
    assert "insufficient memory" in fleet.unschedulable("lower")
    fleet.pod("stock", requests={"memory": "1Gi"}, **HERE)
    assert "keeps its room for a preemptor" in fleet.unschedulable("stock")

    fleet.delete("slow", kinds.POD)
    assert fleet.node_of("preemptor") == "node-1"
    assert "deletionTimestamp" not in fleet.get("guarded", kinds.POD)["metadata"]


def test_a_program_takes_the_ports_of_a_lower_one_which_moves(fleet, high):
    first = fleet.deploy("low", portCount=4)["status"]["node"]
    fleet.apply("high", stamping(1), nodeName=first, priorityClassName=high)
    assert fleet.stamp_of(fleet.ready("high")) == "02:00:00:c0:ff:01"
    assert fleet.stamp_of(fleet.ready("low", lambda each: each["status"]["node"] != first)) == STAMP
    assert f"on node {first}" in fleet.event("low", "Preempted")["message"]


def test_a_program_keeps_its_priority_while_its_class_is_missing(fleet, high):
    medium = fleet.create(kinds.PRIORITY_CLASS, f"{high}-medium", value=50)["metadata"]["name"]
    fleet.deploy(portCount=4, nodeName="node-1", priorityClassName=high)
    fleet.delete(high, kinds.PRIORITY_CLASS)
    fleet.apply("after", stamping(1), priorityClassName=high)
    fleet.reason("after", "Scheduled", "InvalidPlacement")  # So the controller has seen the class go.

    fleet.apply("lower", stamping(2), nodeName="node-1", priorityClassName=medium)
    assert "Room is being made" not in fleet.reason("lower", "Scheduled", "Unschedulable")
    assert fleet.stamp_of(fleet.ready()) == STAMP


@pytest.mark.parametrize("scheduler", ["p4fleet", "default-scheduler"])
def test_a_program_that_a_pod_preempts_stops_and_waits(fleet, high, scheduler):
    fleet.deploy(resources={"memory": "2Gi"}, **HERE)
    fleet.reason("stamp", "Reserved", "PodCreated")
    fleet.pod("big", requests={"memory": "15Gi"}, priorityClassName=high, schedulerName=scheduler, **HERE)
    assert fleet.node_of("big") == "node-1"
    fleet.wait("stamp", lambda each: "insufficient memory" in condition(each, "Scheduled")["message"])
    until(lambda: not fleet.switches("node-1") and len(fleet.list(kinds.POD)) == 1)
    assert sum(each["reason"] == "Scheduled" for each in fleet.events("stamp")) == 1

    fleet.delete("big", kinds.POD)
    assert fleet.stamp_of(fleet.ready()) == STAMP


def test_a_program_preempts_a_pod_and_explain_says_so_beforehand(fleet, high, tmp_path):
    elsewhere = Fleet(fleet.folder.path, fleet.new_namespace())
    for there in (fleet, elsewhere):
        there.pod("old", requests={"memory": "8Gi"}, nodeName="node-1", terminationGracePeriodSeconds=0)
    spec = {"compilerCommand": "p4fleet-swxc", "source": {"inline": SPEC}, "resources": {"memory": "9Gi"}}
    manifest = {"apiVersion": kinds.PROGRAM.api_version, "kind": "P4Program", "metadata": {"name": "stamp"}}
    (path := tmp_path / "p.json").write_text(
        json.dumps(manifest | {"spec": spec | HERE | {"priorityClassName": high}})
    )

    said = fleet.cli("explain", "-n", fleet.namespace, "-f", str(path))
    assert "would preempt these on node-1" in said and "evicting could cure" in said
    assert f"{fleet.namespace}/old" in said and f"{elsewhere.namespace}/old" in said
    fleet.kubectl("apply", "-f", path)
    assert fleet.stamp_of(fleet.ready()) == STAMP
    assert not fleet.get("old", kinds.POD) and not elsewhere.get("old", kinds.POD)
