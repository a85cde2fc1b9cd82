"""Reservation pods, and programs that another scheduler places through them."""

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import STAMP


def test_a_program_has_a_reservation_pod_that_counts_once_and_is_made_again(fleet):
    fleet.deploy(nodeName="node-1", resources={"memory": "6Gi"})
    fleet.reason("stamp", "Reserved", "PodCreated")
    (pod,) = fleet.list(kinds.POD)
    assert pod["spec"]["nodeName"] == "node-1" and pod["metadata"]["ownerReferences"][0]["controller"]
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "1", "memory": "6Gi"}

    fleet.pod("fits", {"p4fleet.io/node-regex": "node-1"}, {"memory": "10Gi"})
    assert fleet.node_of("fits") == "node-1"
    fleet.delete(pod["metadata"]["name"], kinds.POD)
    fleet.wait(
        pod["metadata"]["name"], lambda again: again["metadata"]["uid"] != pod["metadata"]["uid"], kinds.POD
    )


def test_a_refused_reservation_does_not_stop_the_program(fleet):
    fleet.kubectl("create", "quota", "none", "--hard=pods=0")
    program = fleet.deploy()
    assert "quota" in fleet.reason("stamp", "Reserved", "PodRefused")
    assert fleet.stamp_of(program) == STAMP


def test_a_program_runs_where_kube_scheduler_puts_its_pod(fleet):
    fleet.deploy("full", portCount=4, nodeName="node-1")
    fleet.kubectl("apply", "-f", EXAMPLES / "placement/other-scheduler.yaml")
    program = fleet.ready("guest")

    (pod,) = (pod for pod in fleet.list(kinds.POD) if pod["metadata"]["name"].startswith("guest"))
    assert program["status"]["node"] == pod["spec"]["nodeName"] != "node-1"
    assert fleet.event(pod["metadata"]["name"], "Scheduled")["reportingComponent"] == "default-scheduler"
    assert fleet.stamp_of(program) == STAMP


def test_programs_of_another_scheduler_never_share_a_port(fleet):
    for n in range(3):
        fleet.apply(f"guest-{n}", schedulerName="default-scheduler", ports=["p0", "p1"])
    assert sorted(fleet.ready(f"guest-{n}")["status"]["node"] for n in range(3)) == [
        "node-1",
        "node-2",
        "node-3",
    ]
