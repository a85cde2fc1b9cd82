"""Required affinity and anti-affinity: the workload's own, and that of those already placed."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Rejections
from p4fleet_controller.placement.workload import Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    required = [term for term in workload.constraints.peer_terms if not term.weight]
    if attracting := [term for term in required if not term.repels]:
        # As in Kubernetes, one and the same peer must satisfy all the terms.
        selectors = [term.peers for term in attracting]
        counts = cluster.peers(*selectors).counts
        near = [cluster.domain_sums(term.topology_key, counts) > 0 for term in attracting]
        if not np.any(near) and cluster.picks(workload, *selectors):  # The first of a group may go anywhere.
            near = [cluster.domains(term.topology_key) > 0 for term in attracting]
        yield "do not match the pod affinity", ~np.all(near, axis=0)
    for term in required:
        if term.repels:
            nearby = cluster.domain_sums(term.topology_key, cluster.peers(term.peers).counts)
            yield "do not match the pod anti-affinity", nearby > 0
    for term, holders in cluster.terms_about(workload):
        if term.repels and not term.weight:
            yield "are ruled out by the anti-affinity of other pods", holders > 0
