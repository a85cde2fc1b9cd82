"""Which volume each unbound claim would get on each node."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask
from p4fleet_controller.placement.selectors import NodeTerm, Requirement
from p4fleet_controller.placement.storage import Claim, Reach
from p4fleet_controller.placement.workload import VolumeChoice, Workload

_ANY_NODE = NodeTerm(fields=(Requirement("metadata.name", "Exists"),))


class Options(NamedTuple):
    claim: Claim
    existing: dict[int, str]  # By row.
    provisioned: Mask


def options(workload: Workload, cluster: Cluster) -> Iterator[Options]:
    """As in Kubernetes, the smallest claim picks first, and takes the smallest volume that suits it."""
    storage = cluster.storage
    claims = (storage.claims[key] for key in workload.claims)
    unbound = sorted((claim for claim in claims if not claim.bound), key=lambda claim: claim.size)
    taken: set[tuple[int, str]] = set()
    for claim in unbound:
        existing: dict[int, str] = {}
        alike: Counter[Reach] = Counter()
        for volume in storage.existing_for(claim):
            if alike[volume.reach] < len(unbound) and not cluster.is_claimed(("volume", volume.name)):
                alike[volume.reach] += 1  # More of them than there are claims would never be picked.
                for row in cluster.rows_in(volume.reach):
                    if (row, volume.name) not in taken:
                        existing.setdefault(row, volume.name)
        taken.update(existing.items())
        yield Options(claim, existing, _can_provision(claim, cluster))


def choose(workload: Workload, cluster: Cluster, node: str) -> tuple[VolumeChoice, ...]:
    row = cluster.row[node]
    return tuple(VolumeChoice(each.claim.key, each.existing.get(row)) for each in options(workload, cluster))


def _can_provision(claim: Claim, cluster: Cluster) -> Mask:
    storage, name = cluster.storage, claim.shape.storage_class
    driver, reach = storage.classes[name].driver, storage.classes[name].reach
    possible = cluster.mask_of(cluster.rows_in(reach) if driver else ())
    if claim.selected_node:  # Its volume may already have been taken off the reported capacity.
        possible &= np.arange(len(cluster)) == cluster.row.get(claim.selected_node, -1)
    elif driver and storage.reports_capacity.get(driver):
        possible &= cluster.mask_of(
            row
            for each in storage.capacities.values()
            if each.storage_class == name and each.size >= claim.size and each.nodes is not None
            for row in cluster.rows_in(((_ANY_NODE._replace(labels=each.nodes),),))
        )
    return possible
