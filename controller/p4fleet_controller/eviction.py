"""Sends the victims of a preemption away: a pod ends gracefully, and a program moves, or loses its node."""

import asyncio
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import STRATEGIC, ApiError, ignoring
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import now
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program_status import Leaving
from p4fleet_controller.context import Context
from p4fleet_controller.parsing.workloads import PREEMPTED
from p4fleet_controller.placement.workload import Placement
from p4fleet_controller.programs import status as statuses
from p4fleet_controller.programs.leaving import can_move


async def evict(context: Context, victims: tuple[Placement, ...], preemptor: Subject) -> None:
    """When it returns, the ledger shows each of them as leaving or gone."""
    staying = {each.workload.uid: each for each in victims if not each.workload.terminating}
    outcomes = await asyncio.gather(
        *(_evict(context, each, preemptor) for each in staying.values()), return_exceptions=True
    )
    for outcome in filter(None, outcomes):  # Only now, so that no write is under way at the next decision.
        raise outcome


async def _evict(context: Context, victim: Placement, preemptor: Subject) -> None:
    workload = victim.workload
    kind, remove = (kinds.PROGRAM, _unbind_program) if workload.switch else (kinds.POD, _delete_pod)
    subject = Subject(kind, workload.namespace, workload.name, workload.uid)
    # The UID, as the victim's owner may have no right to know names in the preemptor's namespace.
    message = f"Preempted by {preemptor.kind.name} {preemptor.uid} on node {victim.node}"
    async with context.binding_program() if preemptor.kind is kinds.PROGRAM else context.binding_pod():
        with ignoring(HTTPStatus.NOT_FOUND):
            if await remove(context, subject, victim.node, message):
                context.events.emit(subject, "Preempted", message)


def _still_arriving(victim: Subject) -> ApiError:
    return ApiError(HTTPStatus.CONFLICT, f"{victim.kind.name} {victim.name} is being placed")


async def _delete_pod(context: Context, victim: Subject, node: str, message: str) -> bool:
    api, pods = context.api, context.watches.pods
    pod = pods.get(Key(victim.namespace, victim.name))
    if pod is None or pod.workload.uid != victim.uid or pod.workload.terminating:
        return False
    if pod.node != node and not pod.workload.claims:  # One that waits for a volume may do so for ever.
        raise _still_arriving(victim)
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": PREEMPTED,
        "message": f"{names.SCHEDULER}: {message}",
        "lastTransitionTime": f"{now():%Y-%m-%dT%H:%M:%SZ}",
    }
    patch = {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}
    await api.request("PATCH", kinds.POD.path(victim.namespace, victim.name, "status"), patch, STRATEGIC)
    only_that = {"preconditions": {"uid": victim.uid}}
    pods.put(await api.request("DELETE", kinds.POD.path(victim.namespace, victim.name), only_that))
    return True


async def _unbind_program(context: Context, victim: Subject, node: str, message: str) -> bool:
    api, watches = context.api, context.watches
    program = watches.programs.get(Key(victim.namespace, victim.name))
    if program is None or program.metadata.uid != victim.uid:
        return False
    if program.status.node != node:
        raise _still_arriving(victim)
    if program.status.moving_to or can_move(program, watches):
        status = program.status.but(leaving=Leaving(cause="Preempted", message=message))
    else:
        status = statuses.waiting(program, Reason.PREEMPTED, message, leave=True, lost=False)
    watches.programs.put(await api.put_status(kinds.PROGRAM, program.metadata, status))
    for pod in watches.reservation_pods[victim.uid]:  # Or the kubelet would refuse the preemptor.
        if pod.node == node and pod.workload.namespace == victim.namespace:
            await api.delete(kinds.POD, victim.namespace, pod.workload.name, pod.workload.uid)
    return True
