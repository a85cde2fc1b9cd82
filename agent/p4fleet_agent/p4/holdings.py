"""What one switch holds, and what each update makes of that.

An entity is the program's own, the manifest's or a client's. The manifest and clients may replace what the program
gives. What the manifest gives, a client can read, but neither change nor delete.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self, TypeVar, assert_never

from p4fleet_agent.p4 import records, rules
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Change,
    Code,
    CpuPort,
    DigestConfig,
    Entry,
    EntryKey,
    EntryMeter,
    Group,
    InitialValue,
    Member,
    MeterCell,
    QueueLimit,
    Refusal,
    Session,
    Stored,
    invalid,
)
from p4fleet_agent.p4.p4info import Named
from p4fleet_agent.p4.records import DELETED, Fitter, Record
from p4fleet_agent.p4.references import References, Uses, referred_by, uses_of

S = TypeVar("S", bound=Stored)
N = TypeVar("N", bound=Named)
_Shelf = tuple[
    type, str
]  # What is read and counted together: a kind of entity, and the name of its table or profile.


class _Slot(NamedTuple):
    key: str
    shelf: _Shelf
    own_lines: list[str]  # Those that the program has there, while nobody else does.


@dataclass
class Edit:
    """Some updates: what they change for the switch and for the journal, and how to take them back."""

    removed: set[str] = field(default_factory=set)  # Lines.
    added: set[str] = field(default_factory=set)
    records: list[Record] = field(default_factory=list)
    before: list[tuple[_Slot, str | None, str, Uses]] = field(default_factory=list)

    def replace_lines(self, old: Iterable[str], new: Iterable[str]) -> None:
        for line in old:
            self.added.remove(line) if line in self.added else self.removed.add(line)
        for line in new:
            self.removed.remove(line) if line in self.removed else self.added.add(line)


class Holdings:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.manifest: dict[str, str] = {}  # Records.
        self.clients: dict[str, str] = {}
        self._own = {records.key_of(each): each for each in encoder.own_entries}
        self._own_lines = set(encoder.own_lines())  # But for those that have been replaced.
        self.twin: Holdings | None = (
            None  # While it is filled beside another, equal lines share their memory.
        )
        self._references = References()
        # The lines of every entity, by its key. One of the program's own has none here.
        self._lines: defaultdict[_Shelf, dict[str, str]] = defaultdict(dict)
        for key, entry in self._own.items():
            self._lines[_shelf_of(entry)][key] = ""

    def copy(self) -> Self:
        """It shares the manifest, which must not change any more."""
        other = copy(self)
        other.clients, other._own_lines = self.clients.copy(), self._own_lines.copy()
        other._lines = defaultdict(dict, {shelf: lines.copy() for shelf, lines in self._lines.items()})
        other._references = self._references.copy()
        return other

    def __getstate__(self) -> dict[str, object]:
        """A fitter remembers objects by their addresses, which mean nothing in another process."""
        return {name: each for name, each in vars(self).items() if name != "_fitter"}

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.encoder.info)

    def lines(self) -> list[str]:
        """All of them. An item may be several lines."""
        return [
            *self._own_lines,
            *(each for shelf in self._lines.values() for each in shelf.values() if each),
        ]

    def count(self, kind: type[Stored], of: Named | None = None) -> int:
        return len(self._lines[kind, of.name if of else ""])

    def all(self, kind: type[S], of: Named | None = None) -> Iterator[S]:
        """As they are now, though each is decoded only when it is asked for. Defaults are not among the entries."""
        keys = list(self._lines[kind, of.name if of else ""])
        return map(self._decoded, keys, [self.clients.get(key) or self.manifest.get(key) for key in keys])  # type: ignore[arg-type]

    def find(self, like: S) -> S | None:
        """The one with the same key."""
        return self._at(records.key_of(like))  # type: ignore[return-value]

    def entry(self, key: EntryKey) -> Entry | None:
        found = self._at(records.key_of(key))
        return found if isinstance(found, Entry) else None

    def entries_with(self, lines: Container[str]) -> Iterator[Entry]:
        """Those with a line among these, in the tables that report idle entries."""
        for table in self.encoder.info.tables:
            for key, own in self._lines[Entry, table.name].items() if table.has_idle_timeout else ():
                if any(each in lines for each in own.splitlines()) and isinstance(
                    entry := self._at(key), Entry
                ):
                    yield entry

    def line_by_key(self, table: Named) -> dict[str, str]:
        """The line by which the switch knows each of its entries."""
        return {
            key: lines.partition("\n")[0] or self.encoder.lines(self._own[key])[0]
            for key, lines in self._lines[Entry, table.name].items()
        }

    def _at(self, key: str) -> Stored | None:
        value = self.clients.get(key) or self.manifest.get(key)
        return self._decoded(key, value) if value != DELETED and (value or key in self._own) else None

    def _decoded(self, key: str, value: str | None) -> Stored:
        return self._fitter.entity(key, value) if value else self._own[key]

    def add_to_manifest(self, entity: Stored) -> None:
        """Raises Refusal."""
        self._upsert(self.manifest, entity, None)

    def restore(self, key: str, value: str, edit: Edit | None) -> str:
        """A client's record, maybe of another program. Returns its key in this one. Raises Refusal or ValueError."""
        if value != DELETED:
            return self._upsert(self.clients, self._fitter.entity(key, value), edit, like=(key, value))
        entry = self._fitter.entry_key(key)
        if (key := records.key_of(entry)) in self._own and key not in self.manifest:
            self._check_owner(key, Change.DELETE, entry)
            self._set(self.clients, self._slot(key, entry), None, edit, DELETED)
        return key

    def forget(self, key: str, edit: Edit | None) -> None:
        """A client's record. What the program has there comes back."""
        if key in self.clients:
            self._set(self.clients, self._slot(key, self._at(key) or self._own[key]), None, edit)

    def update(self, change: Change, entity: Stored | EntryKey, edit: Edit) -> None:
        """A client's. Raises Refusal, and then nothing has changed."""
        rules.check(change, entity)
        slot = self._slot(records.key_of(entity), entity)
        self._check_owner(slot.key, change, entity)
        match entity:
            case Entry(match=None):
                self._set(self.clients, slot, entity, edit)
            case EntryKey(match=None):
                self._set(self.clients, slot, None, edit)
            case MeterCell():
                cells = {records.key_of(each): each for each in rules.each_cell(entity)}
                for key, cell in cells.items():
                    self._check_owner(key, change, cell)
                for key, cell in cells.items():
                    self._set(self.clients, self._slot(key, cell), cell if cell.rates else None, edit)
            case EntryMeter():
                self._check_fit(slot, entity)
                self._set(self.clients, slot, entity if entity.rates else None, edit)
            case (
                Entry()
                | EntryKey()
                | Member()
                | ActionGroup()
                | Group()
                | Session()
                | DigestConfig()
                | CpuPort()
                | QueueLimit()
                | InitialValue()
            ):
                self._update_keyed(slot, change, entity, edit)
            case _:
                assert_never(entity)

    def undo(self, edit: Edit) -> None:
        for before in reversed(edit.before):
            self._put(self.clients, *before)

    def _update_keyed(self, slot: _Slot, change: Change, entity: Stored | EntryKey, edit: Edit) -> None:
        exists = slot.key in self._lines[slot.shelf]
        if exists and change == Change.INSERT:
            raise Refusal(Code.ALREADY_EXISTS, f"the switch already holds {rules.describe(entity)}")
        if not exists and change != Change.INSERT:
            raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(entity)}")
        if change == Change.DELETE or isinstance(entity, EntryKey):
            self._references.check_unused(slot.key)
            if isinstance(entity, Entry | EntryKey) and entity.table.meter:
                meter = EntryMeter(EntryKey(*entity[:3]), None)
                self._check_owner(records.key_of(meter), change, meter)
                self.forget(records.key_of(meter), edit)
            self._set(self.clients, slot, None, edit, DELETED if slot.key in self._own else None)
        else:
            if isinstance(entity, ActionGroup) and (self.find(entity) or entity).max_size != entity.max_size:
                raise invalid(f"the max_size of {rules.describe(entity)} cannot change")
            self._check_fit(slot, entity)
            self._set(self.clients, slot, entity, edit)

    def _upsert(
        self, owner: dict[str, str], entity: Stored, edit: Edit | None, like: Record = ("", None)
    ) -> str:
        """Where its text is `like`'s, the two share their memory."""
        rules.check(Change.MODIFY, entity)
        key = records.key_of(entity)
        slot = self._slot(like[0] if key == like[0] else key, entity)
        self._check_owner(key, Change.MODIFY, entity)
        self._check_fit(slot, entity)
        self._set(owner, slot, entity, edit, like[1])
        return slot.key

    def _check_owner(self, key: str, change: Change, entity: Stored | EntryKey) -> None:
        if key in self.manifest:
            code = Code.ALREADY_EXISTS if change == Change.INSERT else Code.PERMISSION_DENIED
            raise Refusal(code, f"the manifest gives {rules.describe(entity)}; change it there")
        if isinstance(entity, Entry | EntryKey) and key in self._own and self._own[key].is_const:
            code = Code.ALREADY_EXISTS if change == Change.INSERT else Code.PERMISSION_DENIED
            raise Refusal(code, f"the program gives {rules.describe(entity)} as const")

    def _check_fit(self, slot: _Slot, entity: Stored) -> None:
        """That there is room for it, and that what it refers to is there."""
        profile = entity.profile if isinstance(entity, Member | ActionGroup) else None
        if isinstance(entity, Entry) and entity.match:
            table, profile, shelf = entity.table, entity.table.profile, self._lines[slot.shelf]
            if len(shelf) >= table.size and slot.key not in shelf:
                message = f"table {table} has room for {table.size} entries, and is full; raise its size"
                raise Refusal(Code.RESOURCE_EXHAUSTED, message)
        for needed in (
            [entity.entry] if isinstance(entity, EntryMeter) else referred_by(entity) if profile else ()
        ):
            if records.key_of(needed) not in self._lines[_shelf_of(needed)]:
                raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(needed)}")
        if profile:
            self._references.check_room(slot.key, entity, profile)

    def _slot(self, key: str, entity: Stored | EntryKey) -> _Slot:
        is_default = isinstance(entity, Entry | EntryKey) and entity.match is None
        own = EntryKey(entity.table, None) if is_default else self._own.get(key)  # type: ignore[union-attr]
        return _Slot(key, _shelf_of(entity), self.encoder.lines(own) if own else [])

    def _set(
        self,
        owner: dict[str, str],
        slot: _Slot,
        entity: Stored | None,
        edit: Edit | None,
        text: str | None = None,
    ) -> None:
        """`text` is the value with no entity. With one, it is kept if it is equal, so as to share its memory."""
        lines, value = (self.encoder.lines(entity), records.value_of(entity)) if entity else ([], text)
        old_value, old_lines = owner.get(slot.key), self._lines[slot.shelf].get(slot.key, "")
        if edit and value != old_value:
            edit.before.append((slot, old_value, old_lines, self._references.by_user.get(slot.key, {})))
            edit.records.append((slot.key, value))
            edit.replace_lines(
                old_lines.splitlines() if old_value else slot.own_lines, lines if value else slot.own_lines
            )
        self._put(owner, slot, text if value == text else value, "\n".join(lines), uses_of(entity))

    def _put(self, owner: dict[str, str], slot: _Slot, value: str | None, lines: str, uses: Uses) -> None:
        shelf = self._lines[slot.shelf]
        known = self.twin._lines[slot.shelf].get(slot.key) if self.twin else None
        shelf[slot.key] = known if known == lines else lines
        self._references.put(slot.key, uses)
        if value:
            owner[slot.key] = value
            self._own_lines.difference_update(slot.own_lines)
        else:
            owner.pop(slot.key, None)
            self._own_lines.update(slot.own_lines)
        if value == DELETED or not (value or slot.key in self._own):
            del shelf[slot.key]


def _shelf_of(entity: Stored | EntryKey) -> _Shelf:
    if isinstance(entity, Entry | EntryKey):
        return Entry if entity.match else EntryKey, entity.table.name
    return type(entity), entity.profile.name if isinstance(entity, Member | ActionGroup) else ""
