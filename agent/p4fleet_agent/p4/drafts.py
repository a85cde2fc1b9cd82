"""Entries as a user wrote them, by names that are yet to be looked up in a program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from p4fleet_agent.p4.entities import Group, Session
from p4fleet_api.resources.program import TableEntry

Values = Mapping[str, object] | Sequence[object]  # By name, or in the program's order.


@dataclass(frozen=True)
class EntryDraft:
    place: str  # Such as "routes.txt:12" or "tableEntries[3]".
    table: str
    action: str
    match: Values = ()
    params: Values = ()
    priority: int | None = None  # The highest wins.
    default: bool = False
    # In simple_switch_CLI's, the priority follows the parameters. A packet test spells keys in its own way.
    dialect: Literal["ours", "cli", "stf"] = "ours"

    @classmethod
    def of(cls, place: str, entry: TableEntry) -> "EntryDraft":
        match, params = entry.match or {}, entry.params or {}
        return cls(place, entry.table, entry.action, match, params, entry.priority, bool(entry.default))


@dataclass(frozen=True)
class Drafts:
    entries: list[EntryDraft] = field(default_factory=list)
    copies: list[tuple[str, Group | Session]] = field(default_factory=list)  # Each after its place.
