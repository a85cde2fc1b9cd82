"""Prefers the node with the largest share of its resources left once the workload is there."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.workload import (
    Workload,
)


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores:
    resources = workload.policy.load_resources
    total = np.zeros(len(cluster))
    for resource in resources:
        share = cluster.load(resource).in_use_with(workload) / np.maximum(cluster.allocatable(resource), 1)
        total += np.maximum(1 - share, 0)
    return np.round(total * (100 / len(resources)), 2)
