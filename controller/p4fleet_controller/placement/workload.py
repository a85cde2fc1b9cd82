"""What is to be placed. A pod and a P4Program both become one of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from p4fleet_controller.placement.selectors import Labels, NodeTerm, PeerSelector, Selector, Toleration
from p4fleet_controller.placement.storage import ClaimKey

# Resources are named as in Kubernetes, with cpu in millicores. These two are a switch's own.
# In millicores too. A share is below 1,000, so where there is one, some CPU is no switch's own.
CORES = "p4fleet.io/cores"
PORTS = "p4fleet.io/ports"

# Keys that no real label can have, so that peers are found by owner or by program as by any label.
OWNER_LABEL = " owner"
PROGRAM_LABEL = " program"
ANY_ADDRESS = "0.0.0.0"
UNTOUCHABLE = 1 << 31  # A priority above all that Kubernetes can give.


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class PeerTerm(NamedTuple):
    """Be near (or, if `repels`, away from) some peers. Weight 0 means that it is required."""

    peers: PeerSelector
    topology_key: str
    repels: bool
    weight: int = 0


class Spread(NamedTuple):
    peers: PeerSelector
    topology_key: str
    max_skew: int
    required: bool
    min_domains: int = 1
    honour_affinity: bool = True
    honour_taints: bool = False
    needs_label: bool = True  # If not, a node outside every domain is judged by the other constraints.


class Budget(NamedTuple):
    """A PodDisruptionBudget."""

    peers: PeerSelector
    allowed: int
    counted: frozenset[str] = frozenset()  # The names of those whose going `allowed` reflects already.


class VolumeChoice(NamedTuple):
    claim: ClaimKey
    volume: str | None  # None: one is to be made.


@dataclass(frozen=True, slots=True)
class Constraints:
    """Kubernetes's own ways to say where a workload may go."""

    node_name: str | None = None
    node_selector: Selector = ()
    node_terms: tuple[NodeTerm, ...] | None = None
    preferred_nodes: tuple[tuple[int, NodeTerm], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    peer_terms: tuple[PeerTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()


@dataclass(frozen=True, slots=True)
class Policy:
    """What p4fleet's annotations say."""

    node_regex: str | None = None
    siblings: Selector | None = None
    with_program: str | None = None
    load_mode: Literal["usage", "mixed"] = "mixed"
    load_resources: tuple[str, ...] = ("cpu",)
    weights: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SwitchNeeds:
    compiler: str
    named_ports: tuple[str, ...] = ()
    cache_hint: str = ""
    toolchain: str | None = None  # By its complete name.


@dataclass(frozen=True, slots=True)
class Workload:
    uid: str
    namespace: str
    name: str
    labels: Labels = field(default_factory=dict)
    priority: int = 0
    preempts: bool = True
    started: float = inf  # Among equal priorities, the older is the more important.
    requests: Mapping[str, int] = field(default_factory=dict)
    host_ports: tuple[HostPort, ...] = ()
    claims: tuple[ClaimKey, ...] = ()
    ephemeral: tuple[ClaimKey, ...] = ()  # Those of its claims that are made for it alone.
    constraints: Constraints = Constraints()
    policy: Policy = field(default_factory=Policy)
    ordinal: int | None = None
    linked: tuple[str, ...] = ()  # The UID at the far end of each of its links.
    switch: SwitchNeeds | None = None
    terminating: bool = False
    problem: str | None = None  # Why it cannot be placed as written. It still counts where it runs.


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """A workload on a node, since some time on the monotonic clock."""

    workload: Workload
    node: str
    ports: tuple[str, ...] = ()
    since: float = 0.0
    volumes: tuple[VolumeChoice, ...] = ()  # For its claims that are not bound yet.
    nominated: bool = False  # It is not there yet: the room is being cleared for it.


def nomination(workload: Workload, node: str) -> Placement:
    return Placement(workload, node, workload.switch.named_ports if workload.switch else (), nominated=True)
