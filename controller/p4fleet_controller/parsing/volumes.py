"""What claims and volumes say about where a pod may go."""

from typing import NamedTuple

from p4fleet_api.model import Json
from p4fleet_controller.parsing.constraints import node_terms
from p4fleet_controller.placement.selectors import NodeTerm, Requirement

VolumeTerms = tuple[tuple[NodeTerm, ...], ...]
_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


class Claim(NamedTuple):
    volume: str | None
    single_pod: bool
    terminating: bool


def parse_claim(raw: Json) -> Claim:
    bound = "pv.kubernetes.io/bind-completed" in raw["metadata"].get("annotations", {})
    return Claim(
        volume=raw["spec"].get("volumeName") if bound else None,
        single_pod="ReadWriteOncePod" in raw["spec"].get("accessModes", ()),
        terminating="deletionTimestamp" in raw["metadata"],
    )


def parse_volume(raw: Json) -> VolumeTerms:
    required = raw["spec"].get("nodeAffinity", {}).get("required")
    terms = [node_terms(required)] if required else []
    # Older volumes give their zones as labels. A node that is in no zone reaches them all.
    labels = raw["metadata"].get("labels", {})
    if zones := tuple(
        Requirement(key, "In", tuple(labels[key].split("__"))) for key in _ZONE_LABELS if key in labels
    ):
        terms.append(
            (NodeTerm(zones), NodeTerm(tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS)))
        )
    return tuple(terms)
