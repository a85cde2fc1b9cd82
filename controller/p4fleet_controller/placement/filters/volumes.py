"""Every bound volume must be reachable from the node."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Rejections
from p4fleet_controller.placement.filters.node_affinity import matching_any
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    for terms in workload.volume_terms:
        yield "do not match a volume's node affinity", ~matching_any(terms, cluster)
