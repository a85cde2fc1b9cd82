"""A compiled program's tables, and an entry that fits one.

Names are those of the P4 source. A first part of `*` stands for one that the compiler did not keep.
"""

from dataclasses import dataclass

from p4fleet_agent.errors import DeployError
from p4fleet_api.resources.conditions import Reason


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    match: str = "exact"  # A parameter has no other.


@dataclass(frozen=True)
class Action:
    name: str
    switch_name: str
    params: tuple[Field, ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    switch_name: str
    keys: tuple[Field, ...]
    actions: tuple[Action, ...]
    size: int
    fixed_default: bool = False
    unsupported: str | None = None  # Why the switch cannot take entries for it.


@dataclass(frozen=True)
class Entry:
    table: Table
    match: tuple[tuple[int, int], ...] | None  # A value and a mask for each key; None sets the default.
    priority: int
    action: Action
    params: tuple[int, ...]


def invalid(message: str) -> DeployError:
    return DeployError(Reason.INVALID_ENTRY, message)
