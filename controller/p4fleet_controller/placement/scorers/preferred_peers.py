"""Preferred affinity and anti-affinity: the workload's own, and that of those already placed."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores, share_of_best
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    terms = [
        (term, cluster.domain_sums(term.topology_key, cluster.peers(term.peers).counts))
        for term in workload.constraints.peer_terms
        if term.weight
    ]
    # As in Kubernetes, another's required affinity for this workload counts with weight 1.
    terms += [(term, near) for term, near in cluster.terms_about(workload) if term.weight or not term.repels]
    if not terms:
        return None
    raw = np.sum([near * (term.weight or 1) * (-1 if term.repels else 1) for term, near in terms], axis=0)
    return share_of_best(raw - raw[feasible].min(), feasible)
