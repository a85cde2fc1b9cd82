"""A cordoned node takes only workloads that tolerate it."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.selectors import Taint, tolerated
from p4fleet_controller.placement.workload import Workload

_CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


def is_tolerated(workload: Workload) -> bool:
    return tolerated(_CORDON, workload.constraints.tolerations)


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if not is_tolerated(workload):
        yield Refused("are cordoned", cluster.where("cordoned", lambda node: node.cordoned))
