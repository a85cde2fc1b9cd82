"""What a switch holds, and what a client's updates would make of that. All of this is pure.

What the manifest gives is the manifest's: a client can read it, but neither change nor delete it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar

from p4fleet_agent.control import rules
from p4fleet_agent.control.encoder import Encoder
from p4fleet_agent.control.entities import (
    Change,
    Code,
    CounterCell,
    DigestConfig,
    Entity,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    Lasting,
    MeterCell,
    Refusal,
    RegisterCell,
    Session,
    Update,
)
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Named, Table

L = TypeVar("L", bound=Lasting)
N = TypeVar("N", bound=Named)
Key = tuple[object, ...]


def key_of(entity: Lasting | EntryKey) -> Key:
    match entity:
        case Entry() | EntryKey():
            return Entry, entity.table.name, entity.match, entity.priority
        case EntryMeter():
            return EntryMeter, key_of(entity.entry)
        case MeterCell():
            return MeterCell, entity.meter.name, entity.index
        case DigestConfig():
            return DigestConfig, entity.digest.name
    return type(entity), entity.id


@dataclass
class Plan:
    refusals: list[Refusal | None] = field(default_factory=list)  # One for each update.
    changes: dict[Key, Lasting | None] = field(default_factory=dict)  # None removes it.
    replaced: dict[Key, Lasting] = field(default_factory=dict)  # What was there before the first change.
    old_lines: dict[Key, list[str]] = field(default_factory=dict)
    new_lines: dict[Key, list[str]] = field(default_factory=dict)
    growth: Counter[str] = field(default_factory=Counter)  # By table.

    def difference(self) -> tuple[set[str], set[str]]:
        """The lines to remove, and those to add."""
        old, new = (set(chain.from_iterable(each.values())) for each in (self.old_lines, self.new_lines))
        return old - new, new - old


class Holdings:
    def __init__(self, encoder: Encoder, given: Iterable[Entry | Group | Session]) -> None:
        self.encoder = encoder
        self._own: dict[Key, Lasting] = {key_of(each): each for each in encoder.own_entries}
        self._given: dict[Key, Lasting] = {key_of(each): each for each in given}
        self._written: dict[Key, Lasting] = {}
        self._sizes = Counter(
            each.table.name for each in self._given.values() if isinstance(each, Entry) and each.match
        )
        info = encoder.info
        self._parts: dict[tuple[type[Named], int], Named] = {
            (type(each), each.id): each
            for each in (*info.tables, *info.counters, *info.registers, *info.meters)
        }
        self._may_idle: dict[str, Entry] = {}  # By line.

    @property
    def written(self) -> Mapping[Key, Lasting]:
        return self._written

    def all(self, kind: type[L]) -> Iterator[L]:
        return (each for each in (self._own | self._given | self._written).values() if isinstance(each, kind))

    def find(self, like: L) -> L | None:
        """The one with the same key."""
        found = self._written.get(key_of(like))
        return found if isinstance(found, type(like)) else None

    def entry(self, named: EntryKey) -> Entry | None:
        key = key_of(named)
        found = self._written.get(key) or self._given.get(key) or self._own.get(key)
        return found if isinstance(found, Entry) else None

    def own_part(self, part: N) -> N:
        """A client's request may have been read by the P4Info of the program before this one."""
        own = self._parts.get((type(part), part.id))
        if not isinstance(own, type(part)) or (own is not part and own != part):
            raise Refusal(Code.UNAVAILABLE, f"{part} has just changed with the program; try again")
        return own

    def check_current(self, entity: Entity) -> None:
        match entity:
            case (
                Entry(table=part) | EntryKey(part) | EntryCounts(EntryKey(part)) | EntryMeter(EntryKey(part))
            ):
                self.own_part(part)
            case CounterCell(extern) | RegisterCell(extern) | MeterCell(extern):
                self.own_part(extern)

    def idle_entry(self, line: str) -> Entry | None:
        return self._may_idle.get(line)

    def plan(self, updates: Iterable[Update]) -> Plan:
        plan = Plan()
        for change, entity in updates:
            try:
                assert isinstance(entity, Lasting | EntryKey)
                rules.check(change, entity)
                self._plan_update(plan, change, entity)
                plan.refusals.append(None)
            except Refusal as refusal:
                plan.refusals.append(refusal)
        return plan

    def commit(self, plan: Plan) -> None:
        """Once the switch has taken it."""
        for key, entity in plan.changes.items():
            for line in plan.old_lines[key]:
                self._may_idle.pop(line, None)
            if entity is None:
                self._written.pop(key, None)
            else:
                self._written[key] = entity
            if isinstance(entity, Entry) and entity.idle_timeout_ns:
                self._may_idle[plan.new_lines[key][0]] = entity
        self._sizes.update(plan.growth)

    def _plan_update(self, plan: Plan, change: Change, entity: Lasting | EntryKey) -> None:
        key = key_of(entity)
        if self._given and key in self._given:
            code = Code.ALREADY_EXISTS if change == Change.INSERT else Code.PERMISSION_DENIED
            raise Refusal(code, f"the manifest gives {rules.describe(self._given[key])}; change it there")
        match entity:
            case Entry(match=None):
                self._set(plan, key, entity)
            case EntryKey(match=None):
                self._set(plan, key, None)
            case MeterCell():
                for index in rules.indexes(entity.meter, entity.index):
                    cell = replace(entity, index=index)
                    self._set(plan, key_of(cell), cell if cell.rates else None)
            case EntryMeter():
                owner = key_of(entity.entry)
                if not (self._now(plan, owner) or owner in self._given or owner in self._own):
                    raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(entity.entry)}")
                self._set(plan, key, entity if entity.rates else None)
            case _:
                self._plan_keyed(plan, key, change, entity)

    def _plan_keyed(self, plan: Plan, key: Key, change: Change, entity: Lasting | EntryKey) -> None:
        exists = self._now(plan, key) is not None
        if exists and change == Change.INSERT:
            raise Refusal(Code.ALREADY_EXISTS, f"the switch already holds {rules.describe(entity)}")
        if not exists and change != Change.INSERT:
            raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(entity)}")
        if change == Change.DELETE or isinstance(entity, EntryKey):
            self._set(plan, key, None)
            if isinstance(entity, Entry | EntryKey):
                plan.growth[entity.table.name] -= 1
                if entity.table.meter:
                    self._set(plan, (EntryMeter, key), None)
        elif isinstance(entity, Entry) and not exists:
            self._check_room(plan, entity.table)
            self._set(plan, key, entity)
            plan.growth[entity.table.name] += 1
        else:
            self._set(plan, key, entity)

    def _check_room(self, plan: Plan, table: Table) -> None:
        if self._sizes[table.name] + plan.growth[table.name] >= table.size:
            raise Refusal(Code.RESOURCE_EXHAUSTED, f"table {table} is full, with its {table.size} entries")

    def _now(self, plan: Plan, key: Key) -> Lasting | None:
        return plan.changes[key] if key in plan.changes else self._written.get(key)

    def _set(self, plan: Plan, key: Key, new: Lasting | None) -> None:
        old = self._written.get(key)
        either = new or self._now(plan, key)
        if either is None:
            return
        plan.new_lines[key] = self._lines(new, either)
        plan.changes[key] = new
        plan.old_lines[key] = self._lines(old, either)
        if old:
            plan.replaced[key] = old

    def _lines(self, entity: Lasting | None, like: Lasting) -> list[str]:
        if entity:
            return self.encoder.lines(entity)
        if isinstance(like, Entry) and like.match is None:
            return self.encoder.lines(EntryKey(like.table, None))
        return []
