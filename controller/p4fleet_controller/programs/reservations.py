"""Keeps one reservation pod for each placed program, and notices when one is driven out."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.events import Subject
from p4fleet_api.kube.mirror import Key
from p4fleet_api.model import Json
from p4fleet_api.resources.conditions import RESERVED, SCHEDULED, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Grant
from p4fleet_controller.context import Context
from p4fleet_controller.deferred_writes import Write
from p4fleet_controller.parsing.workloads import Pod
from p4fleet_controller.placement.filters import cordon
from p4fleet_controller.programs import reservation_pod
from p4fleet_controller.programs import status as statuses


class Reservations:
    def __init__(self, context: Context, poke: Callable[[Subject], None]) -> None:
        self._api = context.api
        self._watches = context.watches
        self._image = context.settings.reservation_image
        self._poke = poke
        self._leadership = context.leadership
        self._disrupted: dict[str, str | None] = {}  # Program UID to node.
        self._watches.pods.listeners.append(self._on_pod)

    def _on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        owner = pod.reserves_for if pod else None
        if not pod or not owner:
            return
        if self._owner_of(pod):
            if new and new.disrupted and not (old and old.disrupted) and self._leadership.held:
                self._disrupted[owner.uid] = new.node
            self._poke(Subject(kinds.PROGRAM, key.namespace, owner.name, owner.uid))

    def start_term(self) -> None:
        """Earlier evictions were another leader's to act on. Only those still under way count."""
        self._disrupted = {
            uid: pod.node
            for uid in self._watches.reservation_pods.headings()
            for pod in self._watches.reservation_pods[uid]
            if pod.disrupted and self._owner_of(pod)
        }

    def _owner_of(self, pod: Pod) -> P4Program | None:
        owner = pod.reserves_for
        program = self._watches.programs.get(Key(pod.workload.namespace, owner.name)) if owner else None
        return program if program and owner and program.metadata.uid == owner.uid else None

    def _pods_of(self, program: P4Program) -> list[Pod]:
        pods = self._watches.reservation_pods[program.metadata.uid]
        return [pod for pod in pods if pod.workload.namespace == program.metadata.namespace]

    def was_driven_out(self, program: P4Program) -> bool:
        """Evicted, preempted, or missing on a cordoned node, where a drain would not find it."""
        status = program.status
        node = self._watches.ledger.nodes.get(status.node or "")
        if node is None:
            return False
        if self._disrupted.get(program.metadata.uid) == node.name:
            return True
        if (
            not node.cordoned
            or not node.runs_pods
            or any(p.node == node.name for p in self._pods_of(program))
        ):
            return False
        if reserved := status.condition(RESERVED):
            return reserved.holds
        return not cordon.is_tolerated(self._watches.workload_of(program))

    def forget(self, uid: str) -> None:
        self._disrupted.pop(uid, None)

    def forget_unless_awaited(self, program: P4Program) -> None:
        """That it was driven out counts until it has left."""
        if self._disrupted.get(program.metadata.uid) != program.status.node:
            self.forget(program.metadata.uid)

    def proposal(self, program: P4Program, spec_hash: str) -> Pod | None:
        """The pod by which another scheduler picks the program's next node."""
        prefix = reservation_pod.name_prefix(program, spec_hash)
        pods = (pod for pod in self._pods_of(program) if pod.workload.name.startswith(prefix))
        return next((pod for pod in pods if not pod.node or pod.node != program.status.node), None)

    async def propose(self, program: P4Program, spec_hash: str, nodes: list[str]) -> None:
        pods = self._pods_of(program)
        if offer := reservation_pod.next_offer(program, spec_hash, self._image, nodes, pods):
            for pod in pods:
                if not pod.node:
                    await self.delete(pod)
            await self._create(program, offer)

    def next_write(self, program: P4Program) -> Write | None:
        """Towards a pod on the program's node, one where it moves to, and no other but a proposal that is awaited."""
        status, grant = program.status, program.status.grant
        node = self._watches.ledger.nodes.get(status.node or "")
        waits = status.leaving or status.moving_to or not status.holds(SCHEDULED, program.metadata.generation)
        proposal = self.proposal(program, statuses.spec_hash(program)) if waits else None
        prefix = reservation_pod.name_prefix(program, grant.spec_hash) if grant else None
        current = None
        for pod in self._pods_of(program):
            if prefix and pod.node == status.node and pod.workload.name.startswith(prefix):
                current = pod
            elif pod is not proposal and not pod.workload.terminating:
                return partial(self.delete, pod)
        if (move := status.move_under_way) and move.grant and not proposal:
            there = self._watches.ledger.nodes.get(str(move.node))
            if there and there.runs_pods:
                pod_there = reservation_pod.on_node(
                    program, move.grant.spec_hash, move.grant.resources, self._image, there.name
                )
                return partial(self._create, program, pod_there)
        if (
            not node
            or not grant
            or not node.runs_pods
            or status.leaving
            or move
            or self.was_driven_out(program)
        ):
            return None
        if current is None:
            return partial(self._reserve, program, grant, node.name)
        name = current.workload.name
        if current.finished:  # The kubelet refused it. Deleting it makes us try again.
            message = f"{current.message or 'the pod ended'}; delete pod {name} to try again"
            return self._reporting(program, False, Reason.POD_FAILED, message)
        return self._reporting(program, True, Reason.POD_CREATED, f"pod {name} holds the resources")

    async def _reserve(self, program: P4Program, grant: Grant, node: str) -> None:
        try:
            await self._create(
                program, reservation_pod.on_node(program, grant.spec_hash, grant.resources, self._image, node)
            )
        except ApiError as error:
            refused = error.refused and error.status != HTTPStatus.CONFLICT
            if refused and (report := self._reporting(program, False, Reason.POD_REFUSED, str(error))):
                await report()
            raise

    async def _create(self, program: P4Program, pod: Json) -> None:
        self._watches.pods.put(await self._api.create(kinds.POD, program.metadata.namespace, pod))

    async def delete(self, pod: Pod) -> None:
        await self._api.delete(kinds.POD, pod.workload.namespace, pod.workload.name, pod.workload.uid)

    async def delete_all(self, program: P4Program) -> None:
        for pod in self._pods_of(program):
            await self.delete(pod)

    def _reporting(self, program: P4Program, holds: bool, reason: Reason, message: str) -> Write | None:
        old = program.status.condition(RESERVED)
        if old and (old.holds, old.reason, old.message) == (holds, reason, message):
            return None
        status = program.status.with_condition(RESERVED, holds, reason, message, program.metadata.generation)

        async def report() -> None:
            self._watches.programs.put(await self._api.put_status(kinds.PROGRAM, program.metadata, status))

        return report
