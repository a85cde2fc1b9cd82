"""One program of BMv2's, as a client sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, assert_never

import orjson

from p4fleet_agent.p4.entities import (
    Call,
    Code,
    CpuPort,
    DigestConfig,
    Entry,
    EntryKey,
    EntryMeter,
    Group,
    MeterCell,
    Refusal,
    Session,
    Stored,
)
from p4fleet_agent.p4.p4info import UNDESCRIBED, Array, Digest, Field, P4Info, Table
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.targets.bmv2 import lines, tables

_Node = dict[str, Any]
_REGISTER_BITS = 64  # What its Thrift calls carry.
_NO_NANOMSG = "this BMv2 was built without nanomsg, over which it would report them"


@dataclass(frozen=True)
class Bmv2Encoder:
    program_text: str
    p4info: str
    notifies: bool

    @cached_property
    def _program(self) -> _Node:
        program: _Node = orjson.loads(self.program_text)
        return program

    @cached_property
    def _held_tables(self) -> dict[str, _Node]:
        return {
            table["name"]: table for pipeline in self._program["pipelines"] for table in pipeline["tables"]
        }

    @cached_property
    def info(self) -> P4Info:
        if not self.p4info:
            return P4Info(text="", unsupported=UNDESCRIBED)
        info = read_p4info(self.p4info)
        return replace(
            info,
            tables=tuple(tables.fitted(info.tables, self._program)),
            counters=tuple(self._array(each, "counter_arrays") for each in info.counters),
            registers=tuple(self._array(each, "register_arrays") for each in info.registers),
            meters=tuple(self._array(each, "meter_arrays") for each in info.meters),
            digests=tuple(map(self._digest, info.digests)),
        )

    def _held(self, name: str, kind: str) -> _Node | None:
        return next((each for each in self._program[kind] if each["name"].removeprefix(".") == name), None)

    def _array(self, array: Array, kind: str) -> Array:
        if not (held := self._held(array.name, kind)):
            return replace(array, unsupported="p4c has left it out, as the program never uses it")
        if array.bits > _REGISTER_BITS:
            return replace(array, unsupported=f"BMv2 gives out only registers of up to {_REGISTER_BITS} bits")
        return replace(array, symbol=held["name"])

    def _digest(self, digest: Digest) -> Digest:
        if not (held := self._held(digest.name, "learn_lists")):
            return replace(digest, unsupported="p4c has left it out, as the program never sends it")
        return replace(
            digest, symbol=str(held["id"]), unsupported=digest.unsupported if self.notifies else _NO_NANOMSG
        )

    @cached_property
    def own_entries(self) -> list[Entry]:
        names = {action["id"]: action["name"] for action in self._program["actions"]}

        def entry(table: Table, call: _Node, keys: list[_Node] | None = None, priority: int = 0) -> Entry:
            action = next(each for each in table.actions if each.symbol == names[call["action_id"]])
            data = iter(call["action_data"])
            params = tuple(int(next(data), 0) if each.symbol else 0 for each in action.params)
            match = tuple(map(_key, table.keys, keys)) if keys else None
            ours = lines.reversed_priority(priority) if keys and table.has_priorities else 0
            return Entry(table, match, ours, Call(action, params))

        entries = []
        for table in self.info.tables:
            held = self._held_tables[table.symbol]
            entries += [entry(table, held["default_entry"])] if "default_entry" in held else []
            for each in held.get("entries", ()):
                entries.append(entry(table, each["action_entry"], each["match_key"], each["priority"]))
        return entries

    def own_lines(self) -> list[str]:
        return []

    def lines(self, entity: Stored | EntryKey) -> list[str]:
        match entity:
            case Entry(idle_timeout_ns=0):
                return [lines.entry(entity)]
            case Entry() if self.notifies:
                return [lines.entry(entity, self._held_tables[entity.table.symbol]["id"])]
            case Entry():
                raise Refusal(Code.UNIMPLEMENTED, f"no entry can have an idle timeout: {_NO_NANOMSG}")
            case EntryMeter() | MeterCell():
                return [lines.meter(entity)]
            case Group():
                return [lines.group(entity.id, entity.replicas)]
            case Session():
                return lines.session(entity)
            case CpuPort():
                return [lines.cpu_port(entity.number)]
            case EntryKey() | DigestConfig():  # BMv2 knows the program's default, and reports every digest.
                return []
            case _:
                assert_never(entity)


def _key(key: Field, held: _Node) -> tuple[int, int]:
    everything = (1 << key.bits) - 1
    match held["match_type"]:
        case "range":
            return int(held["start"], 0), int(held["end"], 0)
        case "lpm":
            mask = everything ^ everything >> held["prefix_length"]
        case _:
            mask = int(held["mask"], 0) if "mask" in held else everything
    value = held["key"]
    return (int(value, 0) if isinstance(value, str) else int(value)) & mask, mask
