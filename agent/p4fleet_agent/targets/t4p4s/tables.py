"""Writes entries as t4p4s holds them in memory; native/entries.c reads the lines.

Whatever t4p4s could not match is refused here.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, assert_never

from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    ActionGroup,
    Call,
    Choice,
    Entry,
    EntryKey,
    GroupId,
    Member,
    MemberId,
    OneShot,
)
from p4fleet_agent.p4.p4info import Action, Table
from p4fleet_api.model import Model, digest

_MAX_KEY = 128  # Bytes.
_MAX_ENTRIES = 100_000
_MAX_TERNARY_ROWS = 65_536
_ROOM_FOR_ROWS = f"{_MAX_TERNARY_ROWS} rows, and a range takes up to two for each of its bits"
OUTDATED = "an earlier release has built this switch without that; edit the program"

_Match = tuple[tuple[int, int], ...]


class _ActionLayout(Model):
    symbol: str
    params: list[tuple[str, int]]  # Each as t4p4s's compiler has renamed it, and its width.


class _Call(Model):
    action: str
    params: list[str]
    match: list[tuple[str, str]] = []

    @property
    def pairs(self) -> _Match:
        return tuple((int(first, 0), int(second, 0)) for first, second in self.match)

    @property
    def values(self) -> tuple[int, ...]:
        return tuple(int(each, 0) for each in self.params)


class _TableLayout(Model):
    name: str
    symbol: str
    keys: list[tuple[int, str]]  # The width and the kind of match.
    lookup: Literal["exact", "lpm", "ternary"]
    size: int
    has_entries: bool
    plain_keys: bool = True  # See Layout.repaired.
    entries: list[_Call]  # The program's own, the winner first.
    actions: dict[str, _ActionLayout]
    default: _Call

    @property
    def is_plain(self) -> bool:
        kinds = {kind for _, kind in self.keys}
        return self.plain_keys and self.lookup != "ternary" and kinds <= {"exact", "lpm"}

    def fitted(self, table: Table) -> Table:
        actions = tuple(self._fitted_action(each) for each in table.actions if each.name in self.actions)
        keys = tuple(replace(key, bits=bits) for key, (bits, _) in zip(table.keys, self.keys, strict=True))
        unsupported = table.unsupported
        if self.has_entries:
            unsupported = unsupported or "on t4p4s, a table that has entries in the program takes no others"
        size = min(table.size, _MAX_ENTRIES)
        return replace(
            table,
            symbol=self.symbol,
            keys=keys,
            actions=actions,
            size=size,
            unsupported=unsupported,
            profile=table.profile and replace(table.profile, actions=actions, unsupported=None),
        )

    def _fitted_action(self, action: Action) -> Action:
        own = self.actions[action.name]
        pairs = zip(action.params, own.params, strict=True)
        return replace(
            action, params=tuple(replace(param, aliases=(name,), bits=bits) for param, (name, bits) in pairs)
        )

    def _call(self, action: str, params: Sequence[int]) -> str:
        own = self.actions[action]
        return " ".join(
            [own.symbol, *(_value(value, bits) for value, (_, bits) in zip(params, own.params, strict=True))]
        )

    def own_entries(self, table: Table) -> list[Entry]:
        """Of two with the same key, only the first can ever match."""
        actions = {each.name: each for each in table.actions}
        calls: dict[_Match, tuple[int, _Call]] = {}
        for rank, call in enumerate([*self.entries, self.default]):
            calls.setdefault(call.pairs, (len(self.entries) - rank if table.has_priorities else 0, call))
        return [
            Entry(table, match or None, priority, Call(actions[call.action], call.values))
            for match, (priority, call) in calls.items()
            if call.action in actions
        ]

    def default_line(self) -> str:
        return f"{self.symbol} 0 - {self._call(self.default.action, self.default.values)}"

    def entry_lines(self, entry: Entry) -> list[str]:
        """Raises ValueError."""
        timeout = f"~{-(-entry.idle_timeout_ns // 10**6)} " if entry.idle_timeout_ns else ""
        call = timeout + self._choice(entry.call)
        return (
            self._lines(entry.match, entry.priority, call) if entry.match else [f"{self.symbol} 0 - {call}"]
        )

    def _choice(self, choice: Choice) -> str:
        """native/calls.c reads it."""
        match choice:
            case Call():
                return self._call(choice.action.name, choice.params)
            case MemberId():
                return f"=1 @{self.symbol}/member{choice.id}"
            case GroupId():
                return f"=1 @{self.symbol}/group{choice.id}"
            case OneShot():
                return f"={_options([(self._choice(call), weight) for call, weight in choice.calls])}"
            case _:
                assert_never(choice)

    def member_line(self, member: Member) -> str:
        assert member.call
        return f"@ {self.symbol}/member{member.id} 1 {self._choice(member.call)}"

    def group_line(self, group: ActionGroup) -> str:
        members = [(f"@{self.symbol}/member{number}", weight) for number, weight in group.members]
        return f"@ {self.symbol}/group{group.id} {_options(members)}"

    def name_of_entry(self, entry: EntryKey) -> str:
        """Enough of its line to find its cells."""
        return self._lines(entry.match or (), entry.priority, "-")[0]

    def own_lines(self) -> list[str]:
        """Raises ValueError."""
        has_priorities = any(kind not in ("exact", "lpm") for _, kind in self.keys)
        ranked = reversed([(len(self.entries) - rank, call) for rank, call in enumerate(self.entries)])
        lines = [self.default_line()]
        for priority, call in {call.pairs: (priority, call) for priority, call in ranked}.values():
            lines += self._lines(call.pairs, priority * has_priorities, self._call(call.action, call.values))
        return lines

    def _lines(self, match: _Match, priority: int, call: str) -> list[str]:
        if self.lookup == "ternary":
            return [f"{self.symbol} {row} {call}" for row in self._ternary_rows(match, priority)]
        # A narrow key sits at the low end of 32 bits.
        length = match[0][1].bit_count() + max(32 - self.keys[0][0], 0) if self.lookup == "lpm" else 0
        return [f"{self.symbol} {length} {self._key([value for value, _ in match])} {call}"]

    def _key(self, values: Sequence[int]) -> str:
        return "".join(_value(value, bits) for value, (bits, _) in zip(values, self.keys, strict=True))

    def _ternary_rows(self, match: _Match, priority: int) -> Iterator[str]:
        """Their place sorts them by priority and then by prefix, and ends in what tells the entry from others."""
        keys = list(zip(match, self.keys, strict=True))
        prefix = sum(mask.bit_count() for (_, mask), (_, kind) in keys if kind == "lpm")
        place = f"{MAX_PRIORITY - priority:010}{_MAX_KEY * 8 - prefix:04}{digest(str(match))[:14]}"
        choices = [
            list(_prefixes_in(*pair, bits)) if kind == "range" else [pair] for pair, (bits, kind) in keys
        ]
        if math.prod(map(len, choices)) > _MAX_TERNARY_ROWS:
            raise ValueError(f"in table {self.name}, t4p4s has room for {_ROOM_FOR_ROWS}")
        for pairs in itertools.product(*choices):
            values, masks = zip(*pairs, strict=True)
            yield f"{place} {self._key(values)}{self._key(masks)}"


class Layout(Model):
    """What native/describe.py wrote."""

    by_egress_port: bool = False
    repaired: bool = True  # Not in a switch that an earlier release has built from t4p4s's own code.
    tables: list[_TableLayout]
    arrays: dict[
        str, str
    ] = {}  # The symbols of the counters, registers and meters that the channel can reach.
    digests: dict[str, list[int]] = {}  # The widths of their fields. The switch knows each by its place here.
    headers: list[dict[str, int]] = []  # The widths of each one's fields.

    def of(self, table: Table) -> _TableLayout:
        return next(each for each in self.tables if each.symbol == table.symbol)

    def fitted(self, p4info: Sequence[Table]) -> list[Table]:
        layouts = {each.name: each for each in self.tables}
        tables = [layouts[table.name].fitted(table) for table in p4info if table.name in layouts]
        return [
            each if self.repaired or layouts[each.name].is_plain else replace(each, unsupported=OUTDATED)
            for each in tables
        ]


def _options(weighted: Sequence[tuple[str, int]]) -> str:
    """With the least weights that give these shares, as for BMv2, so that a flow takes the same way on both."""
    unit = math.gcd(*(weight for _, weight in weighted))
    return ",".join(f"{weight // unit} {choice}" for choice, weight in weighted)


def _bytes_of(bits: int) -> int:
    return (bits + 7) // 8


def _value(value: int, bits: int) -> str:
    return value.to_bytes(_bytes_of(bits), "little" if bits <= 32 else "big").hex()


def _prefixes_in(low: int, high: int, bits: int) -> Iterator[tuple[int, int]]:
    """Values and masks that together match just this range."""
    while low <= high:
        size = min(low & -low or 1 << bits, 1 << (high - low + 1).bit_length() - 1)
        yield low, (1 << bits) - size
        low += size
