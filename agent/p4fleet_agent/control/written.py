"""What a user wants in a switch, as written: not yet checked against any program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from p4fleet_api.resources.program import Replicated, TableEntry

MAX_PRIORITY = 2**31 - 1  # P4Runtime's.
Values = Mapping[str, object] | Sequence[object]  # By name, or in the program's order.


@dataclass(frozen=True)
class WrittenEntry:
    place: str  # Such as "routes.txt:12" or "tableEntries[3]".
    table: str
    action: str
    match: Values = ()
    params: Values = ()
    priority: int | None = None  # The highest wins.
    default: bool = False
    from_cli: bool = False  # Its priority follows its parameters, and bits outside a mask do not count.
    from_stf: bool = False  # Its keys are spelled as in a packet test.

    @classmethod
    def of(cls, place: str, entry: TableEntry) -> "WrittenEntry":
        match, params = entry.match or {}, entry.params or {}
        return cls(place, entry.table, entry.action, match, params, entry.priority, bool(entry.default))


@dataclass(frozen=True)
class Copies:
    """A multicast group, or a clone session."""

    place: str
    id: int
    replicas: tuple[tuple[int, int], ...]  # Each is a port and an instance.
    max_bytes: int = 0  # Of a clone. 0 is all of it.

    @classmethod
    def of(cls, place: str, given: Replicated) -> "Copies":
        replicas = [(each.port, each.instance) for each in given.replicas or ()]
        return cls(place, given.id, tuple(replicas or [(port, 0) for port in given.ports or ()]))


@dataclass(frozen=True)
class Written:
    entries: list[WrittenEntry] = field(default_factory=list)
    groups: list[Copies] = field(default_factory=list)
    sessions: list[Copies] = field(default_factory=list)
