"""Prefers a node that has compiled this program before."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    if workload.switch is None:
        return None
    hint = workload.switch.cache_hint
    return np.where(cluster.where(("cached", hint), lambda n: n.offer and hint in n.offer.cached), 100.0, 0.0)
