"""Prefers the node that has the far ends of most of the workload's links."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores, share_of_best
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    return share_of_best(cluster.holding(workload.linked), feasible) if workload.linked else None
