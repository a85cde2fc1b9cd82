"""Answers `p4fleet explain`, with the very ledger and engine that place things."""

from dataclasses import replace

import orjson

from p4fleet_api.kube import kinds
from p4fleet_api.kube.mirror import Key
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import ExplainQuestion, Explanation, NodeVerdict, RequestStatus, Victim
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.parsing.workloads import parse_pod
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import Decision, decide, singular
from p4fleet_controller.placement.workload import Placement, Workload
from p4fleet_controller.programs.rebalancing import Rebalancer
from p4fleet_controller.scheduler import pick, refuse


class Explainer:
    def __init__(self, context: Context, rebalancer: Rebalancer) -> None:
        self._rebalancer = rebalancer
        self._api = context.api
        self._watches = context.watches
        self._workers = Workers(self._answer)
        self._watches.requests.listeners.append(lambda key, *_: self._workers.poke(key))

    async def run(self) -> None:
        await self._workers.run(lambda: [key for key, _ in self._watches.requests.items()])

    async def _answer(self, key: Key) -> None:
        request = self._watches.requests.get(key)
        if request is None or request.status or request.spec.explain is None:
            return
        try:
            status = RequestStatus(explain=await self._explain(key.namespace, request.spec.explain))
        except LookupError as error:
            status = RequestStatus(error=f"cannot explain {request.spec.explain.name}: missing {error}")
        except (ValueError, TypeError, AttributeError) as error:
            status = RequestStatus(error=f"cannot explain {request.spec.explain.name}: {error}")
        self._watches.requests.put(await self._api.put_status(kinds.REQUEST, request.metadata, status))

    async def _explain(self, namespace: str, question: ExplainQuestion) -> Explanation:
        kind = kinds.POD if question.kind == kinds.POD.name else kinds.PROGRAM
        live = await self._api.find(kind, namespace, question.name)
        raw = orjson.loads(question.manifest) if question.manifest else live
        if raw is None:
            raise ValueError(f"there is no such {kind.name} in namespace {namespace}")
        raw["metadata"] |= {
            "namespace": namespace,
            "name": question.name,
            "uid": live["metadata"]["uid"] if live else "",
        }
        if kind is kinds.POD:
            pod = parse_pod(raw)
            workload = replace(
                self._watches.workload_of_pod(pod), problem=pod.workload.problem or pod.obstacle
            )
        else:
            workload = self._watches.workload_of(P4Program.model_validate(raw))
        ledger = self._watches.ledger
        with ledger.view_for(workload.uid, workload.priority) as cluster:
            answer = explanation(
                workload, cluster, ledger.confirmed(workload.uid), ledger.nominated(workload.uid)
            )
        if live and kind is kinds.PROGRAM and not question.manifest:
            return answer.but(
                message=answer.message + self._rebalancer.explain(P4Program.model_validate(live))
            )
        return answer


def explanation(
    workload: Workload, cluster: Cluster, held: Placement | None, nominated: Placement | None = None
) -> Explanation:
    if workload.problem:
        nodes = [NodeVerdict(name=name, rejected=workload.problem) for name in cluster.row]
        return Explanation(message=workload.problem, nodes=nodes)
    decision = decide(workload, cluster)
    nominated_node = nominated.node if nominated else None
    winner = pick(decision, cluster, held, nominated_node=nominated_node)
    refusal = None if winner else refuse(workload, cluster, decision, nominated_node)
    message = refusal.message if refusal and not refusal.victims else decision.summary()
    if held:
        message += f" It is on {held.node}."
        if decision.node and decision.node.name != held.node:
            message += f" Placed anew, it would go to {decision.node.name}."
    return Explanation(
        node=winner.name if winner else None,
        message=message,
        nominated_node=refusal.nominated_node if refusal else None,
        victims=[_victim(each.workload, workload.namespace) for each in refusal.victims] if refusal else [],
        weights=decision.weights,
        nodes=[_verdict(name, row, decision) for name, row in cluster.row.items()],
    )


def _victim(workload: Workload, asker: str) -> Victim:
    kind = kinds.PROGRAM if workload.switch else kinds.POD
    name = str(Key(workload.namespace, workload.name)) if workload.namespace == asker else None
    return Victim(kind=kind.name, uid=workload.uid, name=name, priority=workload.priority)


def _verdict(name: str, row: int, decision: Decision) -> NodeVerdict:
    if rejection := decision.rejection_of(row):
        return NodeVerdict(
            name=name, rejected=singular(rejection.reason), filter=rejection.filter, curable=rejection.curable
        )
    scores = {scorer: float(column[row]) for scorer, column in decision.scores.items()}
    return NodeVerdict(name=name, scores=scores, total=round(float(decision.totals[row]), 2))
