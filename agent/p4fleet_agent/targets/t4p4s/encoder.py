"""One program of t4p4s's, as a client sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import assert_never

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.entities import (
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
    Replica,
    Session,
    Stored,
)
from p4fleet_agent.p4.p4info import UNDESCRIBED, Array, Digest, P4Info, Profile, Table
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.p4.packets import with_real_headers
from p4fleet_agent.targets.dpdk import eal
from p4fleet_agent.targets.t4p4s.tables import OUTDATED, Layout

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
        tables = tuple(self.layout.fitted(info.tables))
        profiles = {each.profile.id: each.profile for each in reversed(tables) if each.profile}
        return replace(
            info,
            tables=tables,
            profiles=tuple(profiles.values()),
            counters=tuple(map(self._array, info.counters)),
            registers=tuple(map(self._array, info.registers)),
            meters=tuple(map(self._array, info.meters)),
            digests=tuple(map(self._digest, info.digests)),
        )

    def _array(self, array: Array) -> Array:
        if symbol := self.layout.arrays.get(array.name):
            return replace(array, symbol=symbol)
        if not self.layout.repaired:
            return replace(array, unsupported=OUTDATED)
        return replace(array, unsupported="the program never uses it", is_unused=True)

    def _digest(self, digest: Digest) -> Digest:
        """A translated field has the program's width in a sample."""
        widths = self.layout.digests.get(digest.name, [])
        if len(widths) != len(digest.fields):
            return replace(
                digest, unsupported="t4p4s reports only a digest that is a named struct of numbers"
            )
        fields = tuple(replace(each, bits=bits) for each, bits in zip(digest.fields, widths, strict=True))
        return replace(digest, symbol=str(list(self.layout.digests).index(digest.name)), fields=fields)

    def _tables_with(self, profile: Profile) -> list[Table]:
        return [each for each in self.info.tables if each.profile and each.profile.id == profile.id]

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
        layout = self.layout
        match entity:
            case Entry():
                return self._entry_lines(entity)
            case EntryKey():
                return [layout.of(entity.table).default_line()]
            case Group() | Session() if not layout.repaired:
                raise Refusal(Code.UNIMPLEMENTED, f"no group or session: {OUTDATED}")
            case Member():
                return [layout.of(each).member_line(entity) for each in self._tables_with(entity.profile)]
            case ActionGroup():
                return [layout.of(each).group_line(entity) for each in self._tables_with(entity.profile)]
            case MeterCell():
                return [f"%meter {_rates(entity.rates)} {entity.meter.symbol} {entity.index}"]
            case EntryMeter():
                entry = layout.of(entity.entry.table).name_of_entry(entity.entry)
                return [f"%entryMeter {_rates(entity.rates)} {entry}"]
            case Group():
                return [f"+ {entity.id}{_replicas(entity.replicas)}"]
            case Session():
                return [f"+session {entity.id}/{entity.max_bytes}{_replicas(entity.replicas)}"]
            case InitialValue():
                return []
            case QueueLimit():
                raise Refusal(Code.UNIMPLEMENTED, "t4p4s has no egress queues; p4c-bm2-ss does")
            case DigestConfig():
                return [f"%digest {entity.digest.symbol}"]
            case CpuPort() if layout.by_egress_port and entity.number in _FLOOD_AND_DROP:
                why = (
                    "port 100 floods and port 200 drops in a program that assigns egress_port; choose another"
                )
                raise Refusal(Code.UNIMPLEMENTED, why)
            case CpuPort():
                return [eal.cpu_port_line(entity.number)]
            case _:
                assert_never(entity)

    def _entry_lines(self, entry: Entry) -> list[str]:
        if not entry.match and (entry.idle_timeout_ns or not isinstance(entry.call, Call)):
            raise Refusal(
                Code.UNIMPLEMENTED, "on t4p4s a default is an action, with no member, group or timeout"
            )
        try:
            return self.layout.of(entry.table).entry_lines(entry)
        except ValueError as error:
            raise Refusal(Code.RESOURCE_EXHAUSTED, str(error)) from None


def _rates(rates: Rates | None) -> str:
    assert rates
    return " ".join(map(str, rates))


def _replicas(replicas: Sequence[Replica]) -> str:
    return "".join(f" {each.port}:{each.instance}" for each in replicas)
