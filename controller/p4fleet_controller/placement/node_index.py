"""Finds the nodes that a volume reaches without testing them all: each local volume has terms of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.selectors import Label, NodeTerm
from p4fleet_controller.placement.storage import Reach

_MAX_REMEMBERED = 20_000


class NodeIndex:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._labelled: defaultdict[Label, list[int]] = defaultdict(list)
        for row, node in enumerate(nodes):
            for label in node.labels.items():
                self._labelled[label].append(row)
        self.rows_in = lru_cache(_MAX_REMEMBERED)(self._rows_in)

    def _rows_in(self, reach: Reach) -> Collection[int]:
        groups = [{row for term in terms for row in self._selected_by(term)} for terms in reach]
        return set.intersection(*groups) if groups else range(len(self._nodes))

    def _selected_by(self, term: NodeTerm) -> list[int]:
        rows: Iterable[int] = range(len(self._nodes))
        if listed := next((each for each in term.labels if each.operator == "In"), None):
            rows = (row for value in listed.values for row in self._labelled.get((listed.key, value), ()))
        return [row for row in rows if term.selects(self._nodes[row].name, self._nodes[row].labels)]
