"""Required affinity and anti-affinity: the workload's own, and that of those already placed."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Refused, Rejections
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    required = [term for term in workload.constraints.peer_terms if not term.weight]
    if attracting := [term for term in required if not term.repels]:
        # As in Kubernetes, one and the same peer must satisfy all the terms.
        selectors = [term.peers for term in attracting]
        peers = cluster.peers(*selectors)
        counts = peers.counts - peers.nominees
        near = [cluster.domain_sums(term.topology_key, counts) > 0 for term in attracting]
        if not np.any(near) and cluster.picks(workload, *selectors):  # The first of a group may go anywhere.
            near = [cluster.domains(term.topology_key) > 0 for term in attracting]
        yield Refused("do not match the pod affinity", ~np.all(near, axis=0))
    for term in required:
        if term.repels:
            nearby = cluster.domain_sums(term.topology_key, cluster.peers(term.peers).counts)
            yield Refused("do not match the pod anti-affinity", nearby > 0, curable=True)
    for term, holders in cluster.terms_about(workload):
        if term.repels and not term.weight:
            yield Refused("are ruled out by the anti-affinity of other pods", holders > 0, curable=True)
