"""What a workload requests must be free."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import CORES, Workload

_REASONS = {"pods": "have too many pods", CORES: "have too few free cores"}


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    for resource, amount in workload.requests.items():
        if np.count_nonzero(short := cluster.free(resource) < amount):
            reason = _REASONS.get(resource) or f"have insufficient {resource}"
            yield Refused(reason, cluster.allocatable(resource) < amount)
            yield Refused(reason, short, curable=True)
