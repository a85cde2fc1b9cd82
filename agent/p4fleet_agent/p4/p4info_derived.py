"""A P4Info for a program that came without one."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from p4fleet_agent.p4.p4info import Action, Array, Field, Named, P4Info, Table
from p4fleet_agent.p4.p4info_messages import (
    ActionMessage,
    ActionRef,
    ArrayMessage,
    Bitstring,
    FieldMessage,
    Header,
    P4InfoMessage,
    Preamble,
    ProfileMessage,
    TableMessage,
    Type,
    Unit,
    Width,
)

N = TypeVar("N", bound=Named)
_ACTION, _TABLE, _PACKET, _PROFILE = 0x01, 0x02, 0x04, 0x11  # An id's top byte.
_COUNTER, _DIRECT_COUNTER, _METER, _DIRECT_METER, _REGISTER = 0x12, 0x13, 0x14, 0x15, 0x16


def with_ids_and_text(derived: P4Info) -> P4Info:
    """An id follows from the name, so it stays as the program is edited."""
    taken: dict[int, object] = {}

    def identified(each: N, kind: int, identity: object = None) -> N:
        number = kind << 24 | zlib.crc32(str(each).encode()) >> 8
        while taken.setdefault(number, identity or each) != (identity or each):
            number += 1
        return replace(each, id=number)

    def action(each: Action) -> Action:
        """The copies that a compiler has made of one action, for several tables, are one again."""
        identity = (each.name, [(param.name, param.bits) for param in each.params])
        return replace(identified(each, _ACTION, identity), params=_numbered(each.params))

    def table(each: Table) -> Table:
        return replace(
            identified(each, _TABLE),
            keys=_numbered(each.keys),
            actions=tuple(map(action, each.actions)),
            profile=each.profile and identified(each.profile, _PROFILE, each.profile.name),
            counter=each.counter and identified(each.counter, _DIRECT_COUNTER),
            meter=each.meter and identified(each.meter, _DIRECT_METER),
        )

    info = P4Info(
        text="",
        tables=tuple(map(table, derived.tables)),
        counters=tuple(identified(each, _COUNTER) for each in derived.counters),
        registers=tuple(identified(each, _REGISTER) for each in derived.registers),
        meters=tuple(identified(each, _METER) for each in derived.meters),
        packet_in=_numbered(derived.packet_in),
        packet_out=_numbered(derived.packet_out),
    )
    return replace(info, text=_message(info).model_dump_json(by_alias=True, exclude_unset=True))


def _numbered(fields: Sequence[Field]) -> tuple[Field, ...]:
    return tuple(replace(each, id=number) for number, each in enumerate(fields, 1))


def _message(info: P4Info) -> P4InfoMessage:
    parts = (
        part for table in info.tables for part in (*table.actions, table.profile, table.counter, table.meter)
    )
    named = {each.id: each for each in (*info.parts.values(), *parts) if each}
    ends = Counter((id >> 24, str(each).rpartition(".")[2]) for id, each in named.items())

    def preamble(each: Named) -> Preamble:
        end = str(each).rpartition(".")[2]
        return Preamble(id=each.id, name=str(each), alias=end if ends[each.id >> 24, end] == 1 else str(each))

    def fields(given: Sequence[Field]) -> list[FieldMessage]:
        return [FieldMessage(id=each.id, name=str(each), bitwidth=each.bits) for each in given]

    def table(each: Table) -> TableMessage:
        return TableMessage(
            preamble=preamble(each),
            match_fields=[
                FieldMessage(id=key.id, name=str(key), bitwidth=key.bits, match_type=key.match.upper())
                for key in each.keys
            ],
            action_refs=[ActionRef(id=action.id, scope=action.scope) for action in each.actions],
            size=each.size,
        ).but(**_extras(each))

    def direct(table: Table, each: Array) -> ArrayMessage:
        return with_unit(each).but(direct_table_id=table.id)

    def with_unit(each: Array) -> ArrayMessage:
        return ArrayMessage(preamble=preamble(each), size=each.size, spec=Unit(unit=each.unit.upper()))

    def register(each: Array) -> ArrayMessage:
        cell = Type(bitstring=Bitstring(bit=Width(bitwidth=each.bits)))
        return ArrayMessage(preamble=preamble(each), size=each.size, type_spec=cell)

    actions = {action.id: action for each in info.tables for action in each.actions}
    headers = enumerate([("packet_in", info.packet_in), ("packet_out", info.packet_out)], _PACKET << 24 | 1)
    return P4InfoMessage(
        tables=list(map(table, info.tables)),
        actions=[
            ActionMessage(preamble=preamble(each), params=fields(each.params)) for each in actions.values()
        ],
        counters=list(map(with_unit, info.counters)),
        direct_counters=[direct(each, each.counter) for each in info.tables if each.counter],
        direct_meters=[direct(each, each.meter) for each in info.tables if each.meter],
        action_profiles=[
            ProfileMessage(
                preamble=preamble(each),
                table_ids=[
                    table.id for table in info.tables if table.profile and table.profile.id == each.id
                ],
                size=each.size,
                with_selector=each.has_selector,
            )
            for each in {table.profile.id: table.profile for table in info.tables if table.profile}.values()
        ],
        meters=list(map(with_unit, info.meters)),
        registers=list(map(register, info.registers)),
        controller_packet_metadata=[
            Header(preamble=preamble(Named(name=name, id=number)), metadata=fields(header))
            for number, (name, header) in headers
            if header
        ],
    )


def _extras(table: Table) -> dict[str, object]:
    """Only those that are set, so that a program without them keeps its P4Info, and so its cookie."""
    extras = {
        "implementation_id": table.profile and table.profile.id,
        "direct_resource_ids": [each.id for each in (table.counter, table.meter) if each],
        "is_const_table": table.fixed_entries,
        "idle_timeout_behavior": table.has_idle_timeout and "NOTIFY_CONTROL",
    }
    return {name: value for name, value in extras.items() if value}
