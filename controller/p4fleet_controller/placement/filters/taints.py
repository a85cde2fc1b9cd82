"""Every NoSchedule and NoExecute taint must be tolerated."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Refused, Rejections
from p4fleet_controller.placement.selectors import tolerated
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    tolerations = workload.constraints.tolerations

    def by_first_untolerated_key() -> dict[str, Mask]:
        masks: dict[str, Mask] = {}
        for row, node in enumerate(cluster.nodes):
            for taint in node.taints:
                if taint.effect != "PreferNoSchedule" and not tolerated(taint, tolerations):
                    masks.setdefault(taint.key, np.zeros(len(cluster), dtype=bool))[row] = True
                    break
        return masks

    for key, nodes in cluster.derived(("taints", tolerations), by_first_untolerated_key).items():
        yield Refused(f"have the untolerated taint {key}", nodes)
