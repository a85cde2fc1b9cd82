"""Everything that the controller watches, and how it reaches the ledger. Every replica runs this."""

import time
from dataclasses import replace
from typing import Any

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.index import Index
from p4fleet_api.kube.mirror import Key, Mirror, Unreadable
from p4fleet_api.kube.operator import feed
from p4fleet_api.resources.link import End, P4Link, owner_name
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet
from p4fleet_api.resources.request import P4Request
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_controller.ledger import Ledger
from p4fleet_controller.liveness import Liveness
from p4fleet_controller.nominations import PodNominations
from p4fleet_controller.parsing.nodes import combine, parse_node
from p4fleet_controller.parsing.priorities import Priority, parse_budget, parse_priority
from p4fleet_controller.parsing.spreading import spread_by_default
from p4fleet_controller.parsing.unreadable import assumed_placement
from p4fleet_controller.parsing.volumes import parse_attach_limits
from p4fleet_controller.parsing.workloads import Pod, parse_pod, program_workload, room_held, switch_requests
from p4fleet_controller.placement.workload import UNTOUCHABLE, Placement, Workload, nomination
from p4fleet_controller.settings import Settings
from p4fleet_controller.watched_storage import WatchedStorage

_FRESH_SECONDS = 1


class Watches:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api = api
        self.ledger = Ledger()
        self.liveness = Liveness(api, settings.namespace, settings.node_grace_seconds, self._agent_of)

        self.programs = Mirror(api, kinds.PROGRAM, P4Program.model_validate)
        self.programs_on = Index(self.programs, lambda each: filter(None, [each.status.node]))
        self.programs_moving_to = Index(self.programs, lambda each: filter(None, [each.status.moving_to]))
        self.programs_owned_by = Index(
            self.programs, lambda each: (owner.uid for owner in each.metadata.owner_references)
        )
        self.links = Mirror(api, kinds.LINK, P4Link.model_validate)
        self._links_at = Index(
            self.links, lambda link: (f"{link.metadata.namespace}/{end.owner}" for end in link.spec.ends)
        )
        self.sets = Mirror(api, kinds.SET, P4ProgramSet.model_validate)
        self.p4nodes = Mirror(api, kinds.P4NODE, P4Node.model_validate)
        self.requests = Mirror(api, kinds.REQUEST, P4Request.model_validate, fieldSelector="spec.agent=")
        self._through_kopf: list[Mirror[Any]] = [self.sets, self.requests]

        self.pods = Mirror(api, kinds.POD, parse_pod)
        self.reservation_pods = Index(
            self.pods, lambda pod: [pod.reserves_for.uid] if pod.reserves_for else ()
        )
        self.nodes = Mirror(api, kinds.NODE, parse_node)
        self.storage = WatchedStorage(api, self.ledger)
        self._attach_limits = Mirror(api, kinds.CSI_NODE, parse_attach_limits)
        self._priorities = Mirror(api, kinds.PRIORITY_CLASS, parse_priority)
        budgets = Mirror(api, kinds.BUDGET, parse_budget)
        services = Mirror(api, kinds.SERVICE, lambda raw: (Key.of(raw), raw["spec"].get("selector", {})))
        self._services_in = Index(services, lambda each: [each[0].namespace])
        namespaces = Mirror(api, kinds.NAMESPACE, lambda raw: raw["metadata"].get("labels", {}))
        self._raw: list[Mirror[Any]] = [
            *(self.pods, self.nodes, self._attach_limits, self._priorities, budgets, services, namespaces),
            *self.storage.mirrors,
            self.liveness.leases,
            # These too come by the thousand, and kopf takes milliseconds for each event.
            *(self.programs, self.p4nodes, self.links),
        ]
        self.mirrors = (*self._raw, *self._through_kopf)

        self.pods.unreadable_listeners.append(self._on_unreadable)
        self.programs.unreadable_listeners.append(self._on_unreadable)
        self.pods.listeners += [self._on_pod, PodNominations(self.ledger).on_pod]
        self.programs.listeners.append(self._on_program)
        for mirror in (self.nodes, self.p4nodes, self._attach_limits):
            mirror.listeners.append(lambda key, *_: self._on_node(key.name))
        self.liveness.listeners.append(self._on_node)
        namespaces.listeners.append(lambda key, _, labels: self.ledger.set_namespace(key.name, labels))
        budgets.listeners.append(
            lambda key, _, budget: self.ledger.set_budget(key.namespace, key.name, budget)
        )
        self._priorities.listeners.append(self._on_priority)

    @property
    def synced(self) -> bool:
        return all(mirror.synced.is_set() for mirror in self.mirrors)

    async def until_synced(self) -> None:
        for mirror in self.mirrors:
            await mirror.synced.wait()

    async def catch_up(self) -> None:
        """For a new leader: its predecessor's last bindings must be in the ledger before it decides."""
        for mirror in (self.programs, self.pods, self.links):
            if time.monotonic() - mirror.listed_at > _FRESH_SECONDS:
                await mirror.relist_until_done()

    async def run(self) -> None:
        await until_first_ends(
            feed(self._api, *self._through_kopf),
            self.liveness.run(self._switch_nodes),
            *(mirror.watch() for mirror in self._raw),
        )

    def workload_of(self, program: P4Program) -> Workload:
        if name := program.spec.priority_class_name:
            return self.with_links(program_workload(program, self._priorities.get(Key("", name))))
        defaults = (each for _, each in self._priorities.items() if each.is_default)
        return self.with_links(program_workload(program, min(defaults, default=Priority())))

    def workload_of_pod(self, pod: Pod) -> Workload:
        selectors = [selector for _, selector in self._services_in[pod.workload.namespace]]
        return spread_by_default(
            self.with_links(pod.workload), pod.controller and pod.controller.kind, selectors
        )

    def links_of(self, key: Key, is_pod: bool) -> list[P4Link]:
        return self._links_at[f"{key.namespace}/{owner_name(key.name, is_pod)}"]

    def with_links(self, workload: Workload) -> Workload:
        namespace, is_pod = workload.namespace, workload.switch is None
        linked = tuple(
            uid
            for link in self.links_of(Key(namespace, workload.name), is_pod)
            for end in link.spec.ends
            if (uid := self._uid_at(namespace, end)) and uid != workload.uid
        )
        return replace(workload, linked=linked) if linked else workload

    def _uid_at(self, namespace: str, end: End) -> str | None:
        key = Key(namespace, end.name)
        if end.pod:
            pod = self.pods.get(key)
            return pod.workload.uid if pod else None
        program = self.programs.get(key)
        return program.metadata.uid if program else None

    def _on_priority(self, key: Key, old: Priority | None, new: Priority | None) -> None:
        """Unlike a pod, a program does not keep the number, and may have been listed before its class."""
        for its_key, program in self.programs.items():
            if program.spec.priority_class_name in (key.name, None):
                self._on_program(its_key, program, program)
        self.ledger.on_change(True)

    def _agent_of(self, node: str) -> str | None:
        p4node = self.p4nodes.get(Key("", node))
        return p4node.agent if p4node else None

    def _switch_nodes(self) -> set[str]:
        return self.programs_on.headings() | self.liveness.alive

    def _on_node(self, name: str) -> None:
        key = Key("", name)
        node = combine(self.nodes.get(key), self.p4nodes.get(key), name in self.liveness.alive)
        limits = self._attach_limits.get(key)
        self.ledger.set_node(name, replace(node, attach_limits=limits) if node and limits else node)

    def _on_unreadable(self, key: Key, old: Unreadable | None, new: Unreadable | None) -> None:
        if old:
            self.ledger.unconfirm(old.uid)
        if new and (placement := assumed_placement(new.raw)):
            self.ledger.confirm(placement)

    def _on_pod(self, key: Key, old: Pod | None, new: Pod | None) -> None:
        if new is None or new.finished:
            if old:
                self.ledger.remove(old.workload.uid)
        elif new.reserves_for:
            pass  # Its program is counted.
        elif new.node:
            self.ledger.confirm(Placement(new.workload, new.node, since=_arrival(self.pods)))
        elif old and old.node:  # etcd was restored to before its binding.
            self.ledger.remove(old.workload.uid)

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        if new and new.status.node and new.status.grant:
            # What counts is what was granted: the spec may have been edited since.
            ports, requests = room_held(new.status, new.status.grant)
            is_preempted = new.status.leaving is not None and new.status.leaving.cause == "Preempted"
            granted = replace(self.workload_of(new), requests=requests)
            granted = replace(granted, terminating=True) if is_preempted else granted
            if (name := new.spec.priority_class_name) and not self._priorities.get(Key("", name)):
                held = self.ledger.confirmed(granted.uid)  # A class is changed by deleting and making it.
                granted = replace(granted, priority=held.workload.priority if held else UNTOUCHABLE)
            self.ledger.confirm(Placement(granted, new.status.node, ports, _arrival(self.programs)))
        elif old:
            (self.ledger.unconfirm if new else self.ledger.remove)(old.metadata.uid)
        if new and (new.status.moving_to or (old and old.status.moving_to)):
            self.ledger.expect(new.metadata.uid, self._arrival_of(new))
        if new and new.status.nominated_node:
            self.ledger.nominate(nomination(self.workload_of(new), new.status.nominated_node))
        elif old and old.status.nominated_node:
            self.ledger.drop_nomination(old.metadata.uid)

    def _arrival_of(self, program: P4Program) -> Placement | None:
        move = program.status.move_under_way
        if not (move and move.node and move.grant):
            return None
        ports = tuple(move.ports or ())
        workload = replace(
            self.workload_of(program), requests=switch_requests(move.grant.resources, len(ports))
        )
        return Placement(workload, move.node, ports, _arrival(self.programs))


def _arrival(mirror: Mirror[Any]) -> float:
    """What the first listing brings has been there for long."""
    return time.monotonic() if mirror.synced.is_set() else 0.0
