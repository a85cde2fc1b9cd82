"""Finds a part of a program by the end of its name. Each function raises ValueError with the valid choices."""

from collections.abc import Sequence
from typing import Any, TypeVar

from p4fleet_agent.p4.p4info import Named

N = TypeVar("N", bound=Named)


class Names:
    """Remembers what `find` has found, as thousands of entries have the same few names. The choices must outlive it."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int], Any] = {}

    def find(self, name: str, choices: Sequence[N], kind: str, owner: str) -> N:
        if (name, id(choices)) not in self._found:
            self._found[name, id(choices)] = find(name, choices, kind, owner)
        found: N = self._found[name, id(choices)]
        return found


def find(name: str, choices: Sequence[N], kind: str, owner: str) -> N:
    found = (
        [each for each in choices if str(each) == name]
        or [each for each in choices if means(name, each.name)]
        or [each for each in choices if any(means(name, alias) for alias in each.aliases)]
    )
    if len(found) == 1:
        return found[0]
    if found:
        raise ValueError(f'{kind} "{name}" is ambiguous in {owner}; say {" or ".join(map(str, found))}')
    raise ValueError(f'{owner} has no {kind} "{name}"; it has {", ".join(map(str, choices)) or "none"}')


def means(written: str, name: str) -> bool:
    """Whether what is written is the end of the name."""
    given, parts = written.strip().lstrip(".").split("."), name.split(".")
    if parts[0] == "*" and len(given) == len(parts):
        return given[1:] == parts[1:]
    return given == parts[-len(given) :]
