"""Claims, volumes and their classes: what decides where a workload's data can be."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from p4fleet_controller.placement.selectors import Labels, NodeTerm, Selector, selects

Reach = tuple[tuple[NodeTerm, ...], ...]  # A node must match one term of each group.


class ClaimKey(NamedTuple):
    namespace: str
    name: str


class Shape(NamedTuple):
    """A claim and its volume agree in all of these."""

    storage_class: str
    volume_mode: str
    attributes_class: str


@dataclass(frozen=True, slots=True)
class Claim:
    key: ClaimKey
    uid: str
    version: str
    shape: Shape
    size: int
    access_modes: frozenset[str]
    selector: Selector
    volume: str | None
    bound: bool
    selected_node: str | None  # Where its volume is being made.
    terminating: bool
    owner: str | None  # The UID of its controller.


@dataclass(frozen=True, slots=True)
class Volume:
    name: str
    version: str
    shape: Shape
    size: int
    access_modes: frozenset[str]
    labels: Labels
    reach: Reach
    driver: str | None
    available: bool
    claim: ClaimKey | None
    claim_uid: str

    def is_kept_for(self, claim: Claim) -> bool:
        return self.claim == claim.key and self.claim_uid in ("", claim.uid)

    def suits(self, claim: Claim) -> bool:
        return (
            self.available
            and self.claim is None
            and self.access_modes >= claim.access_modes
            and selects(claim.selector, self.labels)
        )


class StorageClass(NamedTuple):
    waits_for_consumer: bool
    driver: str | None  # None: it makes no volumes.
    reach: Reach


class Capacity(NamedTuple):
    """The largest volume of a class that its driver says it can make, on some nodes."""

    storage_class: str
    nodes: Selector | None
    size: int


class Attachment(NamedTuple):
    node: str
    driver: str
    volume: str


@dataclass
class Storage:
    claims: dict[ClaimKey, Claim] = field(default_factory=dict)
    volumes: dict[str, Volume] = field(default_factory=dict)
    classes: dict[str, StorageClass] = field(default_factory=dict)
    reports_capacity: dict[str, bool] = field(default_factory=dict)  # By driver.
    capacities: dict[str, Capacity] = field(default_factory=dict)
    attachments: defaultdict[str, set[Attachment]] = field(default_factory=lambda: defaultdict(set))

    def is_bound(self, key: ClaimKey) -> bool:
        return key in self.claims and self.claims[key].bound

    def obstacle(self, key: ClaimKey) -> str | None:
        """What keeps a claim from being used on any node."""
        claim = self.claims.get(key)
        if claim is None or claim.terminating:
            return f'persistentvolumeclaim "{key.name}" {"is being deleted" if claim else "not found"}'
        if claim.bound:
            return None if claim.volume in self.volumes else f'persistentvolume "{claim.volume}" not found'
        storage_class = self.classes.get(claim.shape.storage_class)
        if claim.volume or not (storage_class and storage_class.waits_for_consumer):
            return f'persistentvolumeclaim "{key.name}" is unbound, and does not wait for a consumer'
        return None

    def existing_for(self, claim: Claim) -> list[Volume]:
        """The volumes that an unbound claim could take, the smallest first."""
        if claim.selected_node:
            return []
        large = [v for v in self.volumes.values() if v.shape == claim.shape and v.size >= claim.size]
        kept = [volume for volume in large if volume.is_kept_for(claim)]
        return sorted(kept or (v for v in large if v.suits(claim)), key=lambda v: (v.size, v.name))

    def attachments_for(self, keys: Iterable[ClaimKey]) -> set[tuple[str, str | ClaimKey]]:
        """The driver and volume of each claim that has a driver. A claim stands for a volume yet to come."""
        found: set[tuple[str, str | ClaimKey]] = set()
        for claim in filter(None, map(self.claims.get, keys)):
            source = self.volumes.get(claim.volume or "") or self.classes.get(claim.shape.storage_class)
            if source and source.driver:
                found.add((source.driver, claim.volume or claim.key))
        return found
