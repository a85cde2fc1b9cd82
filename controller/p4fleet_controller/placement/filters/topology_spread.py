"""No domain may get more than maxSkew peers above the emptiest one."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Counts, Mask, Refused, Rejections
from p4fleet_controller.placement.filters import node_affinity, taints
from p4fleet_controller.placement.workload import Spread, Workload


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    spreads = [spread for spread in workload.constraints.spreads if spread.required]
    for spread in spreads:
        domains = cluster.domains(spread.topology_key)
        yield Refused(f"do not have the label {spread.topology_key}", domains == 0)

        eligible, peers = peers_by_domain(spread, spreads, workload, cluster)
        enough_domains = np.count_nonzero(np.bincount(domains[eligible])) >= spread.min_domains
        fewest = peers[eligible].min() if enough_domains else 0
        skew = peers + cluster.picks(workload, spread.peers) - fewest
        yield Refused("do not match the topology spread", skew > spread.max_skew, curable=True)


def peers_by_domain(
    spread: Spread, group: list[Spread], workload: Workload, cluster: Cluster
) -> tuple[Mask, Counts]:
    """The nodes that count for this constraint, and for each node the peers in its domain."""
    eligible = labelled_for(group, cluster)
    for honoured, check in ((spread.honour_affinity, node_affinity), (spread.honour_taints, taints)):
        for refused in check.reject(workload, cluster) if honoured else ():
            eligible &= ~refused.nodes
    if not spread.peers.labels:  # Kubernetes counts nothing for an empty selector.
        return eligible, np.zeros(len(cluster), dtype=np.int64)
    return eligible, cluster.domain_sums(
        spread.topology_key, cluster.peers(spread.peers).live_counts * eligible
    )


def labelled_for(spreads: list[Spread], cluster: Cluster) -> Mask:
    labelled = np.ones(len(cluster), dtype=bool)
    for spread in spreads:
        if spread.needs_label:
            labelled &= cluster.domains(spread.topology_key) > 0
    return labelled
