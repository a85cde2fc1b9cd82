"""The filters, in the order in which they give their reasons, and the scorers with their weights."""

from collections.abc import Callable
from typing import NamedTuple

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Scores
from p4fleet_controller.placement.filters import (
    attach_limits,
    cordon,
    host_ports,
    node_affinity,
    node_name,
    pod_affinity,
    regex,
    resources,
    switch,
    taints,
    topology_spread,
    volumes,
    with_program,
)
from p4fleet_controller.placement.scorers import (
    cached,
    load,
    ordinals,
    preferred_nodes,
    preferred_peers,
    preferred_spread,
    program_spread,
    soft_taints,
)
from p4fleet_controller.placement.workload import Workload


class Scorer(NamedTuple):
    score: Callable[[Workload, Cluster, Mask], Scores | None]  # None: it does not apply.
    weight: float


ANNOTATION_FILTERS = {"regex": regex.reject, "with-program": with_program.reject}
FILTERS = {
    "node-name": node_name.reject,
    **ANNOTATION_FILTERS,
    "cordon": cordon.reject,
    "taints": taints.reject,
    "node-affinity": node_affinity.reject,
    "switch": switch.reject,
    "host-ports": host_ports.reject,
    "resources": resources.reject,
    "volumes": volumes.reject,
    "attach-limits": attach_limits.reject,
    "topology-spread": topology_spread.reject,
    "pod-affinity": pod_affinity.reject,
}

OWN_SCORERS = {
    "ordinal-gap": Scorer(ordinals.gap, 10),
    "ordinal-neighbour": Scorer(ordinals.neighbour, 10),
    "program-spread": Scorer(program_spread.score, 5),
    "load": Scorer(load.score, 1),
    "cached": Scorer(cached.score, 1),
}
SCORERS = {
    **OWN_SCORERS,
    "taints": Scorer(soft_taints.score, 3),
    "node-affinity": Scorer(preferred_nodes.score, 2),
    "pod-affinity": Scorer(preferred_peers.score, 2),
    "topology-spread": Scorer(preferred_spread.score, 2),
}
