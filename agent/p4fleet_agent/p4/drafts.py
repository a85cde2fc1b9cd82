"""Entries as a user wrote them, by names that are yet to be looked up in a program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from p4fleet_agent.p4.entities import Group, GroupId, MemberId, QueueLimit, Rates, Session
from p4fleet_api.resources.program_spec import TableEntry

Values = Mapping[str, object] | Sequence[object]  # By name, or in the program's order.


class CallDraft(NamedTuple):
    action: str
    params: Values
    weight: int = 1


@dataclass(frozen=True)
class EntryDraft:
    place: str  # Such as "routes.txt:12" or "tableEntries[3]".
    table: str
    action: str | Sequence[CallDraft] | MemberId | GroupId
    match: Values = ()
    params: Values = ()
    priority: int | None = None  # The highest wins.
    default: bool = False
    # In simple_switch_CLI's, the priority follows the parameters. A packet test spells keys in its own way.
    # Runtime JSON may have a negative number, for an int<N>.
    dialect: Literal["ours", "json", "cli", "stf"] = "ours"

    @classmethod
    def of(cls, place: str, entry: TableEntry) -> "EntryDraft":
        match, params = entry.match or {}, entry.params or {}
        action = entry.action or [
            CallDraft(each.action, each.params or {}, each.weight) for each in entry.actions or ()
        ]
        return cls(place, entry.table, action, match, params, entry.priority, bool(entry.default))


@dataclass(frozen=True)
class ProfileDraft:
    """A member of an action profile, or a group with the ids of its members."""

    place: str
    profile: str
    id: int
    content: CallDraft | list[int]


@dataclass(frozen=True)
class MeterDraft:
    place: str
    meter: str
    cell: int | None  # None means all. For a direct meter, it is the handle of an entry.
    rates: Rates


@dataclass(frozen=True)
class RegisterDraft:
    place: str
    register: str
    cell: int
    value: object


@dataclass(frozen=True)
class Drafts:
    entries: list[EntryDraft] = field(default_factory=list)
    # Each after its place.
    settings: list[tuple[str, Group | Session | QueueLimit]] = field(default_factory=list)
    in_profiles: list[ProfileDraft] = field(default_factory=list)
    # Of two for one cell, the later counts.
    cells: list[MeterDraft | RegisterDraft] = field(default_factory=list)
