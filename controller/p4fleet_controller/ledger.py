"""The one account of what is where, including decisions that the API server has yet to show.

             reserve            commit (our write succeeded)
    nothing ─────────> reserved ───────────────────────────> confirmed ──remove──> nothing
       ^                  │     confirm (the watch shows it)
       └───── forget ─────┘

A program that moves has an arrival beside its confirmed entry, and both count. A workload that waits
for its victims to go has a nomination, which counts for all but those of higher priority.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.load import Usage
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.selectors import Labels
from p4fleet_controller.placement.storage import Storage
from p4fleet_controller.placement.workload import Budget, Placement


class Ledger:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        # Told of each change: True if it may have made room, False if it only added a workload.
        self.on_change: Callable[[bool], None] = lambda made_room: None
        self.storage = Storage()
        self._budgets: dict[str, dict[str, Budget]] = {}
        self._namespaces: dict[str, Labels] = {}
        self._usage = Usage()
        self._confirmed: dict[str, Placement] = {}
        self._reserved: dict[str, Placement] = {}
        self._nominated: dict[str, Placement] = {}
        self._arriving: dict[str, Placement] = {}
        self._books = (self._confirmed, self._reserved, self._nominated, self._arriving)
        self._view: Cluster | None = None  # None: to be built when next needed.

    @contextmanager
    def view_for(self, uid: str, priority: int | None = None) -> Iterator[Cluster]:
        """The cluster without that workload and the nominations below it. Use it before the next `await`."""
        view = self._view = self._view or self.view_of(list(self.nodes.values()))
        hidden = {book[uid] for book in self._books if uid in book}
        if priority is not None and self._nominated:
            hidden.update(each for each in self.nominations if each.workload.priority < priority)
        with view.without(hidden):
            yield view

    def view_of(self, nodes: list[Node]) -> Cluster:
        placements = [each for book in self._books for each in book.values()]
        return Cluster(nodes, placements, self._namespaces, self._usage, self.storage, self._budgets)

    @property
    def nominations(self) -> Collection[Placement]:
        return self._nominated.values()

    def nominated(self, uid: str) -> Placement | None:
        return self._nominated.get(uid)

    def nominate(self, placement: Placement) -> None:
        uid = placement.workload.uid
        old = self._nominated.get(uid)
        if uid not in self._reserved and not (
            old and old.node == placement.node and old.workload.requests == placement.workload.requests
        ):
            self._enter(self._nominated, uid, placement)

    def drop_nomination(self, uid: str) -> None:
        if uid in self._nominated:
            self._enter(self._nominated, uid, None)

    def confirmed(self, uid: str) -> Placement | None:
        return self._confirmed.get(uid)

    def reserved(self, uid: str) -> Placement | None:
        return self._reserved.get(uid)

    def reserve(self, placement: Placement) -> None:
        uid = placement.workload.uid
        old = self._reserved.get(uid)
        if not (old and old.volumes == placement.volumes and _is_same(old, placement)):
            self._enter(self._reserved, uid, placement)
        self.drop_nomination(uid)

    def forget(self, uid: str) -> None:
        self._enter(self._reserved, uid, None)

    def forget_all(self) -> None:
        for uid in list(self._reserved):
            self.forget(uid)

    def commit(self, uid: str) -> None:
        if uid in self._reserved and uid not in self._confirmed:
            self._confirmed[uid] = self._reserved.pop(uid)

    def confirm(self, placement: Placement) -> None:
        uid = placement.workload.uid
        if (reserved := self._reserved.get(uid)) and _has_room_of(placement, reserved):
            self._enter(self._confirmed, uid, None)
            self.commit(uid)
        old = self._confirmed.get(uid)
        if old is None:
            self.forget(uid)
            self.drop_nomination(uid)
        elif old.node == placement.node:
            if _is_same(old, placement):
                return
            placement = replace(placement, since=old.since)
        self._enter(self._confirmed, uid, placement)

    def expect(self, uid: str, arrival: Placement | None) -> None:
        old = self._arriving.get(uid)
        if not (old and arrival and _is_same(old, arrival)):
            self._enter(self._arriving, uid, arrival)

    def unconfirm(self, uid: str) -> None:
        self._enter(self._confirmed, uid, None)

    def remove(self, uid: str) -> None:
        self.forget(uid)
        self.drop_nomination(uid)
        self.unconfirm(uid)
        self.expect(uid, None)

    def _enter(self, book: dict[str, Placement], uid: str, new: Placement | None) -> None:
        old = book.pop(uid, None)
        if new:
            book[uid] = new
        if self._view and old:
            self._view.remove(old)
        if self._view and new:
            self._view.add(new)
        if old or new:
            self.on_change(old is not None)

    def set_node(self, name: str, node: Node | None) -> None:
        old = self.nodes.get(name)
        if old == node:
            return
        if node:
            self.nodes[name] = node
        else:
            del self.nodes[name]
        if self._view and old and node:
            self._view.replace_node(node)
        else:
            self._view = None
        self.on_change(True)

    def set_namespace(self, name: str, labels: Labels | None) -> None:
        old = self._namespaces.pop(name, None)
        if labels is not None:
            self._namespaces[name] = labels
            if old != labels:
                if self._view:
                    self._view.forget_peers()
                self.on_change(True)

    def set_budget(self, namespace: str, name: str, budget: Budget | None) -> None:
        if budget:
            self._budgets.setdefault(namespace, {})[name] = budget
        else:
            del self._budgets[namespace][name]

    def set_usage(self, usage: Usage) -> None:
        self._usage = usage
        if self._view:
            self._view.replace_usage(usage)


def _is_same(one: Placement, other: Placement) -> bool:
    return (one.node, one.ports, one.workload) == (other.node, other.ports, other.workload)


def _has_room_of(placement: Placement, other: Placement) -> bool:
    return (
        placement.node == other.node
        and placement.ports[: len(other.ports)] == other.ports
        and Counter(placement.workload.requests) >= Counter(other.workload.requests)
    )
