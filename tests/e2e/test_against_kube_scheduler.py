"""Our feasible set must equal the real kube-scheduler's, which it tells to an extender."""

import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from p4fleet_api.kube import kinds
from tests.e2e import random_clusters
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import Fleet, condition
from tests.e2e.waiting import until

CLUSTERS, PODS_PER_CLUSTER = 200, 3
KUBERNETES_FILTERS = {
    "cordon",
    "taints",
    "node-affinity",
    "host-ports",
    "resources",
    "volumes",
    "topology-spread",
    "pod-affinity",
}


@pytest.fixture
def oracle(tmp_path):
    """A cluster whose kube-scheduler binds nothing, and what it found feasible for each pod's UID."""
    feasible = {}

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            feasible[call["Pod"]["metadata"]["uid"]] = set(call["NodeNames"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"NodeNames": []}')

        def log_message(self, *_):
            pass

    with running_cluster(tmp_path, 0), ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fleet = Fleet(tmp_path)
        for name, team in random_clusters.NAMESPACES.items():
            fleet.create(kinds.NAMESPACE, name, {"labels": {"team": team}})
            until(
                lambda name=name: (
                    fleet.http.get(f"{fleet.server}/api/v1/namespaces/{name}/serviceaccounts/default").ok
                )
            )
        fleet.kubectl("apply", "-f", "-", stdin=json.dumps(random_clusters.RUNTIME_CLASS))
        for component in ("kube-controller-manager", "kube-scheduler"):
            fleet.kill(component)
        path = fleet.folder.data / "scheduler.yaml"
        config = yaml.safe_load(path.read_text())
        config["clientConnection"] |= {"qps": -1}
        config["extenders"] = [
            {
                "urlPrefix": f"http://127.0.0.1:{server.server_port}",
                "filterVerb": "filter",
                "nodeCacheCapable": True,
            }
        ]
        config["profiles"] = [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}]
        path.write_text(yaml.safe_dump(config))
        fleet.local("start", "kube-scheduler")
        yield fleet, feasible
        server.shutdown()


@pytest.mark.timeout(500)
def test_the_feasible_sets_are_equal(oracle):
    fleet, feasible = oracle
    rejections, sizes = Counter(), Counter()

    def create(thing):
        kind, body = thing
        made = fleet.call(
            "POST",
            kind.path(body["metadata"].get("namespace", "")),
            {"apiVersion": "v1", "kind": kind.name} | body,
        )
        if kind is kinds.POD and "status" in body:
            fleet.call(
                "PATCH",
                kind.path(made["metadata"]["namespace"], made["metadata"]["name"], "status"),
                {"status": body["status"]},
            )
        return made

    def remove(kind, made, grace=0):
        fleet.call(
            "DELETE",
            kind.path(made["metadata"].get("namespace", ""), made["metadata"]["name"]),
            {"gracePeriodSeconds": grace},
        )

    def verdicts(pod):
        made = create((kinds.POD, pod))
        there, (name, uid) = (
            Fleet(fleet.folder.path, pod["metadata"]["namespace"]),
            (made["metadata"][k] for k in ("name", "uid")),
        )
        there.http = fleet.http
        asked = there.create(kinds.REQUEST, uid, spec={"explain": {"kind": "Pod", "name": name}})
        # With no feasible node, it does not call the extender.
        until(lambda: uid in feasible or condition(there.get(name, kinds.POD), "PodScheduled"))
        ours = there.wait(uid, lambda request: "status" in request, kinds.REQUEST)["status"]["explain"][
            "nodes"
        ]
        remove(kinds.POD, made)
        remove(kinds.REQUEST, asked)
        return feasible.get(uid, set()), ours

    def compare(pod):
        last = []

        def agree():  # Either side may not have seen the whole cluster yet. A real difference stays.
            last[:] = theirs, ours = verdicts(pod)
            return len(ours) == len(nodes) and theirs == {
                node["name"] for node in ours if "rejected" not in node
            }

        until(agree, 10, lambda: f"seed {seed}: kube-scheduler, then we: {last} for {pod}")
        return last

    for thing in random_clusters.volumes():
        create(thing)
    with ThreadPoolExecutor(4) as pool:
        for seed in range(CLUSTERS):
            draw = random.Random(seed)
            nodes = [(kinds.NODE, random_clusters.node(draw, f"n{n}")) for n in range(draw.randint(3, 6))]
            placed = [
                (kinds.POD, random_clusters.placed_pod(draw, f"old-{n}", len(nodes)))
                for n in range(draw.randint(2, 7))
            ]
            made = list(pool.map(create, nodes + placed))
            if draw.random() < 0.3:
                remove(kinds.POD, made[-1], grace=600)  # It stays, terminating.
                made = (
                    made
                    if fleet.http.get(
                        fleet.server
                        + kinds.POD.path(*(made[-1]["metadata"][k] for k in ("namespace", "name")))
                    ).ok
                    else made[:-1]
                )
            pods = [
                random_clusters.pod(draw, f"new-{n}", len(nodes), chance=0.25)
                for n in range(PODS_PER_CLUSTER)
            ]
            for theirs, ours in pool.map(compare, pods):
                sizes["none" if not theirs else "all" if len(theirs) == len(nodes) else "some"] += 1
                rejections.update({node["filter"] for node in ours if "filter" in node})
            list(
                pool.map(lambda each: remove(kinds.NODE if each["kind"] == "Node" else kinds.POD, each), made)
            )

    print(f"feasible: {dict(sizes)}; pods with a node rejected by each filter: {dict(rejections)}")
    assert set(rejections) == KUBERNETES_FILTERS and min(rejections.values()) >= 20, rejections
    assert min(sizes.values()) >= 20, sizes
