"""The messages of a P4Info, as protobuf's JSON has them."""

import pydantic

from p4fleet_agent.p4.p4info import Array, CellType, Digest, Field
from p4fleet_api.model import Json, Model


class Preamble(Model):
    id: int
    name: str
    alias: str = ""


class Name(Model):
    name: str


class FieldMessage(Model):
    id: int = 0
    name: str
    bitwidth: int = 0
    match_type: str = ""
    other_match_type: str = ""
    type_name: Name | None = None

    def typed(self, types: "Types") -> Field:
        match = self.other_match_type or self.match_type.lower() or "exact"
        is_translated = Type(new_type=self.type_name).is_translated(types)
        return Field(name=self.name, id=self.id, bits=self.bitwidth, match=match, is_translated=is_translated)


class ActionMessage(Model):
    preamble: Preamble
    params: list[FieldMessage] = []


class ActionRef(Model):
    id: int
    scope: str = "TABLE_AND_DEFAULT"


class TableMessage(Model):
    preamble: Preamble
    match_fields: list[FieldMessage] = []
    action_refs: list[ActionRef] = []
    size: int = 0
    const_default_action_id: int = 0
    implementation_id: int = 0
    is_const_table: bool = False
    idle_timeout_behavior: str = "NO_TIMEOUT"
    direct_resource_ids: list[int] = []


class ProfileMessage(Model):
    preamble: Preamble
    table_ids: list[int] = []
    with_selector: bool = False
    size: int = 0
    max_group_size: int = 0
    sum_of_members: Json | None = None


class Width(Model):
    bitwidth: int = 0


class Bitstring(Model):
    bit: Width | None = None
    int: Width | None = None


class Type(Model):
    bitstring: Bitstring | None = None
    boolean: Json | None = pydantic.Field(None, alias="bool")
    struct: Name | None = None
    new_type: Name | None = None
    serializable_enum: Name | None = None

    def scalar(self, types: "Types") -> tuple[int, CellType]:
        """Its width is 0 if it is no scalar."""
        match self:
            case Type(bitstring=Bitstring(bit=Width(bitwidth=bits))):
                return bits, "bit"
            case Type(bitstring=Bitstring(int=Width(bitwidth=bits))):
                return bits, "int"
            case Type(boolean=dict()):
                return 1, "bool"
            case Type(serializable_enum=Name(name=name)) if name in types.serializable_enums:
                return types.serializable_enums[name].underlying_type.bitwidth, "bit"
            case Type(new_type=Name(name=name)) if new := types.new_types.get(name):
                translated = new.translated_type and new.translated_type.sdn_bitwidth
                return new.original_type.scalar(types) if new.original_type else (translated or 0, "bit")
        return 0, "bit"

    def is_translated(self, types: "Types") -> bool:
        new = self.new_type and types.new_types.get(self.new_type.name)
        return bool(new and new.translated_type)


class Translation(Model):
    sdn_bitwidth: int = 0


class NewType(Model):
    original_type: Type | None = None
    translated_type: Translation | None = None


class Enum(Model):
    underlying_type: Width = Width()


class Member(Model):
    name: str
    type_spec: Type = Type()


class Struct(Model):
    members: list[Member] = []


class Types(Model):
    structs: dict[str, Struct] = {}
    new_types: dict[str, NewType] = {}
    serializable_enums: dict[str, Enum] = {}


class Unit(Model):
    unit: str = "BOTH"


class ArrayMessage(Model):
    preamble: Preamble
    size: int = 0
    spec: Unit = Unit()
    type_spec: Type | None = None
    direct_table_id: int = 0

    def typed(self, types: Types) -> Array:
        bits, kind = (self.type_spec or Type()).scalar(types)
        return Array(
            name=self.preamble.name,
            id=self.preamble.id,
            size=self.size,
            bits=bits,
            type=kind,
            unit=self.spec.unit.lower(),
            unsupported="its cells are no bit<N>, int<N> or bool" if self.type_spec and not bits else None,
        )


class DigestMessage(Model):
    preamble: Preamble
    type_spec: Type = Type()

    def typed(self, types: Types) -> Digest:
        name, struct = self.preamble.name, self.type_spec.struct
        members = (
            types.structs[struct.name].members if struct else [Member(name=name, type_spec=self.type_spec)]
        )
        scalars = [(each.name, *each.type_spec.scalar(types)) for each in members]
        fields = tuple(Field(name=member, bits=bits, type=kind) for member, bits, kind in scalars)
        why = (
            None if all(each.bits for each in fields) else "not all of its fields are bit<N>, int<N> or bool"
        )
        return Digest(name=name, id=self.preamble.id, fields=fields, is_struct=bool(struct), unsupported=why)


class Header(Model):
    preamble: Preamble
    metadata: list[FieldMessage] = []


class P4InfoMessage(Model):
    tables: list[TableMessage] = []
    actions: list[ActionMessage] = []
    action_profiles: list[ProfileMessage] = []
    counters: list[ArrayMessage] = []
    direct_counters: list[ArrayMessage] = []
    meters: list[ArrayMessage] = []
    direct_meters: list[ArrayMessage] = []
    registers: list[ArrayMessage] = []
    digests: list[DigestMessage] = []
    controller_packet_metadata: list[Header] = []
    type_info: Types = Types()
