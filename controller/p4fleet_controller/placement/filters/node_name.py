"""A workload that names its node goes nowhere else."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if name := workload.constraints.node_name:
        yield Refused(f'are not "{name}"', np.arange(len(cluster)) != cluster.row.get(name, -1))
