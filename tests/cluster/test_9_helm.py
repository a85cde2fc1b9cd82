"""The steps of docs/install.md with Helm, on the node that test_3_uninstall.py has left bare."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.local import lifecycle
from p4fleet_cli.local.hosts import Host
from p4fleet_cli.local.state import Daemon
from tests.cluster.chart import CHART, helm
from tests.cluster.prepare import IMAGES, swx_toolchain
from tests.e2e import images
from tests.e2e.harness import BMV2, STAMP, named, needs_bmv2, stamping
from tests.e2e.networks import TUTORIALS, needs_tutorials, ping_all
from tests.e2e.test_toolchains import root_of, toolchain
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


@contextmanager
def installed_with(node, image):
    name = ("p4fleet", "--namespace=kube-system")
    node.kubectl("label", "--overwrite", "node", "node-1", "role=edge", "p4fleet.io/switch=true")
    until(lambda: not node.get("p4fleet-system", kinds.NAMESPACE))
    release(node, "install", *name, CHART, values=values(toolchains=[image], settings={"cpus": [0, 1]}))
    until(lambda: node.get("node-1", kinds.P4NODE))
    toolchain(node, image, node="node-1")
    yield
    node.kubectl("delete", "p4links,p4programs,pods", "--all")
    release(node, "uninstall", *name)
    lifecycle.kubectl(node.folder, "delete", "-k", str(CHART / "sources/crds"))


@pytest.mark.timeout(600)
def test_one_value_gives_the_node_a_toolchain_whose_switch_outlives_the_agents_pod(bare_node):
    node, (image, digest) = bare_node, swx_toolchain()
    with installed_with(node, image), node.traffic(node.deploy(resources={"cores": "100m"})) as traffic:
        (switch,) = named("p4fleet-swx")
        assert f"sha256:{root_of(switch)}" == digest
        node.kubectl("-n", "p4fleet-system", "rollout", "restart", "daemonset/p4fleet-agent")
        node.rollout("daemonset/p4fleet-agent")
        node.patch("stamp", spec={"source": {"inline": stamping(1)}})
        assert node.ready()["status"]["toolchain"] == f"{image}@{digest}"
        assert (traffic.stamp(), traffic.gaps()) == ("02:00:00:c0:ff:01", [])


@needs_bmv2
@needs_tutorials
@pytest.mark.timeout(600)
def test_the_tutorials_network_runs_from_an_image_like_the_official(bare_node, tmp_path):
    node, (image, digest), basic = (
        bare_node,
        images.like_the_official(tmp_path),
        TUTORIALS / "exercises/basic",
    )
    with installed_with(node, image):
        options = [
            "--topology",
            str(basic / "pod-topo/topology.json"),
            "--image",
            IMAGES["agent"],
            "--command",
            BMV2,
        ]
        node.cli("run", str(basic / "solution/basic.p4"), *options)
        assert {each["status"]["toolchain"] for each in node.list(kinds.PROGRAM)} == {f"{image}@{digest}"}
        assert all(ping_all({n: pod_with(f"10.0.{n}.{n}") for n in range(1, 5)}).values())


def pod_with(address):
    def has_it(process):
        return f" {address} /32 host LOCAL" in " ".join(
            Path(f"/proc/{process.pid}/net/fib_trie").read_text().split()
        )

    return Host(Daemon(argv=[], pid=next(filter(has_it, named("pause"))).pid), address)
