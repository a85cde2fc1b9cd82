"""The nodes, pods and programs of a scheduling experiment."""

from p4fleet_api import names
from p4fleet_api.model import Json
from p4fleet_api.resources.node import NodeStatus
from p4fleet_cli.local.fleet import node_object

BURSTS = ["requests", "regex", "affinity", "mixed"]
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
GROUP = 20  # Pods of one application.
PODS_A_NODE = 50  # 80 would fill one, and a program must fit beside them.
SWITCH_REPORT = NodeStatus(compilers={"p4fleet-swxc": "none"}, ports=["p0", "p1", "p2", "p3"], cores=2)


def node_name(number: int) -> str:
    return f"node-{number:05}"


def node(number: int) -> Json:
    return node_object(node_name(number), **{_ZONE: f"zone-{number % 5}"})


def fits(workload: str, number: int) -> bool:
    return workload != "mixed" or number % 2 == 0


def pod(workload: str, number: int, scheduler: str) -> Json:
    app = f"app{number // GROUP}"
    metadata: Json = {"name": f"{app}-{number % GROUP}", "labels": {"app": app}}
    requests = {"cpu": "100m" if fits(workload, number) else "1000", "memory": "128Mi"}
    spec: Json = {
        "schedulerName": scheduler,
        "automountServiceAccountToken": False,
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": requests}}],
    }
    if workload == "regex":  # kube-scheduler gets the same pods, and ignores these.
        metadata["annotations"] = {names.NODE_REGEX[0]: "[0-8]$", names.SIBLINGS[0]: f"app={app}"}
    if workload == "affinity":
        peers = {"labelSelector": {"matchLabels": {"app": app}}}
        spec["affinity"] = {
            "podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [peers | {"topologyKey": _HOST}]
            }
        }
        spec["topologySpreadConstraints"] = [
            peers | {"topologyKey": _ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        ]
    return {"metadata": metadata, "spec": spec}


def program(name: str) -> Json:
    """It is placed, and never compiled: these nodes have no agents."""
    return {
        "metadata": {"name": name},
        "spec": {"compilerCommand": "p4fleet-swxc", "source": {"inline": "none"}},
    }
