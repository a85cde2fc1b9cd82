"""One program of BMv2's, as a client sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import assert_never

import orjson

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
    Refusal,
    Session,
    Stored,
)
from p4fleet_agent.p4.p4info import UNDESCRIBED, Array, Digest, Field, P4Info, Table
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.p4.packets import with_real_headers
from p4fleet_agent.targets.bmv2 import lines, tables, wide_registers
from p4fleet_agent.targets.bmv2.program import MARK, Node, bare, fingerprint, header_types, tables_of
from p4fleet_agent.targets.bmv2.repairs import INITIAL_ENTRIES

_NO_NANOMSG = "this BMv2 was built without nanomsg, over which it would report them"


@dataclass(frozen=True)
class Bmv2Encoder:
    program_text: str
    p4info: str
    notifies: bool

    @cached_property
    def _program(self) -> Node:
        program: Node = orjson.loads(self.program_text)
        return program

    @cached_property
    def _held_tables(self) -> dict[str, Node]:
        return {table["name"]: table for table in tables_of(self._program)}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._program, self.info)

    @cached_property
    def info(self) -> P4Info:
        if not self.p4info:
            return P4Info(text="", unsupported=UNDESCRIBED)
        types = ({name: bits for name, bits, *_ in each["fields"]} for each in self._program["header_types"])
        info = with_real_headers(
            read_p4info(self.p4info), (each for each in types if "*" not in each.values())
        )
        fitted = tuple(tables.fitted(info.tables, self._program))
        return replace(
            info,
            tables=fitted,
            profiles=tuple(
                {each.profile.id: each.profile for each in reversed(fitted) if each.profile}.values()
            ),
            counters=tuple(self._array(each, "counter_arrays") for each in info.counters),
            registers=tuple(self._array(each, "register_arrays") for each in info.registers),
            meters=tuple(self._array(each, "meter_arrays") for each in info.meters),
            digests=tuple(map(self._digest, info.digests)),
        )

    def _held(self, name: str, kind: str) -> list[Node]:
        return [each for each in self._program[kind] if bare(each["name"]) == name]

    def _array(self, array: Array, kind: str) -> Array:
        if not (held := self._held(array.name, kind)):
            return replace(
                array, unsupported="p4c has left it out, as the program never uses it", is_unused=True
            )
        parts = wide_registers.parts_of(held[0]["name"], array.bits if MARK in self._program else 0)
        if array.bits > 64 and len(parts) == 1:
            return replace(
                array, unsupported="this switch was built without wide registers; edit the program"
            )
        return replace(array, symbol=",".join(parts))

    def _digest(self, digest: Digest) -> Digest:
        """p4c makes a list for each call. A translated field has the program's width there."""
        if not (lists := self._held(digest.name, "learn_lists")):
            return replace(digest, unsupported="p4c has left it out, as the program never sends it")
        widths, sent = header_types(self._program), lists[0]["elements"]
        if len(sent) == len(digest.fields) and all(each["type"] == "field" for each in sent):
            bits = (widths[header][field] for header, field in (each["value"] for each in sent))
            digest = replace(digest, fields=tuple(replace(each, bits=next(bits)) for each in digest.fields))
        symbol = " ".join(str(each["id"]) for each in lists)
        return replace(
            digest, symbol=symbol, unsupported=digest.unsupported if self.notifies else _NO_NANOMSG
        )

    @cached_property
    def own_entries(self) -> list[Entry]:
        entries: dict[object, Entry] = {}  # Of two with the same key, only the first can ever match.
        for table in self.info.tables:
            held = self._held_tables[table.symbol]
            if default := held.get("default_entry"):
                entries[table.name] = Entry(table, None, 0, self._call(table, default))
            elif nothing := next((each for each in table.actions if each.name == "NoAction"), None):
                entries[table.name] = Entry(table, None, 0, Call(nothing))
            for each in held.get("entries") or held.get(INITIAL_ENTRIES, ()):
                match, call = (
                    tuple(map(_key, table.keys, each["match_key"])),
                    self._call(table, each["action_entry"]),
                )
                priority = lines.reversed_priority(each["priority"]) if table.has_priorities else 0
                is_const = each.get("const", False) or "entries" in held
                entries.setdefault(
                    (table.name, match, priority), Entry(table, match, priority, call, is_const=is_const)
                )
        return list(entries.values())

    def _call(self, table: Table, held: Node) -> Call:
        name = next(each["name"] for each in self._program["actions"] if each["id"] == held["action_id"])
        action, data = next(each for each in table.actions if each.symbol == name), iter(held["action_data"])
        return Call(
            action,
            tuple(int(next(data), 0) % (1 << each.bits) if each.symbol else 0 for each in action.params),
        )

    def own_lines(self) -> list[str]:
        added = (each for each in self.own_entries if INITIAL_ENTRIES in self._held_tables[each.table.symbol])
        return [lines.entry(each) for each in added if each.match]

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
            case Member():
                return [lines.member(entity)]
            case ActionGroup():
                return [lines.action_group(entity)]
            case DigestConfig():
                return list(map(lines.digest, entity.digest.symbol.split()))
            case QueueLimit():
                return [lines.queue(entity)]
            case EntryKey() | InitialValue():  # BMv2 knows the program's default.
                return []
            case _:
                assert_never(entity)


def _key(key: Field, held: Node) -> tuple[int, int]:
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
