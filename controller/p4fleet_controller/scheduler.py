"""The queue and the one serial loop that decides for pods and programs alike."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prometheus_client import Gauge, Histogram

from p4fleet_controller.ledger import Ledger
from p4fleet_controller.placement import preemption, volume_choice
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import Decision, decide
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.workload import PORTS, Placement, Workload, nomination

_DECISIONS = Histogram(
    "p4fleet_decision_seconds", "Time per decision.", ["result"], buckets=[0.0001 * 2**n for n in range(12)]
)
_PLACED, _UNSCHEDULABLE = _DECISIONS.labels("placed"), _DECISIONS.labels("unschedulable")
_WAITING = Gauge("p4fleet_waiting_workloads", "Pods and programs that fit nowhere.")
_SLICE_SECONDS = 0.002  # How long the loop decides before it lets watches and binds run.
_RETRY_PAUSE = 0.0005  # Per waiting workload, so that retries never take most of the CPU.


class Refusal(NamedTuple):
    message: str
    nominated_node: str | None = None
    victims: tuple[Placement, ...] = ()  # For the caller to evict.


class _Ticket(NamedTuple):
    rank: tuple[int, bool, int]  # No two are equal, so it alone orders the queue.
    workload: Workload
    avoid: Sequence[str]
    retry: Callable[[], None]
    outcome: asyncio.Future[Placement | Refusal]
    nominated_node: str | None = None


class Scheduler:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._queue: list[_Ticket] = []
        self._queued = asyncio.Event()
        self._arrivals = itertools.count()
        self._waiting: dict[str, _Ticket] = {}
        self._changed = asyncio.Event()
        self._room_was_made = False
        ledger.on_change = self.notice
        _WAITING.set_function(lambda: len(self._waiting))

    async def place(
        self, workload: Workload, retry: Callable[[], None], avoid: Sequence[str] = ()
    ) -> Placement | Refusal:
        """A placement is reserved in the ledger. After a refusal, `retry` is called when it may fit.

        A workload stays where it is if it still fits there, unless that is a node to `avoid`; the last of those most of all.
        """
        earlier = self._waiting.pop(workload.uid, None)
        rank = (
            -workload.priority,
            workload.switch is None,
            earlier.rank[2] if earlier else next(self._arrivals),
        )
        # The ledger's may be the echo of an earlier nomination, so it counts only for a new leader.
        shown = self._ledger.nominated(workload.uid)
        nominated_node = earlier.nominated_node if earlier else shown.node if shown else None
        ticket = _Ticket(
            rank, workload, avoid, retry, asyncio.get_running_loop().create_future(), nominated_node
        )
        heapq.heappush(self._queue, ticket)
        self._queued.set()
        return await ticket.outcome

    def wait(self, workload: Workload, retry: Callable[[], None]) -> None:
        """Calls `retry` when something changes, for a workload that was not put to the engine."""
        self._ledger.drop_nomination(workload.uid)
        outcome = asyncio.get_running_loop().create_future()
        self._waiting[workload.uid] = _Ticket((0, False, next(self._arrivals)), workload, (), retry, outcome)

    def withdraw(self, uid: str) -> None:
        self._waiting.pop(uid, None)
        self._ledger.drop_nomination(uid)

    def notice(self, made_room: bool) -> None:
        if self._waiting:
            self._room_was_made |= made_room
            self._changed.set()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._decide_forever(), self._retry_forever())
        finally:
            self._queue.clear()
            self._waiting.clear()

    async def _decide_forever(self) -> None:
        while await self._queued.wait():
            deadline = time.monotonic() + _SLICE_SECONDS
            while self._queue and time.monotonic() < deadline:
                ticket = heapq.heappop(self._queue)
                if not ticket.outcome.done():
                    try:
                        ticket.outcome.set_result(self._decide(ticket))
                    except Exception as error:  # "Could not decide" fails this workload alone.
                        ticket.outcome.set_exception(error)
            if not self._queue:
                self._queued.clear()
            await asyncio.sleep(0)

    def _decide(self, ticket: _Ticket) -> Placement | Refusal:
        workload, ledger, started = ticket.workload, self._ledger, time.monotonic()
        held = ledger.confirmed(workload.uid) or ledger.reserved(workload.uid)
        with ledger.view_for(workload.uid, workload.priority) as cluster:
            decision = decide(workload, cluster)
            if node := pick(decision, cluster, held, ticket.avoid, ticket.nominated_node):
                ports = _ports(workload, node, cluster, held)
                volumes = volume_choice.choose(workload, cluster, node.name) if workload.claims else ()
                placement = Placement(workload, node.name, ports, started, volumes)
            else:
                refusal = refuse(workload, cluster, decision, ticket.nominated_node)
        (_PLACED if node else _UNSCHEDULABLE).observe(time.monotonic() - started)
        if node:
            ledger.reserve(placement)
            return placement
        ledger.forget(workload.uid)
        if refusal.nominated_node:
            ledger.nominate(nomination(workload, refusal.nominated_node))
        else:
            ledger.drop_nomination(workload.uid)
        self._waiting[workload.uid] = ticket._replace(nominated_node=refusal.nominated_node)
        return refusal

    async def _retry_forever(self) -> None:
        while await self._changed.wait():
            everyone, self._room_was_made = self._room_was_made, False
            self._changed.clear()
            waiting = list(self._waiting.values())
            for ticket in waiting:
                if everyone or _waits_for_peers(ticket.workload):
                    ticket.retry()
            await asyncio.sleep(_RETRY_PAUSE * len(waiting))


def refuse(workload: Workload, cluster: Cluster, decision: Decision, nominated_node: str | None) -> Refusal:
    """For a workload that fits nowhere: whether it makes room, and at whose cost."""
    summary = decision.summary()
    if nominated_node and preemption.is_under_way(workload, cluster, nominated_node):
        return Refusal(f"{summary} Room is being made on {nominated_node}.", nominated_node)
    if plan := preemption.plan(workload, cluster, decision):
        return Refusal(f"{summary} Room is being made on {plan.node}.", plan.node, plan.victims)
    if not cluster.held_below(workload.priority):
        return Refusal(summary)
    why = "Preempting would not help." if workload.preempts else "Its preemptionPolicy is Never."
    return Refusal(f"{summary} {why}")


def pick(
    decision: Decision,
    cluster: Cluster,
    held: Placement | None,
    avoid: Sequence[str] = (),
    nominated_node: str | None = None,
) -> Node | None:
    """The engine's winner, unless the workload has made room, can stay, or has a node to get away from."""
    if nominated_node in cluster.row and decision.feasible[cluster.row[nominated_node]]:
        return cluster.nodes[cluster.row[nominated_node]]
    row = cluster.row.get(held.node) if held and held.node not in avoid else None
    if row is not None and decision.feasible[row]:
        return cluster.nodes[row]
    if not (avoid and decision.node):
        return decision.node
    dislike = {name: position for position, name in enumerate(avoid, 1)}
    return min(
        (cluster.nodes[row] for row in decision.best_first()), key=lambda node: dislike.get(node.name, 0)
    )


def _ports(workload: Workload, node: Node, cluster: Cluster, held: Placement | None) -> tuple[str, ...]:
    if workload.switch is None:
        return ()
    if workload.switch.named_ports:
        return workload.switch.named_ports
    before = held.ports if held and held.node == node.name else ()
    return choose_ports(workload.requests.get(PORTS, 0), cluster.free_ports(node), before)


def choose_ports(count: int, free: Sequence[str], before: Sequence[str]) -> tuple[str, ...]:
    """Each port that it had keeps its P4 number, or the entries would send frames down other cables."""
    kept = {number: port for number, port in enumerate(before[:count]) if port in free}
    others = (port for port in free if port not in kept.values())
    return tuple(kept.get(number) or next(others) for number in range(count))


def _waits_for_peers(workload: Workload) -> bool:
    """Whether another workload's arrival can make this one fit."""
    constraints = workload.constraints
    attracted = any(not term.repels for term in constraints.peer_terms)
    return (
        attracted or any(each.required for each in constraints.spreads) or bool(workload.policy.with_program)
    )
