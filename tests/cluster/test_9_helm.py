"""The steps of docs/install.md with Helm, on the node that test_3_uninstall.py has left bare."""

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.local import lifecycle
from tests.cluster.chart import CHART, helm
from tests.cluster.prepare import IMAGES
from tests.e2e.harness import STAMP, named, stamping
from tests.e2e.waiting import until


def release(node, *arguments, **options):
    return helm(*arguments, "--wait", f"--kubeconfig={node.kubeconfig}", **options)


def values(**agent):
    images = {part: dict(zip(("repository", "tag"), IMAGES[part].split(":"), strict=True)) for part in IMAGES}
    return {
        "controller": {"image": images["controller"]},
        "agent": {"image": images["agent"], "nodeSelector": {"role": "edge"}, "ports": ["p0", "p1"], **agent},
    }


@pytest.mark.timeout(600)
def test_a_switch_forwards_through_an_upgrade_and_a_reinstall_and_uninstalling_leaves_only_the_crds(
    bare_node,
):
    node, name = bare_node, ("p4fleet", "--namespace=kube-system")
    node.kubectl("label", "node", "node-1", "role=edge", "p4fleet.io/switch-")
    release(node, "install", *name, CHART, values=values())
    until(lambda: node.cli("doctor", "--node", "node-1", check=False).returncode == 0)

    with node.traffic(node.deploy()) as traffic:
        switches, pod = named("p4fleet-swx"), node.agent_pod()
        release(node, "upgrade", *name, CHART, values=values(ports=["p0", "p1", "p2"]))
        node.wait("node-1", lambda each: each["status"]["ports"] == ["p0", "p1", "p2"], kinds.P4NODE)
        assert node.agent_pod()["metadata"]["uid"] != pod["metadata"]["uid"]
        assert node.pod("beside", {"p4fleet.io/with-program": "stamp"})["spec"]["schedulerName"] == "p4fleet"
        node.delete("beside", kinds.POD)

        release(node, "uninstall", *name)
        release(node, "install", *name, CHART, values=values())
        node.ready()
        assert (traffic.stamp(), traffic.gaps(), named("p4fleet-swx")) == (STAMP, [], switches)
        node.patch("stamp", spec={"source": {"inline": stamping(1)}})
        node.ready()
        assert traffic.stamp() == "02:00:00:c0:ff:01"

    lifecycle.kubectl(node.folder, "delete", "p4programsets,p4programs", "--all", "--all-namespaces")
    release(node, "uninstall", *name)

    assert not named("p4fleet-swx")
    everything = "namespaces,clusterroles,clusterrolebindings,priorityclasses,"
    everything += "mutatingwebhookconfigurations,validatingadmissionpolicies"
    assert "p4fleet" not in node.kubectl("get", everything, "-o", "name")
    lifecycle.kubectl(node.folder, "delete", "-k", str(CHART / "sources/crds"))
    assert "p4fleet" not in node.kubectl("get", "crds", "-o", "name")
