"""Prefers, for a switch, a node that runs none yet."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    return np.round(100 / (1 + cluster.switches), 2) if workload.switch else None
