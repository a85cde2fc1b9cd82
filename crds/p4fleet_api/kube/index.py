"""Finds a mirror's objects by something other than their name."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from p4fleet_api.kube.mirror import Key, Mirror

T = TypeVar("T")


class Index(Generic[T]):
    """Make it before the mirror runs, and before the listeners that read it."""

    def __init__(self, mirror: Mirror[T], headings: Callable[[T], Iterable[str]]) -> None:
        self._headings = headings
        self._under: dict[str, dict[Key, T]] = {}
        mirror.listeners.append(self._on_change)

    def __getitem__(self, heading: str) -> list[T]:
        return list(self._under.get(heading, {}).values())

    def headings(self) -> set[str]:
        return set(self._under)

    def _on_change(self, key: Key, old: T | None, new: T | None) -> None:
        for heading in set(self._headings(old)) if old else ():
            del self._under[heading][key]
            if not self._under[heading]:
                del self._under[heading]
        if new:
            for heading in self._headings(new):
                self._under.setdefault(heading, {})[key] = new
