"""A P4Info by its ids, and numbers as P4Runtime writes them."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from finsy.proto import p4d, p4i
from google.protobuf import json_format

from p4fleet_agent.p4 import notation
from p4fleet_agent.p4.entities import Code, Refusal, invalid
from p4fleet_agent.p4.p4info import Array, CellType, Field, Named, P4Info, Profile, Table

N = TypeVar("N", bound=Named)


def number(written: bytes, field: Field) -> int:
    """Leading zeros are allowed."""
    if not written:
        raise invalid(f"the value of {field} is empty; write 0 as one zero byte")
    value = int.from_bytes(written)
    if value >> field.bits:
        raise invalid(f"the value of {field} takes {value.bit_length()} bits, and it has {field.bits}")
    return value


def canonical(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def data_of(value: int, bits: int, kind: CellType) -> p4d.P4Data:
    if kind == "bool":
        return p4d.P4Data(bool=bool(value))
    if kind == "bit":
        return p4d.P4Data(bitstring=canonical(value))
    value = notation.signed(value, bits)
    return p4d.P4Data(bitstring=value.to_bytes(max(value, ~value).bit_length() // 8 + 1, signed=True))


def value_in(data: p4d.P4Data, register: Array) -> int:
    if data.WhichOneof("data") != (wanted := "bool" if register.type == "bool" else "bitstring"):
        raise invalid(f"register {register} holds a {wanted}")
    if register.type == "bool":
        return int(data.bool)
    if register.type == "bit" or not data.bitstring:
        return number(data.bitstring, Field(name=register.name, bits=register.bits))
    value = int.from_bytes(data.bitstring, signed=True)
    if max(value, ~value).bit_length() >= register.bits:
        raise invalid(f"{value} does not fit the int<{register.bits}> of register {register}")
    return value % (1 << register.bits)


def values_of(given: Iterable[tuple[int, bytes]], fields: Sequence[Field], owner: object) -> tuple[int, ...]:
    """From pairs of an id and a value, in any order, to one number for each field."""
    pairs = list(given)
    by_id = dict(pairs)
    if len(pairs) != len(fields) or any(field.id not in by_id for field in fields):
        wanted = ", ".join(f"{field} (id {field.id})" for field in fields) or "nothing"
        raise invalid(f"{owner} takes {wanted}, not the ids {[each for each, _ in pairs[:16]]}")
    return tuple([number(by_id[field.id], field) for field in fields])


class ById(Generic[N]):
    def __init__(self, kind: str, things: Iterable[N]) -> None:
        self._kind = kind
        self._things = {each.id: each for each in things}

    def __getitem__(self, id: int) -> N:
        if id not in self._things:
            code = Code.NOT_FOUND if id else Code.INVALID_ARGUMENT
            raise Refusal(code, f"the running program has no {self._kind} with id {id}")
        return self._things[id]

    def matching(self, id: int) -> list[N]:
        """In a read, 0 means all that this switch keeps."""
        if id:
            return [self[id]]
        return [
            each
            for each in self._things.values()
            if not (isinstance(each, Array | Profile) and each.unsupported)
        ]


class Schema:
    def __init__(self, p4info: P4Info) -> None:
        self.p4info = p4info
        self.message = json_format.Parse(p4info.text, p4i.P4Info(), ignore_unknown_fields=True)
        self.tables = ById("table", p4info.tables)
        self.counters = ById("counter", p4info.counters)
        self.registers = ById("register", p4info.registers)
        self.meters = ById("meter", p4info.meters)
        self.digests = ById("digest", p4info.digests)
        self.profiles = ById("action profile", p4info.profiles)
        owners: list[Table | Profile] = [*p4info.tables, *p4info.profiles]
        self.actions = {(owner.id, action.id): action for owner in owners for action in owner.actions}
