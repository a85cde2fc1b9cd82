"""Short ways to write the engine's inputs."""

from p4fleet_api.resources.program import P4Program
from p4fleet_controller.parsing.priorities import Priority
from p4fleet_controller.parsing.workloads import parse_pod, program_workload
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.node import Node, SwitchOffer
from p4fleet_controller.placement.workload import CORES, PORTS, Placement

GIB = 1 << 30


def node(name, ports=0, cores=2, alive=True, cached=(), labels=None, **fields):
    room = {"cpu": 10_000, "memory": 10 * GIB, "pods": 110, PORTS: ports, CORES: cores * 1000}
    names = tuple(f"p{n}" for n in range(ports))
    offer = SwitchOffer(name, alive, frozenset(["t4p4s.sh"]), names, frozenset(cached)) if ports else None
    return Node(name, {"host": name, **(labels or {})}, room, offer=offer, **fields)


def pod(name="pod", annotations=None, labels=None, requests=None, namespace="default", owner=None, **spec):
    metadata = {
        "name": name,
        "uid": name,
        "namespace": namespace,
        "annotations": annotations or {},
        "labels": labels or {},
    }
    if owner:
        metadata["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "Any", "name": owner, "uid": owner, "controller": True}
        ]
    containers = [{"resources": {"requests": requests or {}}}]
    return parse_pod({"metadata": metadata, "spec": {"containers": containers, **spec}}).workload


def program(name="program", annotations=None, priority=0, **spec):
    metadata = {"name": name, "uid": name, "namespace": "default", "annotations": annotations or {}}
    return program_workload(
        P4Program.model_validate({"metadata": metadata, "spec": spec}), Priority(priority)
    )


def decision(workload, nodes, placed=(), usage=None):
    return decide(workload, Cluster(nodes, [Placement(*each) for each in placed], usage=usage))


def scores(scorer, *arguments, **more):
    return decision(*arguments, **more).scores[scorer].tolist()
