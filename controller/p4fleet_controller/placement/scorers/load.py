"""Prefers the node with the largest share of its resources left once the workload is there."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores:
    first, *others = (_share_left(each, workload, cluster) for each in workload.policy.load_resources)
    return np.rint(sum(others, first) * (10_000 / (1 + len(others)))) / 100  # To two decimals.


def _share_left(resource: str, workload: Workload, cluster: Cluster) -> Scores:
    size = cluster.derived(("size", resource), lambda: np.maximum(cluster.allocatable(resource), 1.0))
    return np.maximum(1 - cluster.load(resource).in_use_with(workload) / size, 0)
