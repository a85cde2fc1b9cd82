"""Binds the pods whose schedulerName is p4fleet, and reports on them as kube-scheduler does."""

from functools import partial
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import STRATEGIC, ApiError
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import now
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.deferred_writes import DeferredWrites
from p4fleet_controller.eviction import evict
from p4fleet_controller.parsing.workloads import Pod
from p4fleet_controller.placement.engine import decide, singular
from p4fleet_controller.placement.policies import ANNOTATION_FILTERS
from p4fleet_controller.placement.workload import Placement, Policy
from p4fleet_controller.pods import volumes
from p4fleet_controller.pods.handoff import hand_off
from p4fleet_controller.scheduler import Refusal


def _subject(pod: Pod) -> Subject:
    return Subject(kinds.POD, pod.workload.namespace, pod.workload.name, pod.workload.uid)


def _is_ours_to_bind(pod: Pod | None) -> bool:
    return pod is not None and pod.scheduler == names.SCHEDULER and not pod.node


class PodBinder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._pods = context.watches.pods
        self._ledger = context.watches.ledger
        self._workers = Workers(self._reconcile)
        self._refusals = DeferredWrites(context)
        self._told: dict[str, str] = {}  # What each pod that waits for volumes last heard.
        self._pods.listeners.append(self._on_pod)

    async def run(self) -> None:
        await until_first_ends(self._refusals.run(), self._workers.run(self._unbound))

    def _unbound(self) -> list[Subject]:
        return [_subject(pod) for _, pod in self._pods.items() if _is_ours_to_bind(pod)]

    def _on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if new and _is_ours_to_bind(new):
            self._workers.poke(_subject(new))
        elif old and _is_ours_to_bind(old):
            self._context.scheduler.withdraw(old.workload.uid)
            self._refusals.drop(_subject(old))
            self._told.pop(old.workload.uid, None)
            self._workers.poke_if_busy(_subject(old))  # To undo a decision that is under way.
        elif new and new.node and not (old and old.node) and self._context.leadership.held:
            self._warn_if_misplaced(new, new.node)

    async def _reconcile(self, subject: Subject) -> None:
        self._refusals.drop(subject)
        scheduler, retry = self._context.scheduler, partial(self._workers.poke, subject)
        pod = self._pods.get(Key(subject.namespace, subject.name))
        if pod is None or pod.workload.uid != subject.uid or pod.node or pod.workload.terminating:
            scheduler.withdraw(subject.uid)
            self._ledger.forget(subject.uid)
            return None
        if pod.gated or self._ledger.confirmed(subject.uid):
            return None
        if pod.workload.problem:
            scheduler.withdraw(subject.uid)
            return self._refuse(pod, Refusal(pod.workload.problem))
        if pod.obstacle:
            scheduler.wait(pod.workload, retry)
            return self._get_around(pod, pod.obstacle)
        outcome = await scheduler.place(self._context.watches.workload_of_pod(pod), retry)
        if isinstance(outcome, Refusal):
            self._refuse(pod, outcome)
            return await evict(self._context, outcome.victims, subject) if outcome.victims else None
        if outcome.volumes:
            scheduler.wait(pod.workload, retry)
            return await self._await_volumes(pod, outcome)
        await self._bind(subject, outcome.node)

    async def _await_volumes(self, pod: Pod, placement: Placement) -> None:
        """It keeps its room meanwhile, and is decided on again when its claims change."""
        if any(self._ledger.storage.is_bound(choice.claim) for choice in placement.volumes):
            return self._workers.poke(_subject(pod))  # Since the decision, and before we waited.
        async with self._context.binding_pod():
            await volumes.start_binding(self._context, placement)
        claims = ", ".join(f'"{choice.claim.name}"' for choice in placement.volumes)
        message = f"Waiting for the volume of claim {claims}, to be used on {placement.node}"
        if self._told.get(pod.workload.uid) != message:
            self._told[pod.workload.uid] = message
            self._context.events.emit(_subject(pod), "WaitingForVolumes", message)

    async def _bind(self, pod: Subject, node: str) -> None:
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"name": node}}
        try:
            async with self._context.binding_pod():
                await self._context.api.request(
                    "POST", kinds.POD.path(pod.namespace, pod.name, "binding"), binding
                )
        except ApiError as error:
            # With no answer or a conflict, the pod may be bound after all: keep its room until we know.
            if error.refused and error.status != HTTPStatus.CONFLICT:
                self._ledger.forget(pod.uid)
                self._context.events.emit(pod, "FailedScheduling", f"Binding rejected: {error}", warning=True)
            raise
        self._ledger.commit(pod.uid)
        self._context.events.emit(
            pod, "Scheduled", f"Successfully assigned {pod.namespace}/{pod.name} to {node}"
        )

    def _refuse(self, pod: Pod, refusal: Refusal) -> None:
        if (pod.message, pod.nominated_node) != (refusal.message, refusal.nominated_node):
            self._refusals.put(_subject(pod), partial(self._write_refusal, pod, refusal))

    async def _write_refusal(self, pod: Pod, refusal: Refusal) -> None:
        message = refusal.message
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        if not pod.message:
            condition["lastTransitionTime"] = f"{now():%Y-%m-%dT%H:%M:%SZ}"
        status = {"conditions": [condition], "nominatedNodeName": refusal.nominated_node}
        patch = {"metadata": {"resourceVersion": pod.version}, "status": status}
        path = kinds.POD.path(pod.workload.namespace, pod.workload.name, "status")
        self._pods.put(await self._context.api.request("PATCH", path, patch, STRATEGIC))
        self._context.events.emit(_subject(pod), "FailedScheduling", message, warning=True)

    def _get_around(self, pod: Pod, obstacle: str) -> None:
        fallback = pod.fallback_scheduler or self._context.settings.fallback_scheduler
        if not fallback or fallback == names.SCHEDULER:
            cure = f"remove schedulerName, or set the annotation {names.FALLBACK_SCHEDULER}"
            self._refuse(pod, Refusal(f"{obstacle}; {cure}"))
        else:
            self._refusals.put(_subject(pod), partial(self._hand_off, pod, obstacle, fallback))

    async def _hand_off(self, pod: Pod, obstacle: str, scheduler: str) -> None:
        message = f"{obstacle}; {await hand_off(self._context.api, self._context.events, pod, scheduler)}"
        if pod.message != message:
            await self._write_refusal(pod, Refusal(message))

    def _warn_if_misplaced(self, pod: Pod, node: str) -> None:
        fault = pod.workload.problem
        if not fault and pod.workload.policy != Policy():
            with self._ledger.view_for(pod.workload.uid) as cluster:
                decision = decide(pod.workload, cluster, filters=ANNOTATION_FILTERS, scorers={})
                rejection = decision.rejection_of(cluster.row[node]) if node in cluster.row else None
            fault = f"{node} {singular(rejection.reason)}" if rejection else None
        if fault:
            message = f"Bound by {pod.scheduler} against its annotations: {fault}"
            self._context.events.emit(_subject(pod), "AnnotationsIgnored", message, warning=True)
