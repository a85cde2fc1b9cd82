"""The pod scheduler, the webhook and the extender, on a real API server with the real kube-scheduler."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from p4fleet_api.kube import kinds
from p4fleet_api.model import now
from p4fleet_cli.local.fleet import node_object
from p4fleet_cli.terminal import EXAMPLES
from tests.controller.tables import ORDINAL_TABLE
from tests.e2e.harness import condition
from tests.e2e.waiting import until

REGEX, SIBLINGS = "p4fleet.io/node-regex", "p4fleet.io/siblings"
OURS = {"schedulerName": "p4fleet"}


def add_nodes(fleet, *names):
    for name in names:
        node = node_object(name)
        fleet.create(kinds.NODE, name, node["metadata"], status=node["status"])
    until(lambda: set(names) <= {node["name"] for node in explain(fleet, {})["nodes"]})


def explain(fleet, annotations, name="probe"):
    """Asks as `p4fleet explain` does, without the time that starting it takes."""
    manifest = json.dumps({"metadata": {"annotations": annotations}, "spec": {"containers": []}})
    question = {"explain": {"kind": "Pod", "name": name, "manifest": manifest}}
    asked = fleet.create(kinds.REQUEST, None, {"generateName": "ask-"}, spec=question)["metadata"]["name"]
    return fleet.wait(asked, lambda request: "status" in request, kinds.REQUEST)["status"]["explain"]


def nodes_by_ordinal(fleet, count):
    return [fleet.node_of(f"web-{n}") for n in range(count)]


def test_an_annotation_is_enough_and_the_pod_is_told_as_kube_scheduler_would(fleet):
    add_nodes(fleet, "kubecon-1", "kubecon-2")
    assert (
        fleet.pod("a", {"scheduler.wasmkwokwizardry.io/regex": "kubecon-.*"})["spec"]["schedulerName"]
        == "p4fleet"
    )
    assert fleet.pod("plain")["spec"]["schedulerName"] == "default-scheduler"
    assert fleet.node_of("a") == "kubecon-1"
    assert (
        fleet.event("a", "Scheduled")["message"] == f"Successfully assigned {fleet.namespace}/a to kubecon-1"
    )

    fleet.pod("b", {REGEX: "cncf-.*"})
    assert fleet.unschedulable("b") == '0/5 nodes are available: 5 do not match regex "cncf-.*".'
    assert fleet.event("b", "FailedScheduling")["type"] == "Warning"
    add_nodes(fleet, "cncf-1")
    assert fleet.node_of("b") == "cncf-1"
    assert condition(fleet.get("b", kinds.POD), "PodScheduled")["status"] == "True"


def test_a_misspelt_annotation_gets_a_warning_that_names_the_right_one(fleet):
    fleet.pod("typo", {"p4fleet.io/node-regexp": "node-3"})
    fleet.apply(
        "slip", annotations={"p4fleet.io/wieghts": "load=3", "p4fleet.io/cache": "bypass"}, nodeName="none"
    )
    assert "did you mean p4fleet.io/node-regex?" in fleet.event("typo", "UnknownAnnotation")["message"]
    fleet.event("slip", "FailedScheduling")
    assert (
        "wieghts is ignored; did you mean p4fleet.io/weights?"
        in fleet.event("slip", "UnknownAnnotation")["message"]
    )
    assert sum(each["reason"] == "UnknownAnnotation" for each in fleet.events("slip")) == 1


def test_a_bad_annotation_holds_up_only_its_own_pod(fleet):
    fleet.pod("regex", {REGEX: "node-("})
    fleet.pod("weights", {"p4fleet.io/weights": "lod=3"})
    fleet.pod("good", **OURS)
    assert fleet.node_of("good")
    assert f'annotation {REGEX}: "node-(" is no RE2 expression' in fleet.unschedulable("regex")
    assert "unknown scorer lod" in fleet.unschedulable("weights")

    fleet.patch("regex", kinds.POD, metadata={"annotations": {REGEX: "node-3"}})
    assert fleet.node_of("regex") == "node-3"


def test_a_burst_never_overcommits_and_a_deletion_lets_the_next_in(fleet):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: fleet.pod(f"p{n}", requests={"memory": "5Gi"}, **OURS), range(14)))

    def settled(bound):
        pods = fleet.list(kinds.POD)
        nodes = Counter(pod["spec"].get("nodeName") for pod in pods)
        return (
            all(condition(pod, "PodScheduled") for pod in pods) and len(pods) - nodes[None] >= bound and nodes
        )

    assert until(lambda: settled(9)) == {"node-1": 3, "node-2": 3, "node-3": 3, None: 5}
    fleet.delete(
        next(pod for pod in fleet.list(kinds.POD) if pod["spec"].get("nodeName"))["metadata"]["name"],
        kinds.POD,
    )
    assert until(lambda: settled(9)) == {"node-1": 3, "node-2": 3, "node-3": 3, None: 4}


def test_a_gated_pod_waits_and_a_pod_waits_for_its_program(fleet):
    fleet.pod("gated", schedulingGates=[{"name": "example.com/gate"}], **OURS)
    fleet.kubectl("apply", "-f", EXAMPLES / "placement/with-program.yaml")
    assert 'do not hold P4Program "stamp"' in fleet.unschedulable("collector")
    fleet.apply(nodeName="node-3")
    assert fleet.node_of("collector") == "node-3"

    assert "nodeName" not in fleet.get("gated", kinds.POD)["spec"]
    fleet.patch("gated", kinds.POD, spec={"schedulingGates": None})
    assert fleet.node_of("gated")


@pytest.mark.parametrize(("placing", "placed", "gaps", "winner"), ORDINAL_TABLE)
def test_the_ordinal_table_holds(fleet, placing, placed, gaps, winner):
    annotations = {"number-offset-scheduler/scheduler-selector": "app=web"}
    for node, ordinals in enumerate(placed, 1):
        for ordinal in ordinals:
            fleet.pod(f"web-{ordinal}", labels={"app": "web"}, nodeName=f"node-{node}")

    until(
        lambda: (
            [node["scores"]["ordinal-gap"] for node in explain(fleet, annotations, f"web-{placing}")["nodes"]]
            == gaps
        )
    )
    fleet.pod(f"web-{placing}", annotations, labels={"app": "web"})
    assert fleet.node_of(f"web-{placing}") == f"node-{winner}"


def test_a_parallel_stateful_set_has_no_consecutive_pair_on_a_node(fleet):
    fleet.kubectl("apply", "-f", EXAMPLES / "placement/ordinals.yaml")
    nodes = nodes_by_ordinal(fleet, 9)
    assert all(nodes[n] != nodes[n + 1] for n in range(8)), nodes


def test_a_deployment_is_spread_though_one_node_is_far_larger(fleet):
    for name, cores in (("even-1", "64"), ("even-2", "4"), ("even-3", "4")):
        node = node_object(name)
        room = node["status"]["allocatable"] | {"cpu": cores}
        fleet.create(kinds.NODE, name, node["metadata"], status={"capacity": room, "allocatable": room})
    until(lambda: len(explain(fleet, {})["nodes"]) == 6)
    container = {"name": "main", "image": "pause", "resources": {"requests": {"cpu": "500m"}}}
    template = {
        "metadata": {"labels": {"app": "d"}, "annotations": {REGEX: "even"}},
        "spec": {"containers": [container]},
    }
    fleet.create(
        kinds.DEPLOYMENT,
        "d",
        spec={"replicas": 6, "selector": {"matchLabels": {"app": "d"}}, "template": template},
    )
    pods = until(lambda: len(listed := fleet.list(kinds.POD)) == 6 and listed)
    assert sorted(Counter(fleet.node_of(pod["metadata"]["name"]) for pod in pods).values()) == [2, 2, 2]


def test_pods_are_still_scheduled_while_the_controller_is_down(fleet):
    fleet.local("stop", "controller")
    fleet.pod("plain")
    assert fleet.pod("annotated", {REGEX: "node-2"})["spec"]["schedulerName"] == "default-scheduler"
    fleet.pod("ours", **OURS)
    assert fleet.node_of("plain") and fleet.node_of("annotated")

    fleet.local("start", "controller")
    assert fleet.node_of("ours")


def test_a_pod_bound_against_its_annotation_gets_a_warning(fleet):
    fleet.pod("stray", {REGEX: "node-2"}, nodeName="node-1")
    assert 'node-1 does not match regex "node-2"' in fleet.event("stray", "AnnotationsIgnored")["message"]


@pytest.fixture
def measure(fleet):
    """No registry has metrics-server; a CRD serves the same paths and JSON."""

    def definition(kind, scope):
        version = {"name": "v1beta1", "served": True, "storage": True}
        version["schema"] = {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        }
        metadata = {
            "name": f"{kind.plural}.metrics.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        }
        spec = {
            "group": "metrics.k8s.io",
            "scope": scope,
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [version],
        }
        return json.dumps(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": metadata,
                "spec": spec,
            }
        )

    definitions = definition(kinds.NODE_METRICS, "Cluster") + definition(kinds.POD_METRICS, "Namespaced")
    fleet.kubectl("apply", "-f", "-", stdin=definitions)
    fleet.kubectl("wait", "--for=condition=Established", "-f", "-", stdin=definitions)

    def measure(*shares):
        cores = int(node_object("any")["status"]["allocatable"]["cpu"])
        for n, share in enumerate(shares, 1):
            usage = {"cpu": f"{round(share * cores * 1e9)}n", "memory": "1Gi"}
            fleet.create(
                kinds.NODE_METRICS, f"node-{n}", timestamp=f"{now():%Y-%m-%dT%H:%M:%SZ}", usage=usage
            )
        expected = [pytest.approx(100 * (1 - share - 0.1 / cores), abs=0.01) for share in shares]
        until(
            lambda: (
                [
                    node["scores"]["load"]
                    for node in explain(fleet, {"p4fleet.io/load-mode": "usage"})["nodes"]
                ]
                == expected
            )
        )

    yield measure
    fleet.kubectl("delete", "-f", "-", stdin=definitions)
    until(
        lambda: (
            len({node["scores"]["load"] for node in explain(fleet, {})["nodes"]}) == 1
            or fleet.list(kinds.POD)
        )
    )


def extender(fleet, verb, body):
    return requests.post(f"{fleet.component('controller').url}/extender/{verb}", json=body, timeout=10)


def test_load_spreads_a_burst_over_the_nearly_idle_nodes_and_steers_the_stock_scheduler(fleet, measure):
    measure(0.80, 0.06, 0.04)
    call = {"Pod": {"metadata": {"name": "x"}, "spec": {}}, "NodeNames": ["node-1", "node-2", "node-3"]}
    assert [each["Score"] for each in extender(fleet, "prioritize", call).json()] == [0, 9, 10]
    assert extender(fleet, "least-used", call).json()["NodeNames"] == ["node-3"]
    fleet.pod("stock")
    assert fleet.node_of("stock") == "node-3"

    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: fleet.pod(f"p{n}", {"p4fleet.io/load-mode": "usage" if n % 2 else "mixed"}),
                range(30),
            )
        )
    nodes = Counter(fleet.node_of(f"p{n}") for n in range(30))
    assert nodes["node-1"] == 0 and min(nodes["node-2"], nodes["node-3"]) >= 12, nodes


def test_the_extender_filters_names_or_whole_nodes_and_refuses_nonsense(fleet):
    pod = {"metadata": {"name": "x", "annotations": {REGEX: "kubecon-.*"}}, "spec": {}}
    names = ["node-1", "kubecon-1", "kubecon-2"]
    by_name = extender(fleet, "filter", {"Pod": pod, "NodeNames": names}).json()
    assert (by_name["NodeNames"], list(by_name["FailedNodes"])) == (names[1:], ["node-1"])
    whole = extender(
        fleet, "filter", {"Pod": pod, "Nodes": {"items": [node_object(name) for name in names]}}
    ).json()
    assert whole["Nodes"]["items"] == [node_object(name) for name in names[1:]]

    pod["metadata"]["annotations"][REGEX] = "("
    bad = extender(fleet, "filter", {"Pod": pod, "NodeNames": names}).json()
    assert (bad["NodeNames"], bad["Error"], list(bad["FailedNodes"])) == ([], "", names)
    for body in (
        None,
        [],
        {},
        {"Pod": 1, "NodeNames": []},
        {"Pod": pod},
        {"Pod": pod, "NodeNames": "x"},
        {"Pod": pod, "NodeNames": [1, {}]},
    ):
        for verb in ("filter", "prioritize", "least-used"):
            assert extender(fleet, verb, body).status_code == 400, (verb, body)


def test_the_webhook_refuses_nonsense(fleet):
    url = fleet.call("GET", kinds.WEBHOOK.path("", "p4fleet"))["webhooks"][0]["clientConfig"]["url"]
    with pytest.warns(match="Unverified"):
        for data in (
            "",
            "{",
            "[]",
            '{"request": {}}',
            '{"request": {"uid": "1", "namespace": "a", "object": 3}}',
        ):
            assert requests.post(url, data=data, verify=False, timeout=10).status_code == 400


def test_a_pod_that_cannot_be_judged_waits_or_is_handed_off(fleet):
    fleet.kubectl("apply", "-f", EXAMPLES / "placement/hand-off.yaml")
    fleet.wait("trainer-0", lambda pod: pod["spec"]["schedulerName"] == "default-scheduler", kinds.POD)
    assert fleet.get("trainer", kinds.STATEFUL_SET)["metadata"]["generation"] == 2
    assert "default-scheduler" in fleet.event("trainer", "HandedOff")["message"]

    claims = [{"name": "gpu", "resourceClaimName": "gpu"}]
    fleet.pod("alone", resourceClaims=claims, **OURS)
    assert "does not allocate resource claims" in fleet.unschedulable("alone")

    template = {
        "metadata": {
            "labels": {"app": "d"},
            "annotations": {"p4fleet.io/fallback-scheduler": "default-scheduler"},
        }
    }
    template["spec"] = {"containers": [{"name": "main", "image": "pause"}], "resourceClaims": claims, **OURS}
    fleet.create(
        kinds.DEPLOYMENT, "d", spec={"selector": {"matchLabels": {"app": "d"}}, "template": template}
    )
    until(
        lambda: (
            "default-scheduler"
            in [pod["spec"]["schedulerName"] for pod in fleet.list(kinds.POD, labelSelector="app=d")]
        )
    )


def test_explain_gives_the_controllers_answer_for_a_file_and_for_what_is_live(fleet):
    fleet.deploy("first", nodeName="node-1")
    fleet.patch("node-2", kinds.NODE, spec={"unschedulable": True})
    manifest = str(EXAMPLES / "stamp/swx.yaml")
    answer = json.loads(fleet.cli("explain", "-f", manifest, "-n", fleet.namespace, "-o", "json"))

    assert [node["rejected"] for node in answer["nodes"]] == [None, "is cordoned", None]
    assert answer["nodes"][0]["scores"]["program-spread"] == 50
    assert answer["nodes"][2]["total"] == pytest.approx(
        sum(answer["weights"][s] * v for s, v in answer["nodes"][2]["scores"].items())
    )
    assert "node-2 (cordoned)" in fleet.cli("status", "-n", fleet.namespace)
    fleet.kubectl("apply", "-f", manifest)
    assert fleet.ready()["status"]["node"] == answer["node"] == "node-3"
    assert "node-3 beats node-1" in fleet.cli("explain", "p4program/stamp", "-n", fleet.namespace)
    assert "no such Pod" in fleet.cli("explain", "pod/nothing", check=False).stderr
