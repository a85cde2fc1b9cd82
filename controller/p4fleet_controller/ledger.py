"""The one account of what is where, including decisions that the API server has yet to show.

             reserve            commit (our write succeeded)
    nothing ─────────> reserved ───────────────────────────> confirmed ──remove──> nothing
       ^                  │     confirm (the watch shows it)
       └───── forget ─────┘

A program that moves has both entries for a moment, and both count.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.load import Usage
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.selectors import Labels
from p4fleet_controller.placement.workload import Placement


class Ledger:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        # Told of each change: True if it may have made room, False if it only added a workload.
        self.on_change: Callable[[bool], None] = lambda made_room: None
        self._namespaces: dict[str, Labels] = {}
        self._usage = Usage()
        self._confirmed: dict[str, Placement] = {}
        self._reserved: dict[str, Placement] = {}
        self._view: Cluster | None = None  # None: to be built when next needed.

    @contextmanager
    def view_for(self, uid: str) -> Iterator[Cluster]:
        """The cluster without that workload. Use it before the next `await`."""
        view = self._view = self._view or self.view_of(list(self.nodes.values()))
        own = [book[uid] for book in (self._confirmed, self._reserved) if uid in book]
        for placement in own:
            view.remove(placement)
        try:
            yield view
        finally:
            for placement in own:
                view.add(placement)

    def view_of(self, nodes: list[Node]) -> Cluster:
        return Cluster(
            nodes, [*self._confirmed.values(), *self._reserved.values()], self._namespaces, self._usage
        )

    def confirmed(self, uid: str) -> Placement | None:
        return self._confirmed.get(uid)

    def reserved(self, uid: str) -> Placement | None:
        return self._reserved.get(uid)

    def reserve(self, placement: Placement) -> None:
        self._enter(self._reserved, placement.workload.uid, placement)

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
        elif old.node == placement.node:
            if old.ports == placement.ports and old.workload == placement.workload:
                return
            placement = replace(placement, since=old.since)
        self._enter(self._confirmed, uid, placement)

    def unconfirm(self, uid: str) -> None:
        self._enter(self._confirmed, uid, None)

    def remove(self, uid: str) -> None:
        self.forget(uid)
        self.unconfirm(uid)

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

    def set_usage(self, usage: Usage) -> None:
        self._usage = usage
        if self._view:
            self._view.replace_usage(usage)


def _has_room_of(placement: Placement, other: Placement) -> bool:
    return (
        placement.node == other.node
        and placement.ports[: len(other.ports)] == other.ports
        and Counter(placement.workload.requests) >= Counter(other.workload.requests)
    )
