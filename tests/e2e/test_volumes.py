"""Claims that wait for their first consumer, with Kubernetes's own volume controller."""

import pytest
import yaml

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.waiting import until

HOST, SELECTED = "kubernetes.io/hostname", "volume.kubernetes.io/selected-node"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Gi"}}}


def storage_class(fleet, provisioner, **fields):
    fleet.create(
        kinds.STORAGE_CLASS,
        fleet.namespace,
        provisioner=provisioner,
        volumeBindingMode="WaitForFirstConsumer",
        **fields,
    )
    return {"storageClassName": fleet.namespace}


def local_volume(fleet, name, node, size="2Gi", **spec):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
    spec |= {
        "storageClassName": fleet.namespace,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        "local": {"path": f"/{name}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    fleet.create(kinds.VOLUME, f"{fleet.namespace}-{node}-{name}", spec=spec)


@pytest.mark.parametrize("scheduler", ["p4fleet", "through-the-extender"])
def test_a_stateful_set_gets_a_local_volume_on_each_members_node_and_is_spread(fleet, scheduler):
    claim = {
        "metadata": {"name": "data"},
        "spec": CLAIM | storage_class(fleet, "kubernetes.io/no-provisioner"),
    }
    for node in ("node-1", "node-2", "node-3"):
        for name, size in (("a", "2Gi"), ("b", "3Gi"), ("c", "2Gi"), ("huge", "9Gi"), ("tiny", "1Gi")):
            local_volume(fleet, name, node, size)
    until(lambda: all(each["status"]["phase"] != "Pending" for each in fleet.list(kinds.VOLUME)))
    spec = yaml.safe_load((EXAMPLES / "placement/ordinals.yaml").read_text())["spec"]
    if scheduler != "p4fleet":
        spec["template"]["metadata"].pop("annotations", None)
        spec["template"]["spec"].pop("schedulerName", None)
    fleet.create(kinds.STATEFUL_SET, "web", spec=spec | {"volumeClaimTemplates": [claim]})

    nodes = [fleet.node_of(f"web-{n}") for n in range(9)]
    assert all(nodes[n] != nodes[n + 1] for n in range(8)), nodes
    assert {pod["spec"]["schedulerName"] == "p4fleet" for pod in fleet.list(kinds.POD)} == {
        scheduler == "p4fleet"
    }
    for n, node in enumerate(nodes):
        volume = fleet.get(f"data-web-{n}", kinds.CLAIM)["spec"]["volumeName"]
        assert volume.startswith(f"{fleet.namespace}-{node}-") and not volume.endswith("tiny")


def test_an_ephemeral_volume_waits_for_a_claim_of_its_own(fleet):
    claim = CLAIM | storage_class(fleet, "kubernetes.io/no-provisioner")
    local_volume(fleet, "a", "node-2")
    fleet.create(kinds.CLAIM, "web-scratch", spec=claim)
    volumes = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}}]
    uid = fleet.pod("web", schedulerName="p4fleet", volumes=volumes)["metadata"]["uid"]
    assert 'claim "web-scratch" was not made for this pod' in fleet.unschedulable("web")

    owner = {"apiVersion": "v1", "kind": "Pod", "name": "web", "uid": uid, "controller": True}
    fleet.patch("web-scratch", kinds.CLAIM, metadata={"ownerReferences": [owner]})
    assert fleet.node_of("web") == "node-2"


def test_a_volume_is_made_within_its_classs_topology_before_its_pods_are_bound(fleet):
    def selected():
        return fleet.get("data", kinds.CLAIM)["metadata"].get("annotations", {}).get(SELECTED)

    allowed = [{"matchLabelExpressions": [{"key": HOST, "values": ["node-2", "node-3"]}]}]
    for name in ("one", "two"):
        volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        assert (
            fleet.pod(name, {"p4fleet.io/load-mode": "mixed"}, volumes=volumes)["spec"]["schedulerName"]
            == "p4fleet"
        )
    assert 'persistentvolumeclaim "data" not found' in fleet.unschedulable("one")
    made = fleet.create(
        kinds.CLAIM, "data", spec=CLAIM | storage_class(fleet, "example.com/disk", allowedTopologies=allowed)
    )
    first = until(selected)
    assert first in ("node-2", "node-3")

    # The test does what a provisioner does: it gives up on that node, and succeeds on the next.
    fleet.patch(first, kinds.NODE, spec={"unschedulable": True})
    fleet.patch("data", kinds.CLAIM, metadata={"annotations": {SELECTED: None}})
    until(
        lambda: (
            selected() != first
            or not fleet.patch("data", kinds.CLAIM, metadata={"annotations": {SELECTED: None}})
        )
    )
    second = until(selected)
    assert {first, second} == {"node-2", "node-3"}
    assert not any("nodeName" in pod["spec"] for pod in fleet.list(kinds.POD))
    local_volume(
        fleet, "made", second, claimRef={key: made["metadata"][key] for key in ("namespace", "name", "uid")}
    )
    assert fleet.node_of("one") == fleet.node_of("two") == second
