"""The nodes, pods and programs of a scheduling experiment."""

from p4fleet_api import names
from p4fleet_api.model import Json, amount
from p4fleet_api.resources.node import NodeStatus
from p4fleet_cli.local.fleet import node_object

BURSTS = ["requests", "regex", "affinity", "mixed"]
_ZONE, _HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
GROUP = 20  # Pods of one application.
PODS_A_NODE = 50  # 80 would fill one, and a program must fit beside them.
RESIDENT, RESIDENTS = "resident-", 4
URGENT: Json = {"metadata": {"name": "urgent"}, "value": 1000}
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


def resident(number: int) -> Json:
    """Four of these fill a node's CPUs, and they end at once when they are deleted."""
    made = pod("requests", number, names.DEFAULT_SCHEDULER)
    made["spec"]["containers"][0]["resources"]["requests"]["cpu"] = f"{_node_millicores() // RESIDENTS}m"
    made["spec"] |= {"nodeName": node_name(number // RESIDENTS), "terminationGracePeriodSeconds": 0}
    return made | {"metadata": {"name": f"{RESIDENT}{number}"}}


def preemptor(number: int, scheduler: str) -> Json:
    """It needs the room of three residents."""
    made = pod("requests", number, scheduler)
    made["spec"]["containers"][0]["resources"]["requests"]["cpu"] = f"{_node_millicores() * 3 // RESIDENTS}m"
    made["spec"]["priorityClassName"] = URGENT["metadata"]["name"]
    return made


def _node_millicores() -> int:
    return amount(node(0)["status"]["allocatable"]["cpu"], 1000)


def program(name: str) -> Json:
    """It is placed, and never compiled: these nodes have no agents."""
    return {
        "metadata": {"name": name},
        "spec": {"compilerCommand": "p4fleet-swxc", "source": {"inline": "none"}},
    }
