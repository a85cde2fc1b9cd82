"""Two pods on a node cannot share a host port, unless they bind different addresses."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import ANY_ADDRESS, Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    for port in workload.host_ports:
        if port.address == ANY_ADDRESS:
            taken = cluster.claimed((port.protocol, port.port))
        else:
            taken = cluster.claimed(port) | cluster.claimed(port._replace(address=ANY_ADDRESS))
        yield Refused(f"have host port {port.port} in use", taken, curable=True)
