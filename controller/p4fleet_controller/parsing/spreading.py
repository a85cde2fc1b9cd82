"""kube-scheduler's default topology spread, for a workload that asks for none of its own."""

from collections.abc import Iterable
from dataclasses import replace

from p4fleet_controller.placement.selectors import Labels, PeerSelector, equal_to
from p4fleet_controller.placement.workload import OWNER_LABEL, Spread, Workload

_MAX_SKEWS = {"kubernetes.io/hostname": 3, "topology.kubernetes.io/zone": 5}
_SPREAD_OWNERS = {"ReplicaSet", "StatefulSet", "ReplicationController", "P4ProgramSet"}


def spread_by_default(
    workload: Workload, owner_kind: str | None, services: Iterable[Labels] = ()
) -> Workload:
    """Its peers have the same owner, and are behind the same Services."""
    shared = {OWNER_LABEL: workload.labels[OWNER_LABEL]} if owner_kind in _SPREAD_OWNERS else {}
    for selector in services:
        if selector.items() <= workload.labels.items():
            shared |= selector
    if not shared or workload.constraints.spreads:
        return workload
    peers = PeerSelector(equal_to(shared), frozenset([workload.namespace]))
    spreads = tuple(
        Spread(peers, key, max_skew, required=False, needs_label=False)
        for key, max_skew in _MAX_SKEWS.items()
    )
    return replace(workload, constraints=replace(workload.constraints, spreads=spreads))
