"""Writes entries as DPDK's own parser reads them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import assert_never

from p4fleet_agent.p4.entities import (
    MAX_PRIORITY,
    ActionGroup,
    Call,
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
    Rates,
    Refusal,
    Session,
    Stored,
)
from p4fleet_agent.p4.p4info import Field, P4Info, Table
from p4fleet_agent.p4.p4info_derived import with_ids_and_text
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.p4.packets import with_real_headers
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.swx import arrays, const_entries, spec

_MAX_RATE = 10**14  # Four of them name a profile, in 63 characters.


@dataclass(frozen=True)
class SwxEncoder:
    spec: str
    p4info: str  # This and the next are empty for a bare .spec.
    const_entries_text: str

    @cached_property
    def tables(self) -> list[Table]:
        tables = spec.read_tables(self.spec)
        return spec.with_source_names(tables, read_p4info(self.p4info).tables) if self.p4info else tables

    @cached_property
    def info(self) -> P4Info:
        if self.p4info:
            info = with_real_headers(read_p4info(self.p4info), spec.structs(self.spec).values())
            return replace(arrays.fitted(info, self.spec), tables=tuple(self.tables))
        return with_ids_and_text(replace(arrays.derived(self.spec), tables=tuple(self.tables)))

    @cached_property
    def _defaults(self) -> dict[str, str]:
        return spec.defaults(self.spec)

    def const_entries(self) -> list[Entry]:
        """Raises ValueError if the .spec has no place for them."""
        text = self.const_entries_text
        return const_entries.read(text, self.p4info, self.tables) if "updates" in text else []

    def _usable_const_entries(self) -> list[Entry]:
        with suppress(ValueError):  # The verdict has said so, and the user runs the program all the same.
            return self.const_entries()
        return []

    @cached_property
    def own_entries(self) -> list[Entry]:
        entries = self._usable_const_entries()
        for table in self.info.tables:
            with suppress(KeyError, ValueError):  # DPDK takes more ways to write a number than Python.
                name, *words = self._defaults[table.symbol].split()
                action = {each.symbol: each for each in table.actions}[name]
                params = tuple(int(word, 0) for word in words[1::2])
                entries.append(Entry(table, None, 0, Call(action, params)))
        return entries

    def lines(self, entity: Stored | EntryKey) -> list[str]:
        match entity:
            case Entry(idle_timeout_ns=0):
                return [_line(entity)]
            case Entry():
                raise Refusal(Code.UNIMPLEMENTED, "the SWX pipeline reports no idle entries; p4c-bm2-ss does")
            case MeterCell(meter, index, Rates() as rates):
                if not 0 < min(rates) <= max(rates) < _MAX_RATE or any(each % 1 for each in rates):
                    raise Refusal(
                        Code.OUT_OF_RANGE,
                        f"DPDK takes whole rates a second, and bursts, from 1 to {_MAX_RATE - 1}",
                    )
                return [f"@meter {meter.symbol} {index} {','.join(map(str, rates))}"]
            case EntryKey():
                return [f"{entity.table.symbol} action {self._defaults[entity.table.symbol]}"]
            case CpuPort():
                return [eal.cpu_port_line(entity.number)]
            case InitialValue():
                return []
            case QueueLimit():
                raise Refusal(Code.UNIMPLEMENTED, "the SWX pipeline has no egress queues; p4c-bm2-ss does")
            case Group() | Session():
                raise Refusal(Code.UNIMPLEMENTED, "the SWX pipeline copies no frames; p4c-bm2-ss does")
            case MeterCell() | EntryMeter() | DigestConfig() | Member() | ActionGroup():
                raise Refusal(Code.UNIMPLEMENTED, "the SWX pipeline has no such thing")
            case _:
                assert_never(entity)

    def own_lines(self) -> list[str]:
        """With each default that can change, so that it comes back when another is removed."""
        defaults = spec.defaults(self.spec, changeable=True).items()
        return [
            *(f"{table} action {call}" for table, call in defaults),
            *map(_line, self._usable_const_entries()),
        ]


def _hex(value: int, bits: int) -> str:
    return f"0x{value:0{(bits + 7) // 8 * 2}x}"  # Beyond 64 bits, DPDK wants every digit.


def _match(key: Field, value: int, other: int) -> str:
    """`other` is a mask, or the end of a range, which native/ranges.c turns into masks."""
    if key.match == "exact":
        return _hex(value, key.bits)
    if key.match == "range":
        return f"{_hex(value, key.bits)}..{_hex(other, key.bits)}"
    padding = (
        (1 << -key.bits % 8) - 1 << key.bits if key.match == "lpm" else 0
    )  # A prefix counts from the top.
    return f"{_hex(value, key.bits)}/{_hex(other | padding, key.bits)}"


def _line(entry: Entry) -> str:
    assert isinstance(entry.call, Call)
    words = [entry.table.symbol]
    if entry.match:
        words.append("match")
        words += (_match(key, *given) for key, given in zip(entry.table.keys, entry.match, strict=True))
        if entry.table.has_priorities:
            words += ["priority", str(MAX_PRIORITY - entry.priority)]  # For DPDK the lowest wins.
    words += ["action", entry.call.action.symbol]
    for field, value in zip(entry.call.action.params, entry.call.params, strict=True):
        words += [field.symbol, _hex(value, field.bits)]
    return " ".join(words)
