"""Answers the eviction of a reservation pod with "not yet", and has its program moved. `kubectl drain` asks again."""

from contextlib import suppress
from http import HTTPStatus

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json, now
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Leaving
from p4fleet_controller.programs.leaving import can_move
from p4fleet_controller.watches import Watches

_NO_ROOM_SECONDS = 30


async def review(api: Api, watches: Watches, request: Json) -> Json:
    response, program = {"uid": request["uid"], "allowed": True}, _program_of(watches, request)
    if program is None or not (program.status.moving_to or _would_move(program, watches)):
        return response
    status = program.status
    is_trial = request.get("dryRun") or request["object"].get("deleteOptions", {}).get("dryRun")
    if is_trial:
        return response
    if not (status.leaving or status.moving_to):
        leaving = Leaving(cause="Drained", message="Its reservation pod is being evicted")
        with suppress(ApiError):  # The next eviction tries again.
            watches.programs.put(
                await api.put_status(kinds.PROGRAM, program.metadata, status.but(leaving=leaving))
            )
    failure = status.move.failure if status.move and not status.moving_to else None
    message = (
        f"P4Program {program.metadata.name} is moving to another node first"
        + f"; its last try: {failure}" * bool(failure)
    )
    refusal = {"code": HTTPStatus.TOO_MANY_REQUESTS, "reason": "TooManyRequests", "message": message}
    return response | {"allowed": False, "status": refusal}


def _program_of(watches: Watches, request: Json) -> P4Program | None:
    pod = watches.pods.get(Key(request["namespace"], request["name"]))
    owner = pod.reserves_for if pod else None
    program = watches.programs.get(Key(request["namespace"], owner.name)) if owner else None
    is_its_own = pod and owner and program and program.metadata.uid == owner.uid
    return (
        program
        if pod and program and is_its_own and pod.node in (program.status.node, program.status.moving_to)
        else None
    )


def _would_move(program: P4Program, watches: Watches) -> bool:
    """Whether another scheduler finds it a node, only a try can show.

    Anybody can post a review, so only a cordon makes us act on one. Any other eviction goes through, and moves it too.
    """
    node = watches.ledger.nodes.get(program.status.node or "")
    if not (node and node.cordoned):
        return False
    move = program.status.move
    found_none = (
        move
        and move.failed_at
        and not move.node
        and (now() - move.failed_at).total_seconds() < _NO_ROOM_SECONDS
    )
    return can_move(program, watches) and not (found_none and program.spec.scheduler_name != names.SCHEDULER)
