"""Prefers nodes with few PreferNoSchedule taints that the workload does not tolerate."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores, share_of_best
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.selectors import tolerated
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores:
    tolerations = workload.constraints.tolerations

    def untolerated(node: Node) -> int:
        return sum(t.effect == "PreferNoSchedule" and not tolerated(t, tolerations) for t in node.taints)

    counts = cluster.numbers(("soft taints", tolerations), untolerated)
    if np.count_nonzero(counts):
        return 100 - share_of_best(counts, feasible)
    return cluster.derived("full marks", lambda: np.full(len(cluster), 100.0))
