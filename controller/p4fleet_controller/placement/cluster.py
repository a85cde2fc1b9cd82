"""The engine's view of the cluster: the nodes as columns, kept current one placement at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from p4fleet_controller.placement.columns import Counts, Mask
from p4fleet_controller.placement.load import Load, Usage
from p4fleet_controller.placement.node import Node
from p4fleet_controller.placement.node_index import NodeIndex
from p4fleet_controller.placement.numbered import Numbered
from p4fleet_controller.placement.selectors import ByLabel, Labels, PeerSelector
from p4fleet_controller.placement.storage import Reach, Storage
from p4fleet_controller.placement.workload import Budget, PeerTerm, Placement, Workload

T = TypeVar("T")
_MAX_CACHED = 256


@dataclass
class Peers:
    """The placed workloads that some selectors pick."""

    numbered: Numbered
    counts: Counts
    live_counts: Counts  # Without those that are being deleted.
    nominees: Counts


class Cluster:
    """Only the ledger changes this. What filters and scorers ask of it is cached, and read-only."""

    def __init__(
        self,
        nodes: Iterable[Node],
        placements: Iterable[Placement] = (),
        namespaces: Mapping[str, Labels] | None = None,
        usage: Usage | None = None,
        storage: Storage | None = None,
        budgets: Mapping[str, Mapping[str, Budget]] | None = None,
    ) -> None:
        self.storage = storage or Storage()
        self.budgets = {} if budgets is None else budgets  # By namespace, then name.
        self.nodes = sorted(nodes, key=lambda node: node.name)
        self.row = {node.name: row for row, node in enumerate(self.nodes)}
        self._namespaces = {} if namespaces is None else namespaces
        self._usage = usage or Usage()
        self._derived: dict[Hashable, Any] = {}
        self._columns: dict[Hashable, tuple[NDArray[Any], Callable[[Node], object]]] = {}
        self._placements: ByLabel[Placement] = ByLabel()
        self._requested: defaultdict[str, Counts] = defaultdict(self._zeros)
        self._by_priority: dict[int, defaultdict[str, Counts]] = {}
        self._priorities: Counter[int] = Counter()
        self._claims: defaultdict[Hashable, Counter[int]] = defaultdict(Counter)
        self._terms: dict[PeerTerm, Counter[int]] = {}
        self._terms_by_label: ByLabel[PeerTerm] = ByLabel()
        self._peers: dict[tuple[PeerSelector, ...], Peers] = {}
        self._peers_by_label: ByLabel[tuple[PeerSelector, ...]] = ByLabel()
        self._loads: dict[str, Load] = {}
        self.placed: list[set[Placement]] = [set() for _ in self.nodes]
        self.switches, self.mounts = self._zeros(), self._zeros()
        self.everywhere: Mask = np.ones(len(self), dtype=bool)
        for placement in placements:
            self.add(placement)

    def __len__(self) -> int:
        return len(self.nodes)

    def _zeros(self) -> Counts:
        return np.zeros(len(self), dtype=np.int64)

    # Changes

    def replace_node(self, node: Node) -> None:
        row = self.row[node.name]
        self.nodes[row] = node
        for column, measure in self._columns.values():
            column[row] = measure(node)
        self._derived.clear()

    def replace_usage(self, usage: Usage) -> None:
        self._usage = usage
        self._loads.clear()

    def forget_peers(self) -> None:
        """For when a namespace's labels have changed."""
        self._peers, self._peers_by_label = {}, ByLabel()

    def add(self, placement: Placement) -> None:
        self._count(placement, 1)

    def remove(self, placement: Placement) -> None:
        self._count(placement, -1)

    @contextmanager
    def without(self, placements: Collection[Placement]) -> Iterator[None]:
        for placement in placements:
            self.remove(placement)
        try:
            yield
        finally:
            for placement in placements:
                self.add(placement)

    def _count(self, placement: Placement, sign: int) -> None:
        row, workload = self.row.get(placement.node), placement.workload
        if row is None:
            return
        labels = (None, *workload.labels.items())
        for label in labels:
            (self._placements.add if sign > 0 else self._placements.remove)(label, placement)
        (self.placed[row].add if sign > 0 else self.placed[row].remove)(placement)
        self._count_requests(workload, row, sign)
        if workload.claims:
            self.mounts[row] += sign * len(workload.claims)
        if workload.switch:
            self.switches[row] += sign
        for claim in _claims_of(placement):
            if not _tally(self._claims[claim], row, sign):
                del self._claims[claim]
        for term in workload.constraints.peer_terms:
            self._terms_by_label.add(term.peers.anchor, term)
            if not _tally(self._terms.setdefault(term, Counter()), row, sign):
                del self._terms[term]
                self._terms_by_label.remove(term.peers.anchor, term)
        for selectors in self._peers_by_label.under(*labels):
            self._count_peer(selectors, placement, sign)
        for load in self._loads.values():
            load.count(placement, row, sign)

    def _count_requests(self, workload: Workload, row: int, sign: int) -> None:
        if workload.priority not in self._by_priority:
            self._by_priority[workload.priority] = defaultdict(self._zeros)
        held = self._by_priority[workload.priority]
        for resource, amount in workload.requests.items():
            self._requested[resource][row] += sign * amount
            held[resource][row] += sign * amount
        self._priorities[workload.priority] += sign

    def _count_peer(self, selectors: tuple[PeerSelector, ...], placement: Placement, sign: int) -> None:
        if self.picks(placement.workload, *selectors):
            peers, row = self._peers[selectors], self.row[placement.node]
            (peers.numbered.add if sign > 0 else peers.numbered.remove)(placement.workload.name, row)
            peers.counts[row] += sign
            if not placement.workload.terminating:
                peers.live_counts[row] += sign
            if placement.nominated:
                peers.nominees[row] += sign

    # Questions about nodes

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something that depends on the nodes alone, computed once for all workloads with that key."""
        result: T = _cached(self._derived, key, compute)
        return result

    def where(self, key: Hashable, test: Callable[[Node], object]) -> Mask:
        return self._node_column(key, lambda node: bool(test(node)), bool)

    def numbers(self, key: Hashable, measure: Callable[[Node], int]) -> Counts:
        return self._node_column(key, measure, np.int64)

    def _node_column(self, key: Hashable, measure: Callable[[Node], object], kind: type) -> NDArray[Any]:
        """Unlike what is `derived`, it outlasts a change of one node."""
        column, _ = _cached(
            self._columns,
            key,
            lambda: (np.array([measure(node) for node in self.nodes], dtype=kind), measure),
        )
        return column

    def rows_in(self, reach: Reach) -> Collection[int]:
        return self.derived("index", lambda: NodeIndex(self.nodes)).rows_in(reach)

    def mask_of(self, rows: Iterable[int]) -> Mask:
        mask = np.zeros(len(self), dtype=bool)
        mask[list(rows)] = True
        return mask

    def allocatable(self, resource: str) -> Counts:
        return self.numbers(("allocatable", resource), lambda node: node.allocatable.get(resource, 0))

    def domains(self, topology_key: str) -> Counts:
        """Equal numbers for nodes with the same value of this label, and 0 for those without it."""
        ids: dict[str | None, int] = {None: 0}
        return self.numbers(
            ("domains", topology_key), lambda node: ids.setdefault(node.labels.get(topology_key), len(ids))
        )

    def domain_sums(self, topology_key: str, counts: Counts | Mask) -> Counts:
        """For each node, the sum of `counts` over its domain; 0 for a node that is in none."""
        domains = self.domains(topology_key)
        sums = np.bincount(domains, weights=counts, minlength=1).astype(np.int64)
        sums[0] = 0
        return sums[domains]

    # Questions about what is placed

    def free(self, resource: str) -> Counts:
        return self.allocatable(resource) - self._requested.get(resource, 0)

    def free_on(self, row: int, resource: str) -> int:
        return self.nodes[row].allocatable.get(resource, 0) - int(self._requested[resource][row])

    def held_below(self, priority: int) -> list[Mapping[str, Counts]]:
        """What the workloads of each lower priority request, from the lowest up."""
        lower = (each for each, count in self._priorities.items() if count and each < priority)
        return [self._by_priority[each] for each in sorted(lower)]

    def is_claimed(self, claim: Hashable) -> bool:
        return claim in self._claims

    def claimed(self, claim: Hashable) -> Mask:
        """Where this port is taken: a switch port's name, a HostPort, or (protocol, number)."""
        return self._column(self._claims.get(claim, {})) > 0

    def free_ports(self, node: Node) -> list[str]:
        row = self.row[node.name]
        return [
            port for port in (node.offer.ports if node.offer else ()) if row not in self._claims.get(port, ())
        ]

    def picks(self, workload: Workload, *selectors: PeerSelector) -> bool:
        return all(each.selects(workload.namespace, workload.labels, self._namespaces) for each in selectors)

    def peers(self, *selectors: PeerSelector) -> Peers:
        """The workloads that all the selectors pick. Once asked for, the answer is kept current."""
        if selectors not in self._peers:
            if len(self._peers) >= _MAX_CACHED:
                oldest = next(iter(self._peers))
                del self._peers[oldest]
                self._peers_by_label.remove(oldest[0].anchor, oldest)
            self._peers[selectors] = Peers(Numbered(), self._zeros(), self._zeros(), self._zeros())
            self._peers_by_label.add(selectors[0].anchor, selectors)
            for placement in self._placements.under(selectors[0].anchor):
                self._count_peer(selectors, placement, 1)
        return self._peers[selectors]

    def terms_about(self, workload: Workload) -> Iterator[tuple[PeerTerm, Counts]]:
        """Terms of placed workloads that pick this one, with how many hold each near every node."""
        for term in self._terms_by_label.under(None, *workload.labels.items()):
            if self.picks(workload, term.peers):
                yield term, self.domain_sums(term.topology_key, self._column(self._terms[term]))

    def load(self, resource: str) -> Load:
        if resource not in self._loads:
            load = self._loads[resource] = Load(resource, list(self.row), self._usage)
            for placement in self._placements.under(None):
                load.count(placement, self.row[placement.node], 1)
        return self._loads[resource]

    def is_measured(self, among: Mask) -> bool:
        return any(self.nodes[row].name in self._usage.nodes for row in among.nonzero()[0])

    def _column(self, by_row: Mapping[int, int]) -> Counts:
        column = self._zeros()
        column[list(by_row)] = list(by_row.values())
        return column


def _claims_of(placement: Placement) -> Iterator[Hashable]:
    """All that it holds by name."""
    workload = placement.workload
    yield from (*placement.ports, *workload.claims)
    for port in workload.host_ports:
        yield from (port, port[:2])
    for claim, volume in placement.volumes:
        yield from (("binding", claim), ("volume", volume))


def _cached(cache: dict[Hashable, T], key: Hashable, compute: Callable[[], T]) -> T:
    if key not in cache:
        if len(cache) >= _MAX_CACHED:
            del cache[next(iter(cache))]
        cache[key] = compute()
    return cache[key]


def _tally(counter: Counter[int], row: int, sign: int) -> bool:
    """Counts up or down, and says whether anything is left."""
    counter[row] += sign
    if not counter[row]:
        del counter[row]
    return bool(counter)
