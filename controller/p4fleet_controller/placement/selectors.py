"""Kubernetes's selectors and tolerations. All are tuples, so equal ones share cached results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

Labels = Mapping[str, str]
Label = tuple[str, str]
T = TypeVar("T")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or len(self.values) != 1 or not all(map(_INTEGER.fullmatch, (value, *self.values))):
            return False
        bound = int(self.values[0])
        return int(value) > bound if self.operator == "Gt" else int(value) < bound


Selector = tuple[Requirement, ...]


def equal_to(labels: Labels) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in labels.items())


def selects(selector: Selector, labels: Labels) -> bool:
    return all(requirement.holds(labels) for requirement in selector)


class NodeTerm(NamedTuple):
    labels: Selector = ()
    fields: Selector = ()

    def selects(self, name: str, labels: Labels) -> bool:
        """An empty term selects no node."""
        return any(self) and selects(self.labels, labels) and selects(self.fields, {"metadata.name": name})


class PeerSelector(NamedTuple):
    """Picks workloads by namespace and label. Without a label selector it picks none."""

    labels: Selector | None
    namespaces: frozenset[str]
    namespace_labels: Selector | None = None

    def selects(self, namespace: str, labels: Labels, namespaces: Mapping[str, Labels]) -> bool:
        if self.labels is None or not selects(self.labels, labels):
            return False
        if namespace in self.namespaces:
            return True
        return self.namespace_labels is not None and selects(
            self.namespace_labels, namespaces.get(namespace, {})
        )

    @property
    def anchor(self) -> Label | None:
        """A label that every selected workload carries, if there is one."""
        for key, operator, values in self.labels or ():
            if operator == "In" and len(values) == 1:
                return key, values[0]
        return None


class ByLabel(Generic[T]):
    """Files things under a label (or None, for "any"), to find candidates without a scan."""

    def __init__(self) -> None:
        self._filed: defaultdict[Label | None, set[T]] = defaultdict(set)

    def add(self, label: Label | None, item: T) -> None:
        self._filed[label].add(item)

    def remove(self, label: Label | None, item: T) -> None:
        self._filed[label].discard(item)
        if not self._filed[label]:
            del self._filed[label]

    def under(self, *labels: Label | None) -> Iterator[T]:
        for label in labels:
            yield from self._filed.get(label, ())


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


class Toleration(NamedTuple):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


def tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or each.value == taint.value)
        for each in tolerations
    )
