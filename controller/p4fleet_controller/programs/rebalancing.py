"""Moves the programs that allow it, once another node has been clearly better for a whole load window."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.resources.conditions import READY
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Leaving
from p4fleet_controller.context import Context
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.preemption import guarded_by_budgets
from p4fleet_controller.placement.workload import Placement, Workload
from p4fleet_controller.programs.leaving import can_hand_over

MARGIN = 20  # Points of the weighted total.
_LOOKS_A_WINDOW = 10


class Verdict(NamedTuple):
    why: str
    leads: dict[str, float] = {}  # Of each node that is clearly better.


def judge(workload: Workload, cluster: Cluster, node: str) -> Verdict:
    """In usage mode its own load would count against whichever node has it, and it would never come to rest."""
    decision = decide(replace(workload, policy=replace(workload.policy, load_mode="mixed")), cluster)
    here = cluster.row[node]
    if not decision.feasible[here]:
        return Verdict(f"{node} has no score to compare with")
    leads = {
        cluster.nodes[row].name: float(decision.totals[row] - decision.totals[here])
        for row in decision.best_first()
    }
    if not (better := {name: lead for name, lead in leads.items() if lead >= MARGIN}):
        return Verdict(f"no node leads {node} by {MARGIN} points")
    best = next(iter(better))
    if guarded_by_budgets([Placement(workload, node)], cluster):
        return Verdict(f"{best} leads by {better[best]:.0f} points, but a PodDisruptionBudget allows no move")
    return Verdict(f"{best} leads {node} by {better[best]:.0f} points", better)


class Rebalancer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._watches = context.watches
        self._window = context.settings.load_window_seconds
        self._since: dict[
            tuple[str, str], float
        ] = {}  # By the program's UID and a better node, the best first.

    async def run(self) -> None:
        self._since = {}
        while True:
            await asyncio.sleep(self._window / _LOOKS_A_WINDOW)
            with suppress(ApiError):
                await self._look()

    async def _look(self) -> None:
        """While any program moves, and for a window after it, what was measured says nothing."""
        programs = {each.metadata.uid: each for _, each in self._watches.programs.items()}
        since, now, self._since = self._since, time.monotonic(), {}
        if any(each.status.leaving or each.status.moving_to for each in programs.values()):
            return
        verdicts = {uid: self._verdict(each) for uid, each in programs.items() if _allows_it(each)}
        self._since = {
            (uid, node): since.get((uid, node), now) for uid, each in verdicts.items() for node in each.leads
        }
        if due := [key for key, first in self._since.items() if now - first >= self._window]:
            uid, node = max(due, key=lambda key: verdicts[key[0]].leads[key[1]])
            message = f"{node} has been better for {self._window:g} s, now by {verdicts[uid].leads[node]:.0f} points"
            status = programs[uid].status.but(leaving=Leaving(cause="Rebalanced", message=message, to=node))
            self._since = {}
            self._context.leadership.check()
            self._watches.programs.put(
                await self._context.api.put_status(kinds.PROGRAM, programs[uid].metadata, status)
            )

    def _verdict(self, program: P4Program) -> Verdict:
        status, workload = program.status, self._watches.workload_of(program)
        if program.spec.ports_wanted:
            return Verdict("it has ports of its node, whose cables would stay behind")
        if program.spec.scheduler_name != names.SCHEDULER:
            return Verdict("another scheduler places it")
        is_settled = status.holds(READY, program.metadata.generation) and can_hand_over(
            program, self._watches
        )
        if not is_settled or workload.problem or status.node not in self._watches.ledger.nodes:
            return Verdict("its newest spec does not forward")
        with self._watches.ledger.view_for(workload.uid, workload.priority) as cluster:
            return judge(workload, cluster, str(status.node))

    def explain(self, program: P4Program) -> str:
        if program.status.moving_to:
            return f" It is moving to {program.status.moving_to}."
        if not _allows_it(program):
            return ""
        verdict, now = self._verdict(program), time.monotonic()
        if not verdict.leads:
            return f" It is not rebalanced, as {verdict.why}."
        first = min(self._since.get((program.metadata.uid, node), now) for node in verdict.leads)
        return (
            f" It is rebalanced in {max(first + self._window - now, 0):.0f} s, if {verdict.why} until then."
        )


def _allows_it(program: P4Program) -> bool:
    return program.metadata.annotations.get(names.REBALANCE, "").strip().lower() == "true"
