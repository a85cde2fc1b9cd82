"""Filters the nodes, scores those that are left, and picks the best."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Rejections, Scores
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.policies import FILTERS, SCORERS, Scorer
from p4fleet_controller.placement.workload import Workload

Filter = Callable[[Workload, Cluster], Rejections]
_SINGULAR = {"have": "has", "do": "does", "are": "is"}


class Rejection(NamedTuple):
    filter: str
    reason: str
    nodes: Mask
    curable: bool  # Whether evicting other workloads could change that.


def singular(reason: str) -> str:
    verb, _, rest = reason.partition(" ")
    return f"{_SINGULAR.get(verb, verb)} {rest}"


class Decision(NamedTuple):
    """Arrays follow the order of `Cluster.nodes`. Scores mean something only for feasible nodes."""

    node: Node | None
    feasible: Mask
    rejections: list[Rejection]
    scores: dict[str, Scores]
    weights: dict[str, float]
    totals: Scores

    def rejection_of(self, row: int) -> Rejection | None:
        return next((each for each in self.rejections if each.nodes[row]), None)

    @property
    def curable(self) -> Mask:
        nodes = np.zeros_like(self.feasible)
        for each in self.rejections:
            if each.curable:
                nodes |= each.nodes
        return nodes

    def best_first(self) -> list[int]:
        """The rows of the feasible nodes."""
        rows: list[int] = self.feasible.nonzero()[0].tolist()
        return sorted(rows, key=lambda row: -float(self.totals[row]))

    def summary(self) -> str:
        counts: Counter[str] = Counter()
        for each in self.rejections:
            counts[each.reason] += int(each.nodes.sum())
        reasons = ", ".join(f"{n} {singular(reason) if n == 1 else reason}" for reason, n in counts.items())
        available = f"{self.feasible.sum()}/{len(self.feasible)} nodes are available"
        return f"{available}: {reasons}." if reasons else f"{available}."


def decide(
    workload: Workload,
    cluster: Cluster,
    among: Mask | None = None,
    filters: Mapping[str, Filter] = FILTERS,
    scorers: Mapping[str, Scorer] = SCORERS,
) -> Decision:
    """A node is rejected for the first reason that applies. A tie goes to the first name."""
    feasible = (cluster.everywhere if among is None else among).copy()
    rejections = []
    for name, reject in filters.items():
        for reason, nodes, curable in reject(workload, cluster):
            if np.count_nonzero(nodes) and np.count_nonzero(newly := nodes & feasible):
                rejections.append(Rejection(name, reason, newly, curable))
                feasible ^= newly

    scores, weights, totals = {}, {}, np.zeros(len(cluster))
    if not np.count_nonzero(feasible):
        return Decision(None, feasible, rejections, {}, {}, totals)
    for name, scorer in scorers.items():
        if (score := scorer.score(workload, cluster, feasible)) is not None:
            scores[name], weights[name] = score, workload.policy.weights.get(name, scorer.weight)
            totals += weights[name] * score
    best = int(np.where(feasible, totals, -1).argmax())
    return Decision(cluster.nodes[best], feasible, rejections, scores, weights, totals)
