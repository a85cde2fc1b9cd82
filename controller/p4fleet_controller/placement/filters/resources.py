"""What a workload requests must be free."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Rejections
from p4fleet_controller.placement.workload import CORES, Workload

_REASONS = {"pods": "have too many pods", CORES: "have too few free cores"}


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    for resource, amount in workload.requests.items():
        yield _REASONS.get(resource) or f"have insufficient {resource}", cluster.free(resource) < amount
