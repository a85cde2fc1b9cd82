from p4fleet_api.kube import kinds
from p4fleet_cli.local import lifecycle
from tests.e2e.harness import named
from tests.e2e.waiting import until


def test_uninstalling_in_the_documented_order_leaves_no_switch_and_no_object(node, overlay):
    node.patch("node-1", kinds.P4NODE, spec={"ports": [{"name": "p0"}, {"name": "p1"}]})
    node.deploy()

    lifecycle.kubectl(node.folder, "delete", "p4programsets,p4programs", "--all", "--all-namespaces")
    lifecycle.kubectl(node.folder, "delete", "-k", str(overlay), "--timeout=120s")

    assert not named("p4fleet-swx", "switch")
    until(lambda: not node.call("GET", kinds.POD.path())["items"])
    until(lambda: not named("p4fleet-spare"))
    everything = "crds,namespaces,clusterroles,clusterrolebindings,priorityclasses,"
    everything += "mutatingwebhookconfigurations,validatingadmissionpolicies"
    assert "p4fleet" not in node.kubectl("get", everything, "-o", "name")
