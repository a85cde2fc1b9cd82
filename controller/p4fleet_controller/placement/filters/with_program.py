"""Only the node on which a given P4Program of the same namespace is placed."""

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.selectors import PeerSelector, equal_to
from p4fleet_controller.placement.workload import PROGRAM_LABEL, Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if name := workload.policy.with_program:
        program = PeerSelector(equal_to({PROGRAM_LABEL: name}), frozenset([workload.namespace]))
        peers = cluster.peers(program)
        yield Refused(f'do not hold P4Program "{name}"', peers.live_counts <= peers.nominees)
