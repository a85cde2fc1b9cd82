"""Times the engine's decisions alone, with no cluster around it."""

import time

from p4fleet_api import names
from p4fleet_api.model import Json
from p4fleet_cli.bench import workloads
from p4fleet_cli.bench.stage import NAMESPACE
from p4fleet_controller.parsing.nodes import parse_node
from p4fleet_controller.parsing.workloads import parse_pod
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.workload import Placement, Workload

_DECISIONS = 600


def _of_every_kind(number: int) -> Json:
    return workloads.pod(workloads.BURSTS[number // workloads.GROUP % 3], number, "any")


def _of_one_set(number: int) -> Json:
    metadata = {
        "name": f"one-{number}",
        "labels": {"app": "one"},
        "annotations": {names.SIBLINGS[0]: "app=one"},
    }
    return workloads.pod("requests", number, "any") | {"metadata": metadata}


WORKLOADS = {"engine": _of_every_kind, "engine-one-set": _of_one_set}


def time_decisions(name: str, node_count: int, bound: int) -> list[float]:
    """In milliseconds, once that many pods are bound."""

    def workload(number: int) -> Workload:
        raw = WORKLOADS[name](number)
        return parse_pod(raw | {"metadata": raw["metadata"] | {"namespace": NAMESPACE}}).workload

    nodes = [parse_node(workloads.node(number)) for number in range(node_count)]
    cluster = Cluster(
        nodes, (Placement(workload(number), nodes[number % node_count].name) for number in range(bound))
    )
    latencies = []
    for newcomer in map(workload, range(bound, bound + _DECISIONS)):
        started = time.perf_counter()
        chosen = decide(newcomer, cluster).node
        latencies.append((time.perf_counter() - started) * 1000)
        if chosen:
            cluster.add(Placement(newcomer, chosen.name))
    return latencies
