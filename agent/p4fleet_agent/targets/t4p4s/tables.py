"""Writes entries as t4p4s holds them in memory; native/entries.c reads the lines.

Whatever t4p4s could not match is refused here.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Action, Table
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.targets.base import Contents
from p4fleet_api.model import Model

_MAX_KEY = 128  # Bytes.
_MAX_ENTRY = 255  # Bytes. t4p4s keeps the size of an entry in one byte.
_MAX_ENTRIES = 100_000
_MAX_TERNARY_ROWS = 65_536
_LPM_GROUPS = 256  # How many /24 networks may hold longer prefixes.
_WRITTEN_FOR_T4P4S = "in a program that assigns egress_port"

_Match = tuple[tuple[int, int], ...]


class _Row(NamedTuple):
    place: str
    match: _Match
    call: str  # The action and its parameters.


class _ActionLayout(Model):
    symbol: str
    params: list[tuple[str, int]]  # Each as t4p4s's compiler has renamed it, and its width.


class _Call(Model):
    action: str
    params: list[str]
    match: list[tuple[str, str]] = []


class _TableLayout(Model):
    name: str
    symbol: str
    keys: list[tuple[int, str]]  # The width and the kind of match.
    lookup: Literal["exact", "lpm", "ternary"]
    size: int
    plain_keys: bool
    has_entries: bool
    entries: list[_Call]  # The program's own, the winner first.
    actions: dict[str, _ActionLayout]
    default: _Call

    def fitted(self, table: Table, repaired: bool) -> Table:
        actions = tuple(self._fitted_action(each) for each in table.actions if each.name in self.actions)
        keys = tuple(replace(key, bits=bits) for key, (bits, _) in zip(table.keys, self.keys, strict=True))
        unsupported = table.unsupported or (None if repaired else self._hindrance())
        if self.has_entries:
            unsupported = unsupported or "on t4p4s, a table that has entries in the program takes no others"
        size = min(table.size, _MAX_ENTRIES)
        return replace(
            table, symbol=self.symbol, keys=keys, actions=actions, size=size, unsupported=unsupported
        )

    def _fitted_action(self, action: Action) -> Action:
        own = self.actions[action.name]
        pairs = zip(action.params, own.params, strict=True)
        return replace(
            action, params=tuple(replace(param, aliases=(name,), bits=bits) for param, (name, bits) in pairs)
        )

    def _hindrance(self) -> str | None:
        """Where t4p4s makes the keys itself."""
        if unknown := {kind for _, kind in self.keys} - {"exact", "lpm"}:
            return f"{_WRITTEN_FOR_T4P4S}, entries cannot set {unknown.pop()} keys"
        if not self.plain_keys or any(bits > 32 and bits % 8 for bits, _ in self.keys):
            return f"{_WRITTEN_FOR_T4P4S}, entries can set only keys that are whole fields, of whole bytes if over 32 bits"
        if self.lookup == "ternary":
            return (
                f"{_WRITTEN_FOR_T4P4S}, t4p4s matches by prefix correctly only in a table with that one key"
            )
        if sum(_bytes_of(bits) for bits, _ in self.keys) > _MAX_KEY:
            return f"its key is over {_MAX_KEY} bytes"
        if any(
            sum(_bytes_of(bits) + 3 for _, bits in each.params) > _MAX_ENTRY - 4
            for each in self.actions.values()
        ):
            return "the parameters of one of its actions are too wide for t4p4s"
        return None

    def _call(self, action: str, params: Sequence[int]) -> str:
        own = self.actions[action]
        return " ".join(
            [own.symbol, *(_value(value, bits) for value, (_, bits) in zip(params, own.params, strict=True))]
        )

    def _own_row(self, entry: _Call) -> _Row:
        match = tuple((int(first, 0), int(second, 0)) for first, second in entry.match)
        return _Row(
            "the program's entries", match, self._call(entry.action, [int(each, 0) for each in entry.params])
        )

    def lines(self, given: Sequence[Entry]) -> list[str]:
        """With the program's default unless one is given: t4p4s itself would set it with all parameters 0."""
        ranked = sorted(given, key=lambda each: (-each.priority, -self._prefix_bits(each.match or ())))
        rows = [
            _Row(each.place, each.match or (), self._call(each.action.name, each.params)) for each in ranked
        ]
        default = next((row for row in rows if not row.match), self._own_row(self.default))
        keyed = [row for row in rows if row.match] + [self._own_row(each) for each in self.entries]
        if self.entries and all(kind in ("exact", "lpm") for _, kind in self.keys):
            keyed.sort(key=lambda row: -self._prefix_bits(row.match))
        first_of_each = list({row.match: row for row in reversed(keyed)}.values())
        encode = {"exact": self._exact, "lpm": self._lpm, "ternary": self._ternary}[self.lookup]
        words = encode(keyed if self.lookup == "ternary" else first_of_each[::-1])
        return [f"{self.symbol} {line}" for line in (f"0 - {default.call}", *words)]

    def _prefix_bits(self, match: _Match) -> int:
        return sum(
            mask.bit_count() for (_, mask), (_, kind) in zip(match, self.keys, strict=False) if kind == "lpm"
        )

    def _key(self, values: Sequence[int]) -> str:
        return "".join(_value(value, bits) for value, (bits, _) in zip(values, self.keys, strict=True))

    def _exact(self, rows: Sequence[_Row]) -> Iterator[str]:
        for row in rows:
            yield f"0 {self._key([value for value, _ in row.match])} {row.call}"

    def _lpm(self, rows: Sequence[_Row]) -> Iterator[str]:
        bits, networks, count = self.keys[0][0], set(), 0
        taken = {row.match[0] for row in rows}
        for row in rows:
            prefixes = [row.match[0]]
            if prefixes == [(0, 0)] and bits >= 32:  # DPDK has no /0, so that becomes two halves.
                top = 1 << (bits - 1)
                prefixes = [half for half in ((0, top), (top, top)) if half not in taken]
            for value, mask in prefixes:
                networks |= {value >> 8} if bits <= 32 and mask & 0xFF else set()
                count += 1
                if count > self.size:
                    raise InvalidEntry(
                        f"{row.place}: table {self.name} is one entry too small, as t4p4s needs two for a /0"
                    )
                if len(networks) > _LPM_GROUPS:
                    room = f"prefixes over /24 in only {_LPM_GROUPS} networks"
                    raise InvalidEntry(f"{row.place}: in table {self.name}, t4p4s has room for {room}")
                # A narrow key sits at the low end of 32 bits.
                yield f"{mask.bit_count() + max(32 - bits, 0)} {self._key([value])} {row.call}"

    def _ternary(self, rows: Sequence[_Row]) -> Iterator[str]:
        number = 0
        for row in rows:
            choices = [
                list(_prefixes_in(*pair, bits)) if kind == "range" else [pair]
                for pair, (bits, kind) in zip(row.match, self.keys, strict=True)
            ]
            if number + math.prod(map(len, choices)) > _MAX_TERNARY_ROWS:
                room = f"{_MAX_TERNARY_ROWS} rows, and a range takes up to two for each of its bits"
                raise InvalidEntry(f"{row.place}: in table {self.name}, t4p4s has room for {room}")
            for pairs in itertools.product(*choices):
                values, masks = zip(*pairs, strict=True)
                number += 1
                yield f"{number:05} {self._key(values)}{self._key(masks)} {row.call}"


class Layout(Model):
    """What native/describe.py wrote."""

    repaired: bool
    tables: list[_TableLayout]

    def fitted(self, p4info: Sequence[Table]) -> list[Table]:
        layouts = {each.name: each for each in self.tables}
        return [layouts[table.name].fitted(table, self.repaired) for table in p4info if table.name in layouts]

    def encode(self, contents: Contents, has_controller: bool) -> list[str]:
        """A controller of t4p4s's has every table to itself, but for those with const entries."""
        for session in contents.sessions:
            raise InvalidEntry(f"{session.place}: t4p4s has no clone sessions; p4c-bm2-ss does")
        lines = []
        for group in contents.groups:
            if not self.repaired:
                raise InvalidEntry(f"{group.place}: t4p4s has no multicast groups {_WRITTEN_FOR_T4P4S}")
            lines.append(
                " ".join(["+", str(group.id), *(f"{port}:{instance}" for port, instance in group.replicas)])
            )
        for table in self.tables:
            if table.entries or not has_controller:
                lines += table.lines([each for each in contents.entries if each.table.symbol == table.symbol])
        return lines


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
