"""Our feasible nodes and our victims must equal the real kube-scheduler's, which it tells to an extender."""

import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from p4fleet_api.kube import kinds
from p4fleet_api.kube.mirror import Key
from tests.e2e import random_clusters
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import Fleet, Refused, condition
from tests.e2e.waiting import until

CLUSTERS, PODS_PER_CLUSTER, CROWDED_CLUSTERS = 150, 3, 60
KUBERNETES_FILTERS = {
    "cordon",
    "taints",
    "node-affinity",
    "host-ports",
    "resources",
    "volumes",
    "attach-limits",
    "topology-spread",
    "pod-affinity",
}


class Oracle:
    """A cluster whose kube-scheduler binds nothing, and tells its extender what it found for each pod's UID."""

    def __init__(self, fleet):
        self.fleet, self.feasible, self.victims = fleet, {}, {}

    def answer(self, verb, call):
        metadata = call["Pod"]["metadata"]
        if verb == "/filter":
            self.feasible[metadata["uid"]] = set(call["NodeNames"])
            return {"NodeNames": []}
        by_node = call["NodeNameToMetaVictims"]
        self.victims[metadata["uid"]] = {
            node: {pod["UID"] for pod in each["Pods"]} for node, each in by_node.items()
        }
        return {"NodeNameToMetaVictims": by_node if "may-preempt" in metadata.get("annotations", {}) else {}}

    def create(self, thing):
        kind, body = thing
        namespace = body["metadata"].get("namespace", "")
        made = self.fleet.call(
            "POST", kind.path(namespace), {"apiVersion": kind.api_version, "kind": kind.name} | body
        )
        if "status" in body and kind is not kinds.NODE:
            self.fleet.call("PATCH", kind.path(*Key.of(made), "status"), {"status": body["status"]})
        return kind, made

    def remove(self, thing, grace=0):
        with suppress(Refused):  # It may have gone already.
            self.fleet.call("DELETE", thing[0].path(*Key.of(thing[1])), {"gracePeriodSeconds": grace})

    def judged(self, pod):
        """Makes the pod, and returns it once kube-scheduler has refused it."""
        path = kinds.POD.path(*Key.of(self.create((kinds.POD, pod))[1]))
        return until(lambda: condition(seen := self.fleet.call("GET", path), "PodScheduled") and seen)

    def verdicts(self, pod):
        """The pod's UID, and our explanation."""
        made = self.judged(pod)
        (namespace, name), uid = Key.of(made), made["metadata"]["uid"]
        question = {
            "metadata": {"name": uid, "namespace": namespace},
            "spec": {"explain": {"kind": "Pod", "name": name}},
        }
        asked, path = self.create((kinds.REQUEST, question)), kinds.REQUEST.path(namespace, uid)
        ours = until(lambda: self.fleet.call("GET", path).get("status"))["explain"]
        self.remove((kinds.POD, made))
        self.remove(asked)
        return uid, ours


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    class Extender(BaseHTTPRequestHandler):
        def do_POST(self):
            call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = json.dumps(oracle.answer(self.path, call)).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    folder = tmp_path_factory.mktemp("oracle")
    with running_cluster(folder, 0), ThreadingHTTPServer(("127.0.0.1", 0), Extender) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        oracle = Oracle(fleet := Fleet(folder))
        for name, team in random_clusters.NAMESPACES.items():
            fleet.create(kinds.NAMESPACE, name, {"labels": {"team": team}})
            account = f"{fleet.server}/api/v1/namespaces/{name}/serviceaccounts/default"
            until(lambda account=account: fleet.http.get(account).ok)
        fleet.kubectl("apply", "-f", "-", stdin=json.dumps(random_clusters.RUNTIME_CLASS))
        for component in ("kube-controller-manager", "kube-scheduler"):
            fleet.kill(component)
        for thing in random_clusters.storage():
            oracle.create(thing)
        for name, value in random_clusters.PRIORITIES.items():
            fleet.create(kinds.PRIORITY_CLASS, name, value=value)
        path = fleet.folder.data / "scheduler.yaml"
        config = yaml.safe_load(path.read_text())
        config["clientConnection"] |= {"qps": -1}
        verbs = {"filterVerb": "filter", "preemptVerb": "preempt", "nodeCacheCapable": True}
        config["extenders"] = [{"urlPrefix": f"http://127.0.0.1:{server.server_port}", **verbs}]
        config["profiles"] = [
            {"schedulerName": "default-scheduler", "plugins": {"postFilter": {"disabled": [{"name": "*"}]}}},
            {"schedulerName": "preempting"},
        ]
        path.write_text(yaml.safe_dump(config))
        fleet.local("start", "kube-scheduler")
        yield oracle
        server.shutdown()


@pytest.mark.timeout(500)
def test_the_feasible_sets_are_equal(oracle):
    rejections, sizes = Counter(), Counter()

    def compare(pod):
        last = []

        def agree():  # Either side may not have seen the whole cluster yet. A real difference stays.
            uid, ours = oracle.verdicts(pod)
            last[:] = oracle.feasible.get(uid, set()), ours["nodes"]  # With no node, it calls no extender.
            return len(last[1]) == len(nodes) and last[0] == {
                n["name"] for n in last[1] if "rejected" not in n
            }

        until(agree, 10, lambda: f"seed {seed}: kube-scheduler, then we: {last} for {pod}")
        return last

    with ThreadPoolExecutor(4) as pool:
        for seed in range(CLUSTERS):
            draw = random.Random(seed)
            nodes = [(kinds.NODE, random_clusters.node(draw, f"n{n}")) for n in range(draw.randint(3, 6))]
            placed = [
                (kinds.POD, random_clusters.placed_pod(draw, f"old-{n}", len(nodes)))
                for n in range(draw.randint(2, 7))
            ]
            made = list(pool.map(oracle.create, nodes + placed))
            if draw.random() < 0.3:
                oracle.remove(made[-1], grace=600)  # It stays, terminating.
            pods = [
                random_clusters.pod(draw, f"new-{n}", len(nodes), chance=0.25)
                for n in range(PODS_PER_CLUSTER)
            ]
            for theirs, ours in pool.map(compare, pods):
                sizes["none" if not theirs else "all" if len(theirs) == len(nodes) else "some"] += 1
                rejections.update({node["filter"] for node in ours if "filter" in node})
            list(pool.map(oracle.remove, made))

    print(f"feasible: {dict(sizes)}; pods with a node rejected by each filter: {dict(rejections)}")
    assert set(rejections) == KUBERNETES_FILTERS and min(rejections.values()) >= 20, rejections
    assert min(sizes["some"], sizes["none"]) >= 100 and sizes["all"] >= 5, sizes


@pytest.mark.timeout(500)
def test_the_victims_and_their_node_are_equal(oracle):
    outcomes, last = Counter(), []

    def agree():
        uid, ours = oracle.verdicts(pod)
        last[:] = theirs, _ = oracle.victims.get(uid, {}), ours
        if len(ours["nodes"]) != len(nodes) or "node" in ours:
            return len(ours["nodes"]) == len(nodes) and uid in oracle.feasible
        victims = {each["uid"] for each in ours["victims"]}
        return theirs.get(ours["nominatedNode"]) == victims if victims else not theirs

    with ThreadPoolExecutor(4) as pool:
        for seed in range(CROWDED_CLUSTERS):
            draw = random.Random(seed)
            nodes = [(kinds.NODE, random_clusters.node(draw, f"n{n}", ["2500m", "3"])) for n in range(3)]
            budgets = [(kinds.BUDGET, random_clusters.budget(draw, n)) for n in range(draw.randint(0, 2))]
            placed = [(kinds.POD, random_clusters.resident(draw, n, len(nodes))) for n in range(9)]
            made = list(pool.map(oracle.create, budgets + nodes + placed))
            pod = random_clusters.preemptor(draw, len(nodes))
            until(
                agree,
                10,
                lambda seed=seed, pod=pod: f"seed {seed}: kube-scheduler, then we: {last} for {pod}",
            )
            theirs, ours = last
            outcomes[
                "fits" if "node" in ours else ("no node", "one node", "a choice")[min(len(theirs), 2)]
            ] += 1
            if "node" not in ours and len(theirs) > 1:
                pod["metadata"]["annotations"] = {"may-preempt": ""}
                made.append((kinds.POD, preemptor := oracle.judged(pod)))
                assert preemptor["status"]["nominatedNodeName"] == ours["nominatedNode"], f"seed {seed}"
                leaving = {each["uid"] for each in ours["victims"]}
                until(lambda leaving=leaving: leaving == _terminating(oracle.fleet))
                oracle.remove(made.pop())
            list(pool.map(oracle.remove, made))

    print(dict(outcomes))
    assert min(outcomes[each] for each in ("no node", "one node", "a choice")) >= 5, outcomes


def _terminating(fleet):
    pods = fleet.call("GET", kinds.POD.path())["items"]
    return {pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" in pod["metadata"]}
