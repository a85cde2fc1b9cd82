"""Topology spread with ScheduleAnyway, by Kubernetes's formula."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.filters.topology_spread import labelled_for, peers_by_domain
from p4fleet_controller.placement.workload import Workload


def score(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    spreads = [spread for spread in workload.constraints.spreads if not spread.required]
    if not spreads:
        return None
    judged = feasible & labelled_for(spreads, cluster)
    if not judged.any():
        return np.zeros(len(cluster))
    crowding = np.zeros(len(cluster))
    for spread in spreads:
        _, peers = peers_by_domain(spread, spreads, workload, cluster)
        domains = cluster.domains(spread.topology_key)
        count = np.count_nonzero(np.bincount(domains[judged]))
        crowding += (peers * np.log(count + 2) + spread.max_skew - 1) * (domains > 0)
    crowding = np.round(crowding)
    least, most = crowding[judged].min(), crowding[judged].max()
    return np.where(judged, np.floor(100 * (most + least - crowding) / most) if most else 100.0, 0.0)
