"""Takes each program from pending to bound, moves it when it must, and lets it be deleted."""

from dataclasses import replace
from functools import partial

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Metadata
from p4fleet_api.resources.conditions import READY, SCHEDULED, Reason
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Grant, ProgramStatus
from p4fleet_api.server.tasks import ends_within, until_first_ends
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.deferred_writes import DeferredWrites
from p4fleet_controller.eviction import evict
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.policies import SCORERS
from p4fleet_controller.placement.workload import Placement, Workload
from p4fleet_controller.programs import status as statuses
from p4fleet_controller.programs.leaving import can_hand_over
from p4fleet_controller.programs.moves import Moves, subject_of, tried
from p4fleet_controller.programs.reservations import Reservations
from p4fleet_controller.programs.still_fits import is_well_placed
from p4fleet_controller.programs.stopwatch import Stopwatch
from p4fleet_controller.scheduler import Refusal

_WATCH_PATIENCE_SECONDS = 0.1
_PREFERENCES = {
    name: SCORERS[name] for name in ("taints", "node-affinity", "pod-affinity", "program-spread", "links")
}


class ProgramBinder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._watches = watches = context.watches
        self._ledger = watches.ledger
        self._workers = Workers(self._reconcile)
        self._refusals, self._reservation_writes = DeferredWrites(context), DeferredWrites(context)
        self._reservations = Reservations(context, self._workers.poke)
        self._moves = Moves(context, self._write, self._workers.poke)
        self._stopwatch = Stopwatch()
        watches.programs.listeners.append(self._on_program)
        watches.p4nodes.listeners.append(self._on_p4node)
        watches.liveness.listeners.append(self._poke_programs_on)
        watches.nodes.listeners.append(self._on_node)

    async def run(self) -> None:
        self._reservations.start_term()
        await until_first_ends(
            self._refusals.run(),
            self._reservation_writes.run(),
            self._workers.run(lambda: [subject_of(program) for _, program in self._watches.programs.items()]),
        )

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        self._stopwatch.observe(old, new, live=self._watches.programs.synced.is_set())
        if program := new or old:
            self._workers.poke(subject_of(program))

    def _on_p4node(self, key: Key, old: P4Node | None, new: P4Node | None) -> None:
        if old and (not new or _room_of(old) != _room_of(new)):
            self._poke_programs_on(key.name)

    def _on_node(self, key: Key, old: Node | None, new: Node | None) -> None:
        if old and (not new or old.cordoned != new.cordoned):
            self._poke_programs_on(key.name)

    def _poke_programs_on(self, node: str) -> None:
        for program in (*self._watches.programs_on[node], *self._watches.programs_moving_to[node]):
            self._workers.poke(subject_of(program))

    def _current(self, subject: Subject) -> P4Program | None:
        program = self._watches.programs.get(Key(subject.namespace, subject.name))
        return program if program and program.metadata.uid == subject.uid else None

    async def _reconcile(self, subject: Subject) -> None:
        self._refusals.drop(subject)
        self._reservation_writes.drop(subject)
        if Key(subject.namespace, subject.name) in self._watches.programs.unreadable:
            return None  # Any write from what was last read would be refused.
        program = self._current(subject)
        host = self._ledger.nodes.get(program.status.node or "") if program else None
        # Its P4Node may name another agent in spec.ssh.via.
        if program and host and host.offer and host.offer.agent != program.status.agent:
            return await self._write(program, program.status.but(agent=host.offer.agent))
        if program is None or program.metadata.deletion_timestamp:
            self._context.scheduler.withdraw(subject.uid)
            self._ledger.forget(subject.uid)
            self._reservations.forget(subject.uid)
            return await self._release(program) if program else None
        if (status := statuses.migrated(program)) is not program.status:
            return await self._write(program, status)
        if names.MOVE in program.metadata.annotations:
            return await self._moves.take_request(program)
        spec_hash, driven_out = statuses.spec_hash(program), self._reservations.was_driven_out(program)
        if move := program.status.move_under_way:
            await self._moves.follow(program, move, must_go=driven_out)
        elif driven_out or program.status.leaving or not is_well_placed(program, spec_hash, self._watches):
            await self._place(program, spec_hash, driven_out)
        elif not program.status.holds(SCHEDULED, program.metadata.generation):
            self._context.scheduler.withdraw(subject.uid)
            await self._bind(program, spec_hash, str(program.status.node), tuple(program.status.ports or ()))
        if program := self._current(subject):
            self._reservations.forget_unless_awaited(program)
            if write := self._reservations.next_write(program):
                self._reservation_writes.put(subject, write)

    async def _place(self, program: P4Program, spec_hash: str, driven_out: bool) -> None:
        status, is_live = program.status, can_hand_over(program, self._watches)
        if is_live and (status.leaving or driven_out) and self._moves.must_wait(program):
            return None
        self._stopwatch.start(program)
        workload = self._watches.workload_of(program)
        scheduler, retry = self._context.scheduler, partial(self._workers.poke, subject_of(program))
        if workload.problem:
            scheduler.wait(workload, retry)
            return await self._refuse(program, Reason.INVALID_PLACEMENT, workload.problem)
        only = status.leaving.to if status.leaving else None
        if program.spec.scheduler_name != names.SCHEDULER and not only:
            only = await self._ask_other_scheduler(program, workload, spec_hash, driven_out)
            if only is None:
                return scheduler.wait(workload, retry)
        if only or status.leaving:
            constraints = replace(workload.constraints, node_name=workload.constraints.node_name or only)
            workload = replace(workload, preempts=False, constraints=constraints)
        avoid = [*tried(program), *([status.node] if status.node and (driven_out or status.leaving) else [])]
        outcome = await scheduler.place(workload, retry, avoid)
        if isinstance(outcome, Refusal):
            await self._refuse(program, Reason.UNSCHEDULABLE, outcome.message, outcome.nominated_node)
            return await evict(self._context, outcome.victims, subject_of(program))
        try:
            await self._go_to(outcome, program, spec_hash, is_live)
        except ApiError as error:
            if error.refused:  # With no answer, it may be bound after all: keep its room until we know.
                self._ledger.forget(workload.uid)
            raise
        self._ledger.forget(workload.uid)

    async def _go_to(self, place: Placement, program: P4Program, spec_hash: str, is_live: bool) -> None:
        if place.node == program.status.node and program.status.leaving:
            pinned = program.spec.node_name
            why = (
                f"its nodeName is {pinned}"
                if pinned
                else "no other node can run it; `p4fleet explain` says why"
            )
            await self._refuse(program, Reason.UNSCHEDULABLE, why)
        elif place.node == program.status.node or not is_live:
            await self._bind(program, spec_hash, place.node, place.ports)
            self._reservations.forget(program.metadata.uid)
        elif not self._moves.must_wait(program):
            await self._moves.start(
                program, place, self._agent_of(place.node), self._grant(program, spec_hash)
            )

    def _agent_of(self, node: str) -> str:
        offer = self._ledger.nodes[node].offer
        return offer.agent if offer else node

    def _grant(self, program: P4Program, spec_hash: str) -> Grant:
        schedule_ms, coarse = self._stopwatch.read(program)
        return Grant(
            resources=program.spec.resources,
            spec_hash=spec_hash,
            schedule_ms=schedule_ms,
            coarse=coarse or None,
        )

    async def _ask_other_scheduler(
        self, program: P4Program, workload: Workload, spec_hash: str, driven_out: bool
    ) -> str | None:
        """The node that it chose, once it has. It cannot see ports, so its choice is checked."""
        with self._ledger.view_for(workload.uid, workload.priority) as cluster:
            among = cluster.where("runs pods", lambda node: node.runs_pods)
            decision = decide(workload, cluster, among, scorers=_PREFERENCES)
            capable = [cluster.nodes[row].name for row in decision.best_first()]
        if program.status.leaving:
            capable = [each for each in capable if each != program.status.node]
        if program.status.node in capable and not driven_out:
            return program.status.node
        proposal = self._reservations.proposal(program, spec_hash)
        if proposal and proposal.node in capable:
            return proposal.node
        if proposal and (proposal.node or not capable):
            await self._reservations.delete(proposal)
        if not capable:
            await self._refuse(program, Reason.UNSCHEDULABLE, decision.summary())
            return None
        waiting = f'waiting for scheduler "{program.spec.scheduler_name}" to place the reservation pod'
        try:
            if not driven_out:  # Leave the old node first: the scheduler may pick it again.
                await self._reservations.propose(program, spec_hash, capable)
        except ApiError as error:
            await self._refuse(program, Reason.POD_REFUSED, f"{waiting}, which was refused: {error}")
            raise
        said = f": {proposal.message}" if proposal and proposal.message else ""
        if said or not program.status.leaving or self._moves.out_of_grace(program, waiting):
            await self._refuse(program, Reason.WAITING_FOR_SCHEDULER, waiting + said)
        return None

    async def _bind(self, program: P4Program, spec_hash: str, node: str, ports: tuple[str, ...]) -> None:
        agent = self._agent_of(node)
        async with self._context.binding_program():
            if names.FINALIZER not in program.metadata.finalizers:
                program = await self._add_finalizer(program)
            await self._write(
                program, statuses.bound(program, node, agent, ports, self._grant(program, spec_hash))
            )
        if program.status.node != node:
            metadata = program.metadata
            message = f"Successfully assigned {metadata.namespace}/{metadata.name} to {node}"
            self._context.events.emit(subject_of(program), "Scheduled", message)

    async def _refuse(
        self, program: P4Program, reason: Reason, message: str, nominated_node: str | None = None
    ) -> None:
        node = program.status.node
        leave = node not in self._ledger.nodes or self._reservations.was_driven_out(program)
        if program.status.leaving:
            self._context.scheduler.withdraw(program.metadata.uid)
            self._stopwatch.forget(program)
            return await self._moves.decline(program, f"cannot move: {message}", must_go=leave)
        status = statuses.waiting(program, reason, message, leave, lost=node in self._watches.liveness.lost)
        status = status.but(nominated_node=nominated_node)
        if _verdicts(status) == _verdicts(program.status):
            return

        async def write() -> None:
            await self._write(program, status)
            if reason != Reason.WAITING_FOR_SCHEDULER:
                self._context.events.emit(subject_of(program), "FailedScheduling", message, warning=True)

        if node or nominated_node:  # It may tell the agent to stop, and must not collide with the binding.
            async with self._context.binding_program():
                await write()
        else:
            self._refusals.put(subject_of(program), write)

    async def _write(self, program: P4Program, status: ProgramStatus) -> None:
        self._context.leadership.check()
        self._watches.programs.put(
            await self._context.api.put_status(kinds.PROGRAM, program.metadata, status)
        )

    async def _release(self, program: P4Program) -> None:
        """Removes the finalizer once no switch can be left, or nobody can say."""
        status, ready = program.status, program.status.condition(READY)
        gone = (
            not status.node
            or status.node in self._watches.liveness.lost
            or (ready and ready.reason == Reason.STOPPED)
        )
        if gone and names.FINALIZER in program.metadata.finalizers:
            await self._reservations.delete_all(program)
            await self._set_finalizers(
                program, [each for each in program.metadata.finalizers if each != names.FINALIZER]
            )

    async def _add_finalizer(self, program: P4Program) -> P4Program:
        """Until its own cache has this write, which our watch shows, the API server does the next one twice."""
        with self._watches.programs.expecting(
            Key(program.metadata.namespace, program.metadata.name)
        ) as change:
            program = await self._set_finalizers(program, [*program.metadata.finalizers, names.FINALIZER])
            await ends_within(_WATCH_PATIENCE_SECONDS, change.wait())
        return program

    async def _set_finalizers(self, program: P4Program, finalizers: list[str]) -> P4Program:
        metadata = program.metadata
        patch = {"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}}
        written = await self._context.api.patch(kinds.PROGRAM, metadata.namespace, metadata.name, patch)
        return program.but(metadata=Metadata.model_validate(written["metadata"]))


def _verdicts(status: ProgramStatus) -> object:
    said = {(each.type, each.reason, each.message, each.observed_generation) for each in status.conditions}
    return status.node, status.nominated_node, said


def _room_of(p4node: P4Node) -> object:
    return p4node.agent, p4node.status.ports, p4node.status.cores
