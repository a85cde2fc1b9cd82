"""kube-scheduler's extender protocol, so that pods which stay with it get our filters and scores."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import TypeAdapter

from p4fleet_api.model import Json
from p4fleet_controller.http.body import json_response, malformed_is_400, read_json
from p4fleet_controller.parsing.nodes import parse_node
from p4fleet_controller.parsing.workloads import Pod, parse_pod
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask
from p4fleet_controller.placement.engine import decide, singular
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.policies import ANNOTATION_FILTERS, FILTERS, OWN_SCORERS
from p4fleet_controller.placement.workload import Placement
from p4fleet_controller.watches import Watches

_NAMES = TypeAdapter(list[str])
_ROOM = {name: FILTERS[name] for name in ("host-ports", "resources", "pod-affinity")}
_KEPT = "node keeps its room for a preemptor"
_TOP = 10
_EXPECT_SECONDS = 3


@dataclass(frozen=True)
class Call:
    pod: Pod
    names: list[str]
    whole_nodes: dict[str, Json] | None

    @classmethod
    def parse(cls, body: Json) -> "Call":
        fields = {key.lower(): value for key, value in body.items() if value is not None}  # As Go reads them.
        raw = fields["pod"]
        pod = parse_pod(
            {**raw, "metadata": {"namespace": "default", **raw["metadata"]}, "spec": raw.get("spec", {})}
        )
        if "nodenames" in fields:
            return cls(pod, _NAMES.validate_python(fields["nodenames"]), None)
        nodes = {node["metadata"]["name"]: node for node in fields["nodes"].get("items") or ()}
        return cls(pod, list(nodes), nodes)

    def keeping(self, rejected: dict[str, str]) -> Json:
        kept = [name for name in self.names if name not in rejected]
        return {
            "NodeNames": kept if self.whole_nodes is None else None,
            "Nodes": None
            if self.whole_nodes is None
            else {"items": [self.whole_nodes[name] for name in kept]},
            "FailedNodes": rejected,
            "FailedAndUnresolvableNodes": rejected,  # Its own preempting would not help.
            "Error": "",
        }


class Extender:
    def __init__(self, watches: Watches) -> None:
        self._watches = watches
        self._ledger = watches.ledger

    def filter(self, call: Call) -> Json:
        workload = call.pod.workload
        if workload.problem:  # As an Error, it would be skipped silently.
            return call.keeping(dict.fromkeys(call.names, workload.problem))
        with self._view(call) as (cluster, among):
            rejected = {
                cluster.nodes[row].name: f"node {singular(rejection.reason)}"
                for rejection in decide(workload, cluster, among, ANNOTATION_FILTERS, {}).rejections
                for row in rejection.nodes.nonzero()[0]
            }
            # kube-scheduler knows only its own nominations. It would withdraw that of a pod which we turn away.
            ahead = (
                each.node
                for each in self._ledger.nominations
                if each.workload.uid != workload.uid and each.workload.priority >= workload.priority
            )
            if cleared := set(ahead).intersection(call.names):
                fits = decide(workload, cluster, among, _ROOM, {}).feasible
                rejected |= {name: _KEPT for name in cleared - rejected.keys() if not fits[cluster.row[name]]}
        return self._filtered(call, rejected)

    def least_used(self, call: Call) -> Json:
        with self._view(call) as (cluster, among):
            load_only = {"load": OWN_SCORERS["load"]}
            best = (
                decide(call.pod.workload, cluster, among, {}, load_only).node
                if cluster.is_measured(among)
                else None
            )
        rejected = {name: "node is not the least used" for name in call.names if best and name != best.name}
        return self._filtered(call, rejected)

    def prioritize(self, call: Call) -> list[Json]:
        with self._view(call) as (cluster, among):
            decision = decide(self._watches.with_links(call.pod.workload), cluster, among, {}, OWN_SCORERS)
            totals = decision.totals[[cluster.row[name] for name in call.names]]
        if decision.node is None:
            return []
        span = totals.max() - totals.min()
        scores = np.floor((totals - totals.min()) / span * _TOP) if span else np.full(len(totals), _TOP)
        # A tie is left to kube-scheduler's own scorers, but a sibling's successors must know where it went.
        if call.pod.version and (
            call.pod.workload.ordinal is not None or np.count_nonzero(scores == _TOP) == 1
        ):
            scores = np.minimum(scores, _TOP - 1)
            scores[call.names.index(decision.node.name)] = _TOP
            self._expect(call.pod, decision.node.name)
        return [
            {"Host": name, "Score": score}
            for name, score in zip(call.names, scores.astype(int).tolist(), strict=True)
        ]

    def _filtered(self, call: Call, rejected: dict[str, str]) -> Json:
        kept = [name for name in call.names if name not in rejected]
        if call.pod.version and len(kept) == 1:  # kube-scheduler will not ask for scores.
            self._expect(call.pod, kept[0])
        return call.keeping(rejected)

    def _expect(self, pod: Pod, node: str) -> None:
        """kube-scheduler asks about the next pod before this one's binding shows, so count it already."""
        uid, placement = pod.workload.uid, Placement(pod.workload, node, since=time.monotonic())
        if pod.reserves_for or pod.node or self._ledger.confirmed(uid):
            return

        def expire() -> None:
            if self._ledger.reserved(uid) is placement:
                self._ledger.forget(uid)

        self._ledger.forget(uid)
        self._ledger.reserve(placement)
        asyncio.get_running_loop().call_later(_EXPECT_SECONDS, expire)

    @contextmanager
    def _view(self, call: Call) -> Iterator[tuple[Cluster, Mask]]:
        known = self._ledger.nodes
        if all(name in known for name in call.names):
            with self._ledger.view_for(call.pod.workload.uid, call.pod.workload.priority) as cluster:
                among = np.zeros(len(cluster), dtype=bool)
                among[[cluster.row[name] for name in call.names]] = True
                yield cluster, among
        else:  # kube-scheduler has heard of a node before us.
            given = call.whole_nodes or {}
            nodes = [known.get(n) or (parse_node(given[n]) if given else Node(n)) for n in set(call.names)]
            yield self._ledger.view_of(nodes), np.ones(len(nodes), dtype=bool)


def routes(watches: Watches) -> APIRouter:
    router, extender = APIRouter(prefix="/extender"), Extender(watches)
    verbs: dict[str, Callable[[Call], object]] = {
        "filter": extender.filter,
        "prioritize": extender.prioritize,
        "least-used": extender.least_used,
    }

    @router.post("/{verb}")
    async def answer(verb: str, request: Request) -> Response:
        if verb not in verbs:
            raise HTTPException(HTTPStatus.NOT_FOUND, f"the verbs are {', '.join(verbs)}")
        body = await read_json(request)
        if not watches.synced:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "not yet in step with the API server")
        with malformed_is_400():
            return json_response(verbs[verb](Call.parse(body)))

    return router
