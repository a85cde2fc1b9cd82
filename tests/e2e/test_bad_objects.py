"""One bad thing harms only itself."""

import json

import pytest

from p4fleet_api.kube import kinds
from tests.e2e import faults
from tests.e2e.harness import SPEC, STAMP, Refused, edit, stamping
from tests.e2e.waiting import until


@pytest.mark.parametrize(
    "resources", [{"hugepages": "Mi"}, {"hugepages": "0e999999999"}, {"memory": "1e999999999"}]
)
def test_a_quantity_that_would_hurt_is_refused_at_once(fleet, resources):
    with pytest.raises(Refused, match=r"^422.*such as 512Mi"):
        fleet.apply(resources=resources)


def test_the_controller_and_an_agent_start_and_go_on_among_objects_that_they_cannot_use(fleet):
    unreadable = fleet.deploy("unreadable", nodeName="node-1")
    for name, memory in (("huge", "10e999999"), ("long", "1e900001")):
        fleet.pod(name, requests={"memory": memory}, schedulerName="p4fleet")
    entry = {"table": "t", "action": "a", "match": {"field": "DEEP"}}
    spec = {
        "compilerCommand": "p4fleet-swxc",
        "source": {"inline": SPEC},
        "tableEntries": [entry],
        "portCount": 1,
    }
    for kind, own in ((kinds.PROGRAM, spec), (kinds.SET, {"replicas": 0, "template": {"spec": spec}})):
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "deep"}, "spec": own}
        text = json.dumps(body).replace('"DEEP"', "[" * 5000 + "]" * 5000)
        json_type = {"Content-Type": "application/json"}
        assert fleet.http.post(fleet.server + fleet.path(kind), text, headers=json_type).ok
    faults.serve_metrics(fleet)
    try:
        fleet.create(kinds.NODE_METRICS, "node-1", timestamp=None, usage={"cpu": "1", "memory": "1Gi"})
        events = kinds.EVENT.path("default")
        until(lambda: "do not say when" in str(fleet.call("GET", events, fieldSelector="reason=Unreadable")))
        fleet.event("deep", "InvalidEntry")
        status = fleet.path(kinds.PROGRAM, "unreadable", "status")
        fleet.call("PATCH", status, {"status": {"scheduledAt": "0000-01-01T00:00:00Z"}})
        for component in ("controller", "agent/node-1"):
            fleet.local("stop", component)
            fleet.local("start", component)

        assert "insufficient memory" in fleet.unschedulable("huge")
        assert "scheduledAt" in fleet.event("unreadable", "Unreadable")["message"]
        assert "mend its status.scheduledAt" in fleet.cli("status", "-n", fleet.namespace, check=False).stderr
        fleet.apply("rival", nodeName="node-1", ports=unreadable["status"]["ports"])
        assert "in use" in fleet.reason("rival", "Scheduled", "Unschedulable")
        assert fleet.stamp_of(unreadable) == STAMP
        fleet.call("PATCH", status, {"status": {"scheduledAt": unreadable["status"]["scheduledAt"]}})
        fleet.delete("unreadable")
        assert fleet.stamp_of(fleet.ready("rival")) == STAMP
    finally:
        fleet.call("DELETE", faults.CRD.path("", "nodes.metrics.k8s.io"))
        fleet.kubectl("delete", "p4set/deep", "p4/deep")  # Python's own JSON reader cannot list them.


def test_after_etcd_is_restored_what_the_backup_says_runs(fleet):
    fleet.deploy(nodeName="node-1")
    with faults.undone_by_a_restore(fleet):
        for count in range(300):  # So that the versions go back a long way.
            fleet.patch("stamp", metadata={"labels": {"count": str(count)}})
        edit(fleet, stamping(1))
        fleet.deploy("later", nodeName="node-1")
        assert fleet.stamp_of(fleet.ready()) == "02:00:00:c0:ff:01"
    until(lambda: len(fleet.switches("node-1")) == 1 and fleet.stamp_of(fleet.ready()) == STAMP)
    assert fleet.stamp_of(fleet.deploy("new", nodeName="node-1")) == STAMP
