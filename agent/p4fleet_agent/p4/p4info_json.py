"""A P4Info in protobuf's JSON: read from what p4c writes, and written for a program that came without one."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from p4fleet_agent.p4.p4info import Action, Array, Digest, Field, Named, P4Info, Table
from p4fleet_api.model import Model

N = TypeVar("N", bound=Named)
_ACTION, _TABLE, _PACKET, _COUNTER, _METER, _REGISTER = (
    0x01,
    0x02,
    0x04,
    0x12,
    0x14,
    0x16,
)  # An id's top byte.


class _Preamble(Model):
    id: int
    name: str
    alias: str = ""


class _Field(Model):
    id: int = 0
    name: str
    bitwidth: int = 0
    match_type: str = ""
    other_match_type: str = ""

    def typed(self) -> Field:
        match = self.other_match_type or self.match_type.lower() or "exact"
        return Field(name=self.name, id=self.id, bits=self.bitwidth, match=match)


class _Action(Model):
    preamble: _Preamble
    params: list[_Field] = []


class _ActionRef(Model):
    id: int
    scope: str = "TABLE_AND_DEFAULT"


class _Table(Model):
    preamble: _Preamble
    match_fields: list[_Field] = []
    action_refs: list[_ActionRef] = []
    size: int = 0
    const_default_action_id: int = 0
    implementation_id: int = 0
    is_const_table: bool = False
    idle_timeout_behavior: str = "NO_TIMEOUT"

    def why_no_entries(self) -> str | None:
        if self.implementation_id:
            return "it has an action profile, whose members p4fleet cannot set"
        return None


class _Width(Model):
    bitwidth: int = 0


class _Bitstring(Model):
    bit: _Width | None = None


class _Name(Model):
    name: str


class _Type(Model):
    bitstring: _Bitstring | None = None
    struct: _Name | None = None

    @property
    def bits(self) -> int:
        """0 unless it is a bit<N>."""
        return self.bitstring.bit.bitwidth if self.bitstring and self.bitstring.bit else 0


class _Member(Model):
    name: str
    type_spec: _Type = _Type()


class _Struct(Model):
    members: list[_Member] = []


class _Types(Model):
    structs: dict[str, _Struct] = {}


class _Unit(Model):
    unit: str = "BOTH"


class _Array(Model):
    preamble: _Preamble
    size: int = 0
    spec: _Unit = _Unit()
    type_spec: _Type | None = None
    direct_table_id: int = 0

    def typed(self) -> Array:
        bits = self.type_spec.bits if self.type_spec else 0
        return Array(
            name=self.preamble.name,
            id=self.preamble.id,
            size=self.size,
            bits=bits,
            unit=self.spec.unit.lower(),
            unsupported="its cells are not of a type bit<N>" if self.type_spec and not bits else None,
        )


class _Digest(Model):
    preamble: _Preamble
    type_spec: _Type = _Type()

    def typed(self, types: _Types) -> Digest:
        name, struct = self.preamble.name, self.type_spec.struct
        members = (
            types.structs[struct.name].members if struct else [_Member(name=name, type_spec=self.type_spec)]
        )
        fields = tuple(Field(name=each.name, bits=each.type_spec.bits) for each in members)
        why = None if all(each.bits for each in fields) else "not all of its fields are of a type bit<N>"
        return Digest(name=name, id=self.preamble.id, fields=fields, is_struct=bool(struct), unsupported=why)


class _Header(Model):
    preamble: _Preamble
    metadata: list[_Field] = []


class _P4Info(Model):
    tables: list[_Table] = []
    actions: list[_Action] = []
    counters: list[_Array] = []
    direct_counters: list[_Array] = []
    meters: list[_Array] = []
    direct_meters: list[_Array] = []
    registers: list[_Array] = []
    digests: list[_Digest] = []
    controller_packet_metadata: list[_Header] = []
    type_info: _Types = _Types()


def read_p4info(text: str) -> P4Info:
    """From the JSON that p4c writes for --p4runtime-files."""
    info = _P4Info.model_validate_json(text)
    actions = {
        each.preamble.id: Action(
            name=each.preamble.name, id=each.preamble.id, params=tuple(map(_Field.typed, each.params))
        )
        for each in info.actions
    }
    counters = {each.direct_table_id: each.typed() for each in info.direct_counters}
    meters = {each.direct_table_id: each.typed() for each in info.direct_meters}
    headers = {each.preamble.name: each.metadata for each in info.controller_packet_metadata}

    def table(each: _Table) -> Table:
        return Table(
            name=each.preamble.name,
            id=each.preamble.id,
            keys=tuple(map(_Field.typed, each.match_fields)),
            actions=tuple(replace(actions[own.id], scope=own.scope) for own in each.action_refs),
            size=each.size,
            fixed_default=bool(each.const_default_action_id),
            fixed_entries=each.is_const_table,
            unsupported=each.why_no_entries(),
            counter=counters.get(each.preamble.id),
            meter=meters.get(each.preamble.id),
            has_idle_timeout=each.idle_timeout_behavior == "NOTIFY_CONTROL",
        )

    return P4Info(
        text=text,
        tables=tuple(map(table, info.tables)),
        counters=tuple(map(_Array.typed, info.counters)),
        registers=tuple(map(_Array.typed, info.registers)),
        meters=tuple(map(_Array.typed, info.meters)),
        digests=tuple(each.typed(info.type_info) for each in info.digests),
        packet_in=tuple(map(_Field.typed, headers.get("packet_in", ()))),
        packet_out=tuple(map(_Field.typed, headers.get("packet_out", ()))),
    )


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

    info = P4Info(
        text="",
        tables=tuple(
            replace(
                identified(each, _TABLE), keys=_numbered(each.keys), actions=tuple(map(action, each.actions))
            )
            for each in derived.tables
        ),
        counters=tuple(identified(each, _COUNTER) for each in derived.counters),
        registers=tuple(identified(each, _REGISTER) for each in derived.registers),
        meters=tuple(identified(each, _METER) for each in derived.meters),
        packet_in=_numbered(derived.packet_in),
        packet_out=_numbered(derived.packet_out),
    )
    return replace(info, text=_message(info).model_dump_json(by_alias=True, exclude_unset=True))


def _numbered(fields: Sequence[Field]) -> tuple[Field, ...]:
    return tuple(replace(each, id=number) for number, each in enumerate(fields, 1))


def _message(info: P4Info) -> _P4Info:
    def preamble(each: Named) -> _Preamble:
        return _Preamble(id=each.id, name=str(each), alias=str(each))

    def fields(given: Sequence[Field]) -> list[_Field]:
        return [_Field(id=each.id, name=str(each), bitwidth=each.bits) for each in given]

    def table(each: Table) -> _Table:
        return _Table(
            preamble=preamble(each),
            match_fields=[
                _Field(id=key.id, name=str(key), bitwidth=key.bits, match_type=key.match.upper())
                for key in each.keys
            ],
            action_refs=[_ActionRef(id=action.id, scope=action.scope) for action in each.actions],
            size=each.size,
        )

    def with_unit(each: Array) -> _Array:
        return _Array(preamble=preamble(each), size=each.size, spec=_Unit(unit=each.unit.upper()))

    def register(each: Array) -> _Array:
        cell = _Type(bitstring=_Bitstring(bit=_Width(bitwidth=each.bits)))
        return _Array(preamble=preamble(each), size=each.size, type_spec=cell)

    actions = {action.id: action for each in info.tables for action in each.actions}
    headers = enumerate([("packet_in", info.packet_in), ("packet_out", info.packet_out)], _PACKET << 24 | 1)
    return _P4Info(
        tables=list(map(table, info.tables)),
        actions=[_Action(preamble=preamble(each), params=fields(each.params)) for each in actions.values()],
        counters=list(map(with_unit, info.counters)),
        meters=list(map(with_unit, info.meters)),
        registers=list(map(register, info.registers)),
        controller_packet_metadata=[
            _Header(preamble=preamble(Named(name=name, id=number)), metadata=fields(header))
            for number, (name, header) in headers
            if header
        ],
    )
