"""Keeps numbered siblings, such as a StatefulSet's pods, apart from those next to them in number."""

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.numbered import Numbered, Table
from p4fleet_controller.placement.selectors import PeerSelector, equal_to
from p4fleet_controller.placement.workload import OWNER_LABEL, Workload

_NOT_LOWER = 1 << 62  # A bit above every ordinal.
_NONE = np.iinfo(np.int64).max


def gap(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    """A node's distance from its largest lower sibling or, with none lower, its smallest sibling."""
    own = workload.ordinal
    if own is None:
        return None
    rows, ordinals, name_hashes = _siblings(workload, cluster)
    # Placing 4, siblings 2, 3 and 9 rank 2, 1 and _NOT_LOWER + 9. A node's least rank is its gap.
    ranks = np.where(ordinals < own, own - ordinals, _NOT_LOWER + ordinals)
    ranks[name_hashes == hash(workload.name)] = _NONE  # It does not avoid its own predecessor.
    least = np.full(len(cluster), _NONE)
    np.minimum.at(least, rows, ranks)
    counted = feasible & (least != _NONE)
    gaps = least[counted] & ~_NOT_LOWER
    scores = np.full(len(cluster), 100.0)
    scores[counted] = gaps // (gaps.max(initial=0) // 100 + 1)
    return scores


def neighbour(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    if workload.ordinal is None:
        return None
    rows, ordinals, _ = _siblings(workload, cluster)
    scores = np.full(len(cluster), 100.0)
    scores[rows[(ordinals == workload.ordinal - 1) | (ordinals == workload.ordinal + 1)]] = 0
    return scores


def _siblings(workload: Workload, cluster: Cluster) -> Table:
    selector = workload.policy.siblings
    if not selector and OWNER_LABEL in workload.labels:
        selector = equal_to({OWNER_LABEL: workload.labels[OWNER_LABEL]})
    family = PeerSelector(selector, frozenset([workload.namespace])) if selector else None
    return (cluster.peers(family).numbered if family else Numbered()).columns
