"""Builds the pause pod that shows a program's resources to other schedulers and to `kubectl drain`."""

from itertools import zip_longest

from p4fleet_api import names
from p4fleet_api.model import Json, amount, digest
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_spec import Resources
from p4fleet_controller.parsing.workloads import Pod

_NODES_AN_OFFER = 16
_NOBODY = 65535


def name_prefix(program: P4Program, spec_hash: str) -> str:
    """Shared by the pods that reserve for this state of the spec."""
    return f"{program.metadata.name[:40].rstrip('.-')}-p4-{digest(program.metadata.uid, spec_hash)[:5]}"


def on_node(program: P4Program, spec_hash: str, resources: Resources, image: str, node: str) -> Json:
    pod = _pod(program, name_prefix(program, spec_hash) + digest(node)[:5], resources, image)
    pod["spec"]["nodeName"] = node
    return pod


def next_offer(
    program: P4Program, spec_hash: str, image: str, nodes: list[str], pods: list[Pod]
) -> Json | None:
    """A pod for the program's own scheduler to place, unless one of `pods` still serves.

    It names only the first few nodes, so that it stays small, and the next few if it fits on none of those.
    """
    offers = [
        _among(program, spec_hash, image, sorted(nodes[start : start + _NODES_AN_OFFER]))
        for start in range(0, len(nodes), _NODES_AN_OFFER)
    ]
    by_name = {pod.workload.name: pod for pod in pods}
    for offer, following in reversed(list(zip_longest(offers, offers[1:]))):
        if pod := by_name.get(offer["metadata"]["name"]):
            return following if pod.message and not (pod.node or pod.nominated_node) else None
    return offers[0]


def _among(program: P4Program, spec_hash: str, image: str, nodes: list[str]) -> Json:
    spec = program.spec
    pod = _pod(program, name_prefix(program, spec_hash) + digest(nodes)[:5], spec.resources, image)
    affinity = spec.affinity.to_json() if spec.affinity else {}
    # Kubernetes allows one name in a term.
    terms = [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]} for node in nodes
    ]
    affinity.setdefault("nodeAffinity", {})["requiredDuringSchedulingIgnoredDuringExecution"] = {
        "nodeSelectorTerms": terms
    }
    pod["spec"] |= {"schedulerName": spec.scheduler_name, "affinity": affinity}
    pod["metadata"]["labels"] |= program.metadata.labels  # That scheduler knows peers by their pods.
    return pod


def _pod(program: P4Program, name: str, resources: Resources, image: str) -> Json:
    amounts = {"cpu": str(resources.cores), "memory": str(resources.memory)}
    if amount(resources.hugepages):
        amounts["hugepages-2Mi"] = str(resources.hugepages)
    owner = {"apiVersion": names.API_VERSION, "kind": "P4Program", "controller": True}
    return {
        "metadata": {
            "name": name,
            "labels": {f"{names.GROUP}/reservation": "true"},
            "ownerReferences": [owner | {"name": program.metadata.name, "uid": program.metadata.uid}],
        },
        "spec": {
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "priorityClassName": program.spec.priority_class_name,
            "tolerations": [toleration.to_json() for toleration in program.spec.tolerations or ()],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _NOBODY,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [
                {
                    "name": "reservation",
                    "image": image,
                    "resources": {"requests": amounts, "limits": amounts},
                    "securityContext": {
                        "allowPrivilegeEscalation": False,
                        "readOnlyRootFilesystem": True,
                        "capabilities": {"drop": ["ALL"]},
                    },
                }
            ],
        },
    }
