"""The controller's part of a move: it holds both rooms, and makes the destination the program's node once it forwards.

leaving, or an edit ──> movingTo ──> the agents hand over ──> arrived ──> node
                            └──────────────> failure ──────────────────> it stays
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import now
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Grant, Leaving, Move, ProgramStatus
from p4fleet_controller.context import Context
from p4fleet_controller.placement.workload import Placement
from p4fleet_controller.programs import status as statuses

_ANSWER_SECONDS = 30  # For the destination's agent to take the move up.
_MOVE_SECONDS = 20 * 60  # A compile may take 15 minutes.
_GRACE_SECONDS = 60  # For which a preemptor waits, and for another scheduler to answer.
_NEIGHBOUR_SECONDS = 0.1
_MAX_BACK_OFF = 300


def subject_of(program: P4Program) -> Subject:
    return Subject(kinds.PROGRAM, program.metadata.namespace, program.metadata.name, program.metadata.uid)


def tried(program: P4Program) -> list[str]:
    """Where moves of this state of the spec have failed lately."""
    move = program.status.move
    if not (move and move.failed_at and move.node and move.generation == program.metadata.generation):
        return []
    return (
        [*move.tried, move.node][-10:] if (now() - move.failed_at).total_seconds() < 2 * _MAX_BACK_OFF else []
    )


class Moves:
    def __init__(
        self,
        context: Context,
        write: Callable[[P4Program, ProgramStatus], Awaitable[None]],
        poke: Callable[[Subject], None],
    ) -> None:
        self._context = context
        self._watches = context.watches
        self._write = write
        self._poke = poke
        self._starting: set[str] = set()
        self._timers: dict[Subject, asyncio.TimerHandle] = {}

    def _poke_in(self, seconds: float, program: P4Program) -> None:
        subject = subject_of(program)
        if timer := self._timers.get(subject):
            timer.cancel()

        def poke() -> None:
            del self._timers[subject]
            self._poke(subject)

        self._timers[subject] = asyncio.get_running_loop().call_later(seconds, poke)

    async def take_request(self, program: P4Program) -> None:
        """The annotation goes last, so whoever set it can tell from the status alone when all is over."""
        metadata, to = program.metadata, program.metadata.annotations[names.MOVE].strip() or None
        leaving = Leaving(cause="Asked", message="It was asked to", to=to)
        if program.status.node and to != program.status.node and not program.status.leaving:
            return await self._write(program, program.status.but(leaving=leaving))
        patch = {
            "metadata": {"resourceVersion": metadata.resource_version, "annotations": {names.MOVE: None}}
        }
        self._watches.programs.put(
            await self._context.api.patch(kinds.PROGRAM, metadata.namespace, metadata.name, patch)
        )

    def must_wait(self, program: P4Program) -> bool:
        """After a failure, unless someone asks again; and while a program that it is linked to moves."""
        move, failures = program.status.move, len(tried(program))
        if move and move.failed_at and failures and not program.status.leaving:
            left = min(2 ** (failures - 1), _MAX_BACK_OFF) - (now() - move.failed_at).total_seconds()
            if left > 0:
                self._poke_in(left, program)
                return True
        namespace = program.metadata.namespace
        links = self._watches.links_of(Key(namespace, program.metadata.name), is_pod=False)
        linked = (
            self._watches.programs.get(Key(namespace, end.program))
            for link in links
            for end in link.spec.ends
            if end.program
        )
        if any(each and (each.status.moving_to or each.metadata.uid in self._starting) for each in linked):
            self._poke_in(_NEIGHBOUR_SECONDS, program)
            return True
        return False

    async def start(self, program: P4Program, to: Placement, agent: str, grant: Grant) -> None:
        move = Move(
            started_at=now(),
            generation=program.metadata.generation,
            node=to.node,
            agent=agent,
            ports=list(to.ports),
            grant=grant,
            tried=tried(program),
        )
        self._starting.add(program.metadata.uid)
        try:
            await self._write(program, program.status.but(moving_to=to.node, move=move, nominated_node=None))
        finally:
            self._starting.discard(program.metadata.uid)
        why = program.status.leaving.message if program.status.leaving else "It cannot stay as it is"
        self._say(program, "Moving", f"Moving from {program.status.node} to {to.node}. {why}")

    async def decline(self, program: P4Program, why: str, must_go: bool) -> None:
        await self._give_up(
            program, Move(started_at=now(), generation=program.metadata.generation), why, must_go
        )

    async def follow(self, program: P4Program, move: Move, must_go: bool) -> None:
        if move.arrived:
            await self._write(program, statuses.arrived(program, move))
            self._say(program, "Moved", f"Moved from {program.status.node} to {move.node}")
        elif why := move.failure or self._obstacle(program, move):
            await self._give_up(program, move, f"cannot move to {move.node}: {why}", must_go)
        elif move.generation != program.metadata.generation:
            await self._write(
                program, program.status.but(move=move.but(generation=program.metadata.generation))
            )

    def _obstacle(self, program: P4Program, move: Move) -> str | None:
        for node in (program.status.node, move.node):
            if node not in self._watches.ledger.nodes or node in self._watches.liveness.lost:
                return f"{node} is gone, or its agent is silent"
        if program.spec.suspend or not move.grant or move.grant.spec_hash != statuses.spec_hash(program):
            return "the P4Program has changed meanwhile"
        if not move.certificate:
            return self._overdue(
                program, move.started_at, _ANSWER_SECONDS, "its agent has not taken the move up"
            )
        if (leaving := program.status.leaving) and leaving.cause == "Preempted":
            return self.out_of_grace(program, "it has not arrived")
        return self._overdue(program, move.started_at, _MOVE_SECONDS, "it has not arrived")

    def out_of_grace(self, program: P4Program, what: str) -> str | None:
        leaving = program.status.leaving
        return self._overdue(program, leaving.since, _GRACE_SECONDS, what) if leaving else None

    def _overdue(self, program: P4Program, since: datetime, seconds: int, what: str) -> str | None:
        if (left := seconds - (now() - since).total_seconds()) <= 0:
            return f"{what} within {seconds} s"
        self._poke_in(left, program)
        return None

    async def _give_up(self, program: P4Program, move: Move, why: str, must_go: bool) -> None:
        status, leaving = statuses.stayed(program, move, why), program.status.leaving
        if leaving and leaving.cause == "Preempted":
            status = statuses.waiting(program, Reason.PREEMPTED, leaving.message, leave=True, lost=False)
        elif must_go:
            status = statuses.waiting(program, Reason.MOVE_FAILED, why, leave=True, lost=False)
        await self._write(program, status)
        self._say(program, Reason.MOVE_FAILED, why, warning=True)

    def _say(self, program: P4Program, reason: str, message: str, warning: bool = False) -> None:
        self._context.events.emit(subject_of(program), reason, message, warning)
