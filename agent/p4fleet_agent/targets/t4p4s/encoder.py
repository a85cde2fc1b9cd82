"""One program of t4p4s's, as a client sees it."""

from dataclasses import dataclass, replace
from functools import cached_property

from p4fleet_agent.control.entities import Code, EntryKey, Group, Lasting, Refusal
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Array, P4Info
from p4fleet_agent.control.p4info_json import read_p4info
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.targets.t4p4s.tables import NO_SESSIONS, WRITTEN_FOR_T4P4S, Layout


@dataclass(frozen=True)
class T4p4sEncoder:
    layout: Layout
    p4info: str
    controller: str | None  # Of t4p4s's own.

    @cached_property
    def info(self) -> P4Info:
        if self.controller:
            raise InvalidEntry(
                f"a switch has one controller, so entries cannot go with ctr={self.controller}; remove one of them"
            )
        if not self.p4info:
            raise InvalidEntry("p4c could not describe the program's tables; `p4fleet logs` says why")
        info = read_p4info(self.p4info)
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
        return replace(array, unsupported=why)

    @cached_property
    def own_entries(self) -> list[Entry]:
        return [each for table in self.info.tables for each in self.layout.of(table).own_entries(table)]

    def lines(self, entity: Lasting | EntryKey) -> list[str]:
        try:
            match entity:
                case Entry(idle_timeout_ns=0):
                    return self.layout.of(entity.table).entry_lines(entity)
                case Entry():
                    raise Refusal(Code.UNIMPLEMENTED, "t4p4s reports no idle entries; p4c-bm2-ss does")
                case EntryKey():
                    return [self.layout.of(entity.table).default_line()]
                case Group():
                    return [self.layout.group_line(entity.id, entity.replicas)]
        except ValueError as error:
            raise Refusal(Code.UNIMPLEMENTED, str(error)) from None
        raise Refusal(Code.UNIMPLEMENTED, NO_SESSIONS)
