"""How much of each node is in use, from measurements and from what is placed there."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from p4fleet_controller.placement.columns import Scores
from p4fleet_controller.placement.workload import Placement, Workload

Amounts = Mapping[str, float]

# What kube-scheduler, too, assumes of a pod about which it knows nothing.
ESTIMATE: Amounts = {"cpu": 100, "memory": 200 << 20}


@dataclass(frozen=True)
class NodeUsage:
    average: Amounts
    switches: Amounts
    sampled_at: float
    itemised: bool  # Whether its pods were measured too.


@dataclass(frozen=True)
class Usage:
    nodes: Mapping[str, NodeUsage] = field(default_factory=dict)
    pods: Mapping[tuple[str, str], Amounts] = field(default_factory=dict)


class Load:
    """Running sums for one resource, so that a decision never walks the placed workloads."""

    def __init__(self, resource: str, names: list[str], usage: Usage) -> None:
        self._resource = resource
        self._usage = usage
        samples = [usage.nodes.get(name) for name in names]
        self._sampled = np.array([sample is not None for sample in samples], dtype=bool)
        self._measured = np.array([s.average[resource] if s else 0 for s in samples], dtype=float)
        self._unexplained: Scores = self._measured - [
            s.switches.get(resource, 0) if s else 0 for s in samples
        ]
        self._counted: Scores = np.zeros(len(names))

    def count(self, placement: Placement, row: int, sign: int) -> None:
        workload, resource = placement.workload, self._resource
        sample = self._usage.nodes.get(placement.node)
        pod = None if workload.switch else self._usage.pods.get((workload.namespace, workload.name))
        counted = workload.requests.get(resource) or (pod[resource] if pod else ESTIMATE[resource])
        self._counted[row] += sign * counted
        if sample is None:
            return
        if placement.since > sample.sampled_at:
            self._measured[row] += sign * ESTIMATE[resource]
        elif pod:
            self._unexplained[row] -= sign * pod[resource]
        elif not sample.itemised and not workload.switch:
            self._unexplained[row] -= sign * counted

    def in_use_with(self, workload: Workload) -> Scores:
        estimate = ESTIMATE[self._resource]
        by_requests = self._counted + (workload.requests.get(self._resource) or estimate)
        if workload.policy.load_mode == "usage":
            return np.where(self._sampled, self._measured + estimate, by_requests)
        return by_requests + np.maximum(self._unexplained, 0)
