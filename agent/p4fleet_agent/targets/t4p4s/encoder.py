"""One program of t4p4s's, as a client sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import assert_never

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Code,
    CpuPort,
    DigestConfig,
    Entry,
    EntryKey,
    EntryMeter,
    Group,
    Member,
    MeterCell,
    Refusal,
    Session,
    Stored,
)
from p4fleet_agent.p4.p4info import UNDESCRIBED, Array, P4Info
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.p4.packets import with_real_headers
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.t4p4s.tables import WRITTEN_FOR_T4P4S, Layout

_FLOOD_AND_DROP = (100, 200)


@dataclass(frozen=True)
class T4p4sEncoder:
    layout: Layout
    p4info: str
    controller: str | None  # Of t4p4s's own.

    @cached_property
    def info(self) -> P4Info:
        if self.controller:
            why = f"a switch has one controller, so entries cannot go with ctr={self.controller}; remove one of them"
            return P4Info(text="", unsupported=why)
        if not self.p4info:
            return P4Info(text="", unsupported=UNDESCRIBED)
        info = with_real_headers(read_p4info(self.p4info), self.layout.headers)
        return replace(
            info,
            tables=tuple(self.layout.fitted(info.tables)),
            counters=tuple(map(self._array, info.counters)),
            registers=tuple(map(self._array, info.registers)),
            meters=tuple(
                replace(each, unsupported="t4p4s has no meters; p4c-bm2-ss does") for each in info.meters
            ),
            digests=tuple(
                replace(each, unsupported="t4p4s sends digests only to its own controllers")
                for each in info.digests
            ),
        )

    def _array(self, array: Array) -> Array:
        if symbol := self.layout.arrays.get(array.name):
            return replace(array, symbol=symbol)
        why = (
            "the program never uses it"
            if self.layout.repaired
            else f"t4p4s keeps it to itself {WRITTEN_FOR_T4P4S}"
        )
        return replace(array, unsupported=why, is_unused=self.layout.repaired)

    @cached_property
    def own_entries(self) -> list[Entry]:
        return [each for table in self.info.tables for each in self.layout.of(table).own_entries(table)]

    def own_lines(self) -> list[str]:
        """A controller of t4p4s's has every table to itself, but for those with const entries."""
        tables = (each for each in self.layout.tables if each.entries or not self.controller)
        try:
            return [line for table in tables for line in table.own_lines()]
        except ValueError as error:
            raise InvalidEntry(f"the program's entries: {error}") from None

    def lines(self, entity: Stored | EntryKey) -> list[str]:
        match entity:
            case Entry(idle_timeout_ns=0):
                try:
                    return self.layout.of(entity.table).entry_lines(entity)
                except ValueError as error:
                    raise Refusal(Code.RESOURCE_EXHAUSTED, str(error)) from None
            case Entry():
                why = "t4p4s reports no idle entries; p4c-bm2-ss does"
            case EntryKey():
                return [self.layout.of(entity.table).default_line()]
            case Group() if self.layout.repaired:
                return [
                    " ".join(
                        [f"+ {entity.id}", *(f"{each.port}:{each.instance}" for each in entity.replicas)]
                    )
                ]
            case Group():
                why = f"t4p4s has no multicast groups {WRITTEN_FOR_T4P4S}"
            case CpuPort() if self.layout.repaired or entity.number not in _FLOOD_AND_DROP:
                return [eal.cpu_port_line(entity.number)]
            case CpuPort():
                why = f"port 100 floods and port 200 drops {WRITTEN_FOR_T4P4S}; choose another"
            case Session():
                why = "t4p4s has no clone sessions; p4c-bm2-ss does"
            case MeterCell() | EntryMeter() | DigestConfig() | Member() | ActionGroup():
                why = "t4p4s has no such thing"
            case _:
                assert_never(entity)
        raise Refusal(Code.UNIMPLEMENTED, why)
