"""Keeps each P4ProgramSet's members. Kubernetes's garbage collector removes those of a deleted set."""

import asyncio
from collections.abc import Mapping

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.mirror import Key
from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.policies import FILTERS
from p4fleet_controller.sets.plan import member, plan

_MATCHING = {name: FILTERS[name] for name in ("node-name", "regex", "node-affinity", "taints")}
_PAUSE_PER_MEMBER = 0.0001  # Seconds. A pass reads every member, and a change of any asks for another.


class SetKeeper:
    def __init__(self, context: Context) -> None:
        self._api = context.api
        self._watches = watches = context.watches
        self._workers = Workers(self._reconcile)
        watches.sets.listeners.append(lambda key, *_: self._workers.poke(key))
        watches.programs.listeners.append(self._on_program)
        for mirror in (watches.nodes, watches.p4nodes):
            mirror.listeners.append(self._on_node)

    async def run(self) -> None:
        await self._workers.run(lambda: [key for key, _ in self._watches.sets.items()])

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        for program in filter(None, (old, new)):
            for owner in program.metadata.owner_references:
                if owner.kind == kinds.SET.name:
                    self._workers.poke(Key(key.namespace, owner.name))

    def _on_node(self, _: Key, old: object, new: object) -> None:
        for key, program_set in self._watches.sets.items():
            if program_set.spec.every_node and old != new:
                self._workers.poke(key)

    async def _reconcile(self, key: Key) -> None:
        program_set, programs = self._watches.sets.get(key), self._watches.programs
        if program_set is None or program_set.metadata.deletion_timestamp:
            return
        members = {
            each.metadata.name: each
            for each in self._watches.programs_owned_by[program_set.metadata.uid]
            if each.metadata.namespace == key.namespace
        }
        try:
            steps = plan(program_set, self._wanted(program_set, members), members)
        except (ValueError, TypeError) as error:  # Such as a value that is nested too deeply to write.
            return await self._halt(program_set, f"cannot make members from this template; mend it: {error}")
        status = steps.status
        try:
            for body in steps.create:  # One by one, so that they are placed in order.
                programs.put(await self._api.create(kinds.PROGRAM, key.namespace, body))
            for body in steps.update:
                programs.put(await self._api.request("PUT", kinds.PROGRAM.path(*Key.of(body)), body))
            for each in steps.delete:
                await self._api.delete(kinds.PROGRAM, key.namespace, each.metadata.name, each.metadata.uid)
        except ApiError as error:
            # A name is taken, or a quota is used up.
            if error.refused and "has been modified" not in str(error):
                halted = with_condition(
                    status.conditions, READY, False, Reason.HALTED, str(error), status.observed_generation
                )
                status = status.but(conditions=halted)
            raise
        finally:
            if status != program_set.status:
                self._watches.sets.put(await self._api.put_status(kinds.SET, program_set.metadata, status))
        await asyncio.sleep(_PAUSE_PER_MEMBER * len(members))

    async def _halt(self, program_set: P4ProgramSet, message: str) -> None:
        old, generation = program_set.status, program_set.metadata.generation
        halted = with_condition(old.conditions, READY, False, Reason.HALTED, message, generation)
        if halted != old.conditions:
            status = old.but(conditions=halted, observed_generation=generation)
            self._watches.sets.put(await self._api.put_status(kinds.SET, program_set.metadata, status))

    def _wanted(self, program_set: P4ProgramSet, members: Mapping[str, P4Program]) -> dict[str, str | None]:
        name = program_set.metadata.name
        if not program_set.spec.every_node:
            return {f"{name}-{ordinal}": None for ordinal in range(program_set.spec.replicas or 0)}
        workload = self._watches.workload_of(P4Program.model_validate(member(program_set, name, None)))
        wanted: dict[str, str | None] = {}
        with self._watches.ledger.view_for("") as cluster:
            decision = decide(workload, cluster, filters=_MATCHING, scorers={})
            for row, node in enumerate(cluster.nodes):
                rejection, its_name = decision.rejection_of(row), f"{name}-{node.name}"
                # A new taint, or a template that names no known compiler, removes no member.
                stays = its_name in members and (rejection is None or rejection.filter == "taints")
                able = node.offer and workload.switch and workload.switch.compiler in node.offer.compilers
                if node.offer and (stays or (able and rejection is None)):
                    wanted[its_name] = node.name
        return wanted
