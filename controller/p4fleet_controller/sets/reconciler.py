"""Keeps each P4ProgramSet's members. Kubernetes's garbage collector removes those of a deleted set."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.kube.index import Index
from p4fleet_api.kube.mirror import Key
from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.policies import FILTERS
from p4fleet_controller.sets.members import SET_LABEL, member, owner_reference, template_keys, updated
from p4fleet_controller.sets.plan import Rollout, plan

_MATCHING = {name: FILTERS[name] for name in ("node-name", "regex", "node-affinity", "taints", "cordon")}
_PAUSE_PER_MEMBER = 0.0001  # Seconds. A pass reads every member, and a change of any asks for another.


class _Wanted(NamedTuple):
    nodes: dict[str, str | None]  # By member, in the order of a rollout. Only everyNode names a node.
    closed: frozenset[str] = frozenset()  # Members whose node is cordoned or tainted.


def _orphaned_from(program: P4Program) -> list[str]:
    metadata = program.metadata
    is_free = not metadata.deletion_timestamp and not any(
        each.controller for each in metadata.owner_references
    )
    return (
        [str(Key(metadata.namespace, metadata.labels[SET_LABEL]))]
        if is_free and SET_LABEL in metadata.labels
        else []
    )


class SetReconciler:
    def __init__(self, context: Context) -> None:
        self._api = context.api
        self._watches = watches = context.watches
        self._workers = Workers(self._reconcile)
        self._orphans_of = Index(watches.programs, _orphaned_from)
        watches.liveness.listeners.append(lambda _: self._poke_every_node_sets())
        watches.sets.listeners.append(lambda key, *_: self._workers.poke(key))
        watches.programs.listeners.append(self._on_program)
        for mirror in (watches.nodes, watches.p4nodes):
            mirror.listeners.append(self._on_node)

    async def run(self) -> None:
        await self._workers.run(lambda: [key for key, _ in self._watches.sets.items()])

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        for program in filter(None, (old, new)):
            if name := program.metadata.labels.get(SET_LABEL):
                self._workers.poke(Key(key.namespace, name))
            for owner in program.metadata.owner_references:
                if owner.kind == kinds.SET.name:
                    self._workers.poke(Key(key.namespace, owner.name))

    def _on_node(self, _: Key, old: object, new: object) -> None:
        if old != new:
            self._poke_every_node_sets()

    def _poke_every_node_sets(self) -> None:
        for key, program_set in self._watches.sets.items():
            if program_set.spec.every_node:
                self._workers.poke(key)

    async def _reconcile(self, key: Key) -> None:
        program_set = self._watches.sets.get(key)
        if program_set is None or program_set.metadata.deletion_timestamp:
            return
        if orphans := self._orphans_of[str(key)]:
            return await self._adopt(program_set, orphans)
        members = {
            each.metadata.name: each
            for each in self._watches.programs_owned_by[program_set.metadata.uid]
            if each.metadata.namespace == key.namespace
        }
        try:
            wanted = self._wanted(program_set, members)
            cut_off = {name for name, each in members.items() if self._is_cut_off(each, wanted)}
            steps = plan(program_set, wanted.nodes, members, cut_off)
        except (ValueError, TypeError) as error:  # Such as a value that is nested too deeply to write.
            return await self._halt(program_set, f"cannot make members from this template; mend it: {error}")
        status = steps.status
        try:
            await self._carry_out(program_set, steps, wanted)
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

    async def _carry_out(self, program_set: P4ProgramSet, steps: Rollout, wanted: _Wanted) -> None:
        api, programs, namespace = self._api, self._watches.programs, program_set.metadata.namespace
        for name in steps.create:  # One by one, so that they are placed in order.
            programs.put(
                await api.create(kinds.PROGRAM, namespace, member(program_set, name, wanted.nodes[name]))
            )
        for each in steps.update:
            name = each.metadata.name
            live = await api.get(kinds.PROGRAM, namespace, name)
            if live["metadata"]["resourceVersion"] != each.metadata.resource_version:
                return programs.put(live)  # The plan is out of date, and this asks for another.
            body = updated(live, member(program_set, name, wanted.nodes[name]))
            programs.put(await api.request("PUT", kinds.PROGRAM.path(namespace, name), body))
        for each in steps.unnoted:
            note = {names.TEMPLATE_KEYS: template_keys(program_set)}
            programs.put(
                await api.patch(
                    kinds.PROGRAM, namespace, each.metadata.name, {"metadata": {"annotations": note}}
                )
            )
        for each in steps.delete:
            await api.delete(kinds.PROGRAM, namespace, each.metadata.name, each.metadata.uid)

    async def _adopt(self, program_set: P4ProgramSet, orphans: list[P4Program]) -> None:
        """The orphans may be its own, if our copy does not show yet that it is being deleted."""
        namespace = program_set.metadata.namespace
        live = (await self._api.get(kinds.SET, namespace, program_set.metadata.name))["metadata"]
        if live["uid"] != program_set.metadata.uid or "deletionTimestamp" in live:
            return
        for orphan in orphans:
            raw = await self._api.get(kinds.PROGRAM, namespace, orphan.metadata.name)
            if _orphaned_from(P4Program.model_validate(raw)) == _orphaned_from(orphan):
                owners = [*raw["metadata"].get("ownerReferences", ()), owner_reference(program_set)]
                patch = {"resourceVersion": raw["metadata"]["resourceVersion"], "ownerReferences": owners}
                raw = await self._api.patch(
                    kinds.PROGRAM, namespace, orphan.metadata.name, {"metadata": patch}
                )
            self._watches.programs.put(raw)

    def _is_cut_off(self, program: P4Program, wanted: _Wanted) -> bool:
        name, status = program.metadata.name, program.status
        if status.node:  # Once the node is back, its agent must first say how the member is.
            ready = status.condition(READY)
            return ready is None or ready.reason == Reason.NODE_LOST
        node = wanted.nodes.get(name)
        return node is not None and (name in wanted.closed or node not in self._watches.liveness.alive)

    async def _halt(self, program_set: P4ProgramSet, message: str) -> None:
        old, generation = program_set.status, program_set.metadata.generation
        halted = with_condition(old.conditions, READY, False, Reason.HALTED, message, generation)
        if halted != old.conditions:
            status = old.but(conditions=halted, observed_generation=generation)
            self._watches.sets.put(await self._api.put_status(kinds.SET, program_set.metadata, status))

    def _wanted(self, program_set: P4ProgramSet, members: Mapping[str, P4Program]) -> _Wanted:
        name = program_set.metadata.name
        if not program_set.spec.every_node:
            return _Wanted({f"{name}-{ordinal}": None for ordinal in range(program_set.spec.replicas or 0)})
        workload = self._watches.workload_of(P4Program.model_validate(member(program_set, name, None)))
        wanted: dict[str, str | None] = {}
        closed = set()
        with self._watches.ledger.view_for("") as cluster:
            decision = decide(workload, cluster, filters=_MATCHING, scorers={})
            for row, node in enumerate(cluster.nodes):
                rejection, its_name = decision.rejection_of(row), f"{name}-{node.name}"
                # A new taint, or a template that names no known compiler, removes no member.
                matches = rejection is None or rejection.filter == "cordon"
                stays = its_name in members and (
                    rejection is None or rejection.filter in ("taints", "cordon")
                )
                needs = workload.switch
                able = node.offer and needs and node.offer.has(needs.compiler, needs.toolchain)
                if node.offer and (stays or (able and matches)):
                    wanted[its_name] = node.name
                    closed |= {its_name} if rejection else set()
        return _Wanted(wanted, frozenset(closed))
