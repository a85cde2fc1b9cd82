"""Who would have to go, for a workload that fits nowhere. The choice is kube-scheduler's."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask
from p4fleet_controller.placement.engine import Decision, decide
from p4fleet_controller.placement.policies import FILTERS
from p4fleet_controller.placement.workload import PROGRAM_LABEL, Placement, Workload

_ENOUGH_CANDIDATES = 100  # kube-scheduler looks no further either, but starts at a random node.
_PER_VICTIM = 1 << 31  # Priorities may be negative, and one more victim must still cost more.
_BEYOND_RESOURCES = {name: reject for name, reject in FILTERS.items() if name != "resources"}


class Preemption(NamedTuple):
    node: str
    victims: tuple[Placement, ...]  # The most important first.
    over_budget: int

    @property
    def cost(self) -> tuple[int, int, int, int, float, str]:
        first = self.victims[0].workload
        total = sum(each.workload.priority + _PER_VICTIM for each in self.victims)
        return self.over_budget, first.priority, total, len(self.victims), -first.started, self.node


def plan(workload: Workload, cluster: Cluster, refusal: Decision) -> Preemption | None:
    if not workload.preempts or not cluster.held_below(workload.priority):
        return None
    otherwise_fit = decide(workload, cluster, filters=_BEYOND_RESOURCES, scorers={}).feasible
    found: list[Preemption] = []
    within_budget = False
    for row in _hopeful_rows(workload, cluster, refusal.curable):
        if preemption := _Trial(workload, cluster, row, bool(otherwise_fit[row])).run():
            found.append(preemption)
            within_budget |= not preemption.over_budget
        if within_budget and len(found) >= _ENOUGH_CANDIDATES:
            break
    return min(found, key=lambda each: each.cost, default=None)


def is_under_way(workload: Workload, cluster: Cluster, node: str) -> bool:
    """Whether it will fit on the node that it was nominated for, once those who are leaving have gone."""
    row = cluster.row.get(node)
    if row is None:
        return False
    with cluster.without([each for each in cluster.placed[row] if each.workload.terminating]):
        return bool(decide(workload, cluster, scorers={}).feasible[row])


def _lower(workload: Workload, cluster: Cluster, row: int) -> list[Placement]:
    return [each for each in cluster.placed[row] if each.workload.priority < workload.priority]


def _hopeful_rows(workload: Workload, cluster: Cluster, curable: Mask) -> Iterator[int]:
    """The nodes that could have the resources, first those where the least important hold enough."""
    free = {resource: cluster.free(resource) for resource in workload.requests}
    left, occupied = curable.copy(), np.zeros(len(cluster), dtype=bool)
    for held in cluster.held_below(workload.priority):
        occupied |= held["pods"] > 0
        enough = left & occupied
        for resource, amount in workload.requests.items():
            free[resource] += held.get(resource, 0)
            enough &= free[resource] >= amount
        left ^= enough
        yield from enough.nonzero()[0].tolist()


def _importance(placement: Placement) -> tuple[int, float, str]:
    return -placement.workload.priority, placement.workload.started, placement.workload.name


class _Trial:
    """Takes all of lower priority off one node, and gives back as many as the workload leaves room for.

    Resources are added up here. The other filters are asked only about those who can matter to them.
    """

    def __init__(self, workload: Workload, cluster: Cluster, row: int, otherwise_fits: bool) -> None:
        self._workload, self._cluster, self._row = workload, cluster, row
        self._otherwise_fits = otherwise_fits
        self._lower = sorted(_lower(workload, cluster, row), key=_importance)
        self._away = {each for each in self._lower if _bears_on(each, workload, cluster)}
        self._spare = {
            resource: cluster.free_on(row, resource)
            + sum(each.workload.requests.get(resource, 0) for each in self._lower)
            - amount
            for resource, amount in workload.requests.items()
        }

    def run(self) -> Preemption | None:
        if not (self._fits() if self._away else self._otherwise_fits):
            return None
        guarded = guarded_by_budgets(self._lower, self._cluster)
        in_turn = chain(guarded, (each for each in self._lower if each not in guarded))
        victims = sorted((each for each in in_turn if not self._reprieve(each)), key=_importance)
        over_budget = sum(each in guarded for each in victims)
        return (
            Preemption(self._cluster.nodes[self._row].name, tuple(victims), over_budget) if victims else None
        )

    def _reprieve(self, placement: Placement) -> bool:
        requests = placement.workload.requests
        spare = {resource: left - requests.get(resource, 0) for resource, left in self._spare.items()}
        if min(spare.values()) < 0:
            return False
        if placement in self._away:
            self._away.remove(placement)
            if not self._fits():
                self._away.add(placement)
                return False
        self._spare = spare
        return True

    def _fits(self) -> bool:
        with self._cluster.without(self._away):
            decision = decide(self._workload, self._cluster, filters=_BEYOND_RESOURCES, scorers={})
        return bool(decision.feasible[self._row])


def _bears_on(placement: Placement, workload: Workload, cluster: Cluster) -> bool:
    """Whether it can matter to the workload other than by its resources."""
    other, own = placement.workload, workload.constraints
    return bool(
        (other.switch and (workload.switch or other.labels[PROGRAM_LABEL] == workload.policy.with_program))
        or (other.host_ports and workload.host_ports)
        or (other.claims and workload.claims)
        or any(
            cluster.picks(workload, term.peers) for term in other.constraints.peer_terms if not term.weight
        )
        or any(cluster.picks(other, term.peers) for term in own.peer_terms if not term.weight)
        or any(cluster.picks(other, spread.peers) for spread in own.spreads if spread.required)
    )


def guarded_by_budgets(placements: list[Placement], cluster: Cluster) -> Collection[Placement]:
    """Those whose going would break a budget, if all before them went too."""
    spent: Counter[tuple[str, str]] = Counter()
    guarded: dict[Placement, None] = {}
    for placement in placements:
        workload = placement.workload
        for name, budget in cluster.budgets.get(workload.namespace, {}).items():
            if workload.name not in budget.counted and cluster.picks(workload, budget.peers):
                spent[workload.namespace, name] += 1
                if spent[workload.namespace, name] > budget.allowed:
                    guarded[placement] = None
    return guarded
