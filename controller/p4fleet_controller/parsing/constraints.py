"""The scheduling fields of a pod's spec, which a P4Program's spec shares."""

from collections.abc import Iterator
from functools import lru_cache

import orjson

from p4fleet_api.model import Json
from p4fleet_controller.placement.selectors import (
    Labels,
    NodeTerm,
    PeerSelector,
    Requirement,
    Selector,
    Toleration,
    equal_to,
)
from p4fleet_controller.placement.workload import Constraints, PeerTerm, Spread

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def constraints_of(spec: Json, namespace: str, labels: Labels) -> Constraints:
    """Workloads of one template share one result."""
    spreads = spec.get("topologySpreadConstraints", [])
    own = {key: labels[key] for each in spreads for key in each.get("matchLabelKeys", ()) if key in labels}
    fields = [
        spec.get("nodeSelector", {}),
        spec.get("affinity", {}),
        spec.get("tolerations", []),
        spreads,
        own,
    ]
    return _parse(namespace, orjson.dumps(fields))


@lru_cache(maxsize=4096)
def _parse(namespace: str, fields: bytes) -> Constraints:
    node_selector, affinity, tolerations, spreads, own_labels = orjson.loads(fields)
    nodes = affinity.get("nodeAffinity", {})
    return Constraints(
        node_selector=equal_to(node_selector),
        node_terms=node_terms(nodes[_REQUIRED]) if _REQUIRED in nodes else None,
        preferred_nodes=tuple((p["weight"], _node_term(p["preference"])) for p in nodes.get(_PREFERRED, ())),
        tolerations=tuple(
            Toleration(**{key: each[key] for key in Toleration._fields if key in each})
            for each in tolerations
        ),
        peer_terms=tuple(_peer_terms(affinity, namespace)),
        spreads=tuple(_spread(each, namespace, own_labels) for each in spreads),
    )


def _requirements(raw: list[Json]) -> Selector:
    return tuple(Requirement(each["key"], each["operator"], tuple(each.get("values", ()))) for each in raw)


def selector_of(raw: Json | None) -> Selector | None:
    if raw is None:
        return None
    return equal_to(raw.get("matchLabels", {})) + _requirements(raw.get("matchExpressions", []))


def _node_term(raw: Json) -> NodeTerm:
    return NodeTerm(_requirements(raw.get("matchExpressions", [])), _requirements(raw.get("matchFields", [])))


def node_terms(raw: Json) -> tuple[NodeTerm, ...]:
    return tuple(map(_node_term, raw["nodeSelectorTerms"]))


def _peer_terms(affinity: Json, namespace: str) -> Iterator[PeerTerm]:
    # The API server has already merged matchLabelKeys and mismatchLabelKeys into these selectors.
    for field, repels in (("podAffinity", False), ("podAntiAffinity", True)):
        terms = affinity.get(field, {})
        weighted = [(0, term) for term in terms.get(_REQUIRED, ())]
        weighted += [(each["weight"], each["podAffinityTerm"]) for each in terms.get(_PREFERRED, ())]
        for weight, term in weighted:
            by_label = selector_of(term.get("namespaceSelector"))
            by_name = term.get("namespaces") or ([namespace] if by_label is None else [])
            peers = PeerSelector(selector_of(term.get("labelSelector")), frozenset(by_name), by_label)
            yield PeerTerm(peers, term["topologyKey"], repels, weight)


def _spread(raw: Json, namespace: str, labels: Labels) -> Spread:
    selector = selector_of(raw.get("labelSelector"))
    if selector is not None:
        selector += equal_to({key: labels[key] for key in raw.get("matchLabelKeys", ()) if key in labels})
    return Spread(
        peers=PeerSelector(selector, frozenset([namespace])),
        topology_key=raw["topologyKey"],
        max_skew=raw["maxSkew"],
        required=raw["whenUnsatisfiable"] == "DoNotSchedule",
        min_domains=raw.get("minDomains", 1),
        honour_affinity=raw.get("nodeAffinityPolicy") != "Ignore",
        honour_taints=raw.get("nodeTaintsPolicy") == "Honor",
    )
