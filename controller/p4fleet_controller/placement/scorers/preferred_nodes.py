"""Preferred node affinity."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores, share_of_best
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    preferred = workload.constraints.preferred_nodes
    if not preferred:
        return None

    def weight_on(node: Node) -> int:
        return sum(weight for weight, term in preferred if term.selects(node.name, node.labels))

    return share_of_best(cluster.numbers(("preferred", preferred), weight_on), feasible)
