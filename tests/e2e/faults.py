"""Faults that both the tests and the soak cause."""

import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

from p4fleet_api.kube import kinds
from p4fleet_cli.local import network
from tests.e2e.harness import Refused, frozen
from tests.e2e.waiting import until

CRD = kinds.Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")


def destroy_cable(fleet, node, end):
    """As a user does who deletes the namespace that has it. Returns once it is there again."""
    wiring = fleet.folder.load().nodes[node]
    namespace = network.hold_namespace(network.as_node_root(wiring.ports), Path(os.devnull))
    try:
        network.ip(wiring.cables, [f"link set {end} netns {namespace.pid}"])
    finally:
        namespace.stop(gently=False)
    until(lambda: end in network.frames_out(wiring))
    until(lambda: "LOWER_UP" in fleet.on_node(node, "ip", "link", "show", f"p{end[1:]}"))


def serve_metrics(fleet):
    """No registry has metrics-server. A CRD serves the same paths and JSON."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    metadata = {"name": "nodes.metrics.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    spec = {
        "group": "metrics.k8s.io",
        "scope": "Cluster",
        "names": {"kind": "NodeMetrics", "plural": "nodes"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    with suppress(Refused):  # It is there already.
        fleet.call("POST", CRD.path(), {"metadata": metadata, "spec": spec})
    until(lambda: fleet.http.get(fleet.server + kinds.NODE_METRICS.path()).ok)


@contextmanager
def undone_by_a_restore(fleet):
    """Only Kubernetes's own components are started again."""
    data, backup = fleet.folder.data / "etcd", fleet.folder.data / "etcd-backup"
    with frozen(fleet.component("etcd").pid):
        shutil.copytree(data, backup)
    yield
    components = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
    for name in reversed(components):
        fleet.kill(name)
    shutil.rmtree(data)
    backup.rename(data)
    for name in components:
        fleet.local("start", name)
