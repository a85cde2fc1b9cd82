"""Keeps numbered siblings, such as a StatefulSet's pods, apart from those next to them in number."""

from collections import defaultdict

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.selectors import PeerSelector, equal_to
from p4fleet_controller.placement.workload import OWNER_LABEL, Workload


def gap(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    """A node's distance from its largest lower sibling or, with none lower, its smallest sibling."""
    own = workload.ordinal
    if own is None:
        return None
    gaps = {}
    for row, ordinals in _siblings(workload, cluster).items():
        if feasible[row]:
            lower = [ordinal for ordinal in ordinals if ordinal < own]
            gaps[row] = own - max(lower) if lower else min(ordinals)
    divisor = max(gaps.values(), default=0) // 100 + 1
    scores = np.full(len(cluster), 100.0)
    scores[list(gaps)] = [raw // divisor for raw in gaps.values()]
    return scores


def neighbour(workload: Workload, cluster: Cluster, feasible: Mask) -> Scores | None:
    own = workload.ordinal
    if own is None:
        return None
    scores = np.full(len(cluster), 100.0)
    for row, ordinals in _siblings(workload, cluster).items():
        if own - 1 in ordinals or own + 1 in ordinals:
            scores[row] = 0
    return scores


def _siblings(workload: Workload, cluster: Cluster) -> dict[int, list[int]]:
    selector = workload.policy.siblings
    if not selector and OWNER_LABEL in workload.labels:
        selector = equal_to({OWNER_LABEL: workload.labels[OWNER_LABEL]})
    by_row = defaultdict(list)
    if selector:
        for placed in cluster.peers(PeerSelector(selector, frozenset([workload.namespace]))).members:
            number = ordinal_of(placed.workload.name)
            if number is not None and placed.workload.name != workload.name:  # Not its own predecessor.
                by_row[cluster.row[placed.node]].append(number)
    return by_row


def ordinal_of(name: str) -> int | None:
    _, hyphen, digits = name.rpartition("-")
    return int(digits) if hyphen and digits.isdecimal() else None
