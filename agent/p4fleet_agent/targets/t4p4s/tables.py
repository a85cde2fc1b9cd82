"""Writes entries as t4p4s holds them in memory; native/entries.c reads the lines.

Whatever t4p4s could not match is refused here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Action, Field, Table
from p4fleet_agent.errors import InvalidEntry
from p4fleet_api.model import Model

_MAX_KEY = 128  # Bytes.
_MAX_ENTRY = 255  # Bytes. t4p4s keeps the size of an entry in one byte.
_MAX_ENTRIES = 100_000
_LPM_GROUPS = 256  # How many /24 networks may hold longer prefixes.


class _ActionLayout(Model):
    symbol: str
    params: list[tuple[str, int]]  # Each as t4p4s's compiler has renamed it, and its width.


class _TableLayout(Model):
    name: str
    symbol: str
    plain_keys: bool
    has_entries: bool
    actions: dict[str, _ActionLayout]
    default_action: str
    default_params: list[str]

    def fitted(self, table: Table) -> Table:
        actions = tuple(self._fitted_action(each) for each in table.actions if each.name in self.actions)
        unsupported = table.unsupported or self._hindrance(table.keys, actions)
        size = min(table.size, _MAX_ENTRIES)
        return replace(table, symbol=self.symbol, actions=actions, size=size, unsupported=unsupported)

    def _fitted_action(self, action: Action) -> Action:
        own = self.actions[action.name]
        pairs = zip(action.params, own.params, strict=True)
        params = tuple(replace(param, aliases=(name,), bits=bits) for param, (name, bits) in pairs)
        return replace(action, symbol=own.symbol, params=params)

    def _hindrance(self, keys: Sequence[Field], actions: Sequence[Action]) -> str | None:
        kinds = [key.match for key in keys]
        if self.has_entries:
            return "on t4p4s, a table that has entries in the program takes no others"
        if unknown := set(kinds) - {"exact", "lpm"}:
            return (
                f"on t4p4s, entries cannot set {unknown.pop()} keys; use const entries, or the SWX pipeline"
            )
        if not self.plain_keys or any(key.bits > 32 and key.bits % 8 for key in keys):
            return "on t4p4s, entries can set only keys that are whole fields, of whole bytes if over 32 bits"
        if sum(_bytes_of(key.bits) for key in keys) > _MAX_KEY:
            return f"its key is over {_MAX_KEY} bytes"
        if any(sum(_bytes_of(param.bits) + 3 for param in each.params) > _MAX_ENTRY - 4 for each in actions):
            return "the parameters of one of its actions are too wide for t4p4s"
        if "lpm" in kinds and len(keys) > 1:
            return "t4p4s matches by prefix correctly only in a table with that one key"
        return None

    def default_line(self) -> str:
        """t4p4s itself would set the program's default with all parameters 0."""
        action = self.actions[self.default_action]
        pairs = zip(self.default_params, action.params, strict=True)
        params = (_value(int(value, 0) % (1 << bits), bits) for value, (_, bits) in pairs)
        return " ".join([self.symbol, "0", "-", action.symbol, *params])


class Layout(Model):
    """What native/describe.py wrote."""

    tables: list[_TableLayout]

    def fitted(self, p4info: Sequence[Table]) -> list[Table]:
        layouts = {each.name: each for each in self.tables}
        return [layouts[table.name].fitted(table) for table in p4info if table.name in layouts]

    def encode(self, given: Sequence[Entry]) -> list[str]:
        """With each default that is not given, so that removing a given one brings the program's back."""
        entries = list(_without_prefix_zero(given))
        _check_room(entries)
        defaults = {entry.table.symbol for entry in entries if entry.match is None}
        lines = [table.default_line() for table in self.tables if table.symbol not in defaults]
        return lines + [_line(entry) for entry in entries]


def _bytes_of(bits: int) -> int:
    return (bits + 7) // 8


def _value(value: int, bits: int) -> str:
    return value.to_bytes(_bytes_of(bits), "little" if bits <= 32 else "big").hex()


def _is_lpm(entry: Entry) -> bool:
    return bool(entry.match) and entry.table.keys[0].match == "lpm"


def _without_prefix_zero(entries: Sequence[Entry]) -> Iterator[Entry]:
    """DPDK has no /0, so that becomes two halves, where those are not given."""
    given = {(entry.table.name, entry.match) for entry in entries}
    for entry in entries:
        if entry.match == ((0, 0),) and entry.table.keys[0].bits >= 32:
            top = 1 << (entry.table.keys[0].bits - 1)
            halves = (replace(entry, match=((value, top),)) for value in (0, top))
            yield from (half for half in halves if (half.table.name, half.match) not in given)
        else:
            yield entry


def _check_room(entries: Sequence[Entry]) -> None:
    counts, networks = Counter[str](), dict[str, set[int]]()
    for entry in entries:
        if not entry.match or not _is_lpm(entry):
            continue
        table, (value, mask) = entry.table, entry.match[0]
        counts[table.name] += 1
        if counts[table.name] > table.size:
            raise InvalidEntry(
                f"{entry.place}: table {table} is one entry too small, as t4p4s needs two for a /0"
            )
        if table.keys[0].bits <= 32 and mask & 0xFF:
            networks.setdefault(table.name, set()).add(value >> 8)
            if len(networks[table.name]) > _LPM_GROUPS:
                room = f"prefixes over /24 in only {_LPM_GROUPS} networks"
                raise InvalidEntry(f"{entry.place}: in table {table}, t4p4s has room for {room}")


def _line(entry: Entry) -> str:
    keys, prefix = entry.table.keys, 0
    if entry.match and _is_lpm(entry):  # A narrow key sits at the low end of 32 bits.
        prefix = entry.match[0][1].bit_count() + max(32 - keys[0].bits, 0)
    key = "".join(_value(value, key.bits) for key, (value, _) in zip(keys, entry.match or (), strict=False))
    params = (_value(value, each.bits) for each, value in zip(entry.action.params, entry.params, strict=True))
    return " ".join([entry.table.symbol, str(prefix), key or "-", entry.action.symbol, *params])
