"""A compiled program's tables, by the names of its P4 source: its P4Info, as typed objects."""

from dataclasses import dataclass

from p4fleet_api.model import Model

CONST_ENTRIES = "its entries are const"


@dataclass(frozen=True, kw_only=True)
class Named:
    """A first part of `*` in a name stands for one that the compiler did not keep."""

    name: str
    id: int = 0  # P4Runtime's. That of a key, a parameter or a packet's field counts only within its owner.
    symbol: str = ""  # What the switch calls it.
    aliases: tuple[str, ...] = ()  # The compiler's spellings, which entries may use too.

    def __str__(self) -> str:
        return self.name.removeprefix("*.")


@dataclass(frozen=True, kw_only=True)
class Field(Named):
    bits: int
    match: str = "exact"  # A parameter has no other.


@dataclass(frozen=True, kw_only=True)
class Action(Named):
    params: tuple[Field, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Array(Named):
    """A counter, a register or a meter. A direct one has a cell for each entry of its table, and no size."""

    size: int = 0
    bits: int = 0  # Of a register.
    unit: str = "both"  # Of a counter or a meter: "packets", "bytes" or "both".
    unsupported: str | None = None  # Why this switch does not keep it.


@dataclass(frozen=True, kw_only=True)
class Digest(Named):
    fields: tuple[Field, ...]
    is_struct: bool = True  # Or else it is its one field.
    unsupported: str | None = None


@dataclass(frozen=True, kw_only=True)
class Table(Named):
    keys: tuple[Field, ...]
    actions: tuple[Action, ...]
    size: int
    fixed_default: bool = False
    unsupported: str | None = None  # Why it takes no entries.
    counter: Array | None = None
    meter: Array | None = None
    has_idle_timeout: bool = False

    @property
    def has_priorities(self) -> bool:
        return any(key.match in ("ternary", "range", "optional") for key in self.keys)


@dataclass(frozen=True, kw_only=True, eq=False)
class P4Info:
    text: str  # The whole message, in protobuf's JSON.
    tables: tuple[Table, ...] = ()
    counters: tuple[Array, ...] = ()
    registers: tuple[Array, ...] = ()
    meters: tuple[Array, ...] = ()
    digests: tuple[Digest, ...] = ()
    packet_in: tuple[Field, ...] = ()
    packet_out: tuple[Field, ...] = ()


class _Preamble(Model):
    id: int
    name: str


class _Field(Model):
    name: str
    bitwidth: int = 0
    match_type: str = "exact"
    other_match_type: str = ""

    def typed(self) -> Field:
        return Field(
            name=self.name, bits=self.bitwidth, match=self.other_match_type or self.match_type.lower()
        )


class _Action(Model):
    preamble: _Preamble
    params: list[_Field] = []


class _ActionRef(Model):
    id: int


class _Table(Model):
    preamble: _Preamble
    match_fields: list[_Field] = []
    action_refs: list[_ActionRef] = []
    size: int = 0
    const_default_action_id: int = 0
    implementation_id: int = 0
    is_const_table: bool = False


class _P4Info(Model):
    tables: list[_Table] = []
    actions: list[_Action] = []


def read_p4info(text: str) -> list[Table]:
    """From the JSON that p4c writes for --p4runtime-files."""
    info = _P4Info.model_validate_json(text)
    actions = {
        each.preamble.id: Action(name=each.preamble.name, params=tuple(map(_Field.typed, each.params)))
        for each in info.actions
    }
    return [
        Table(
            name=each.preamble.name,
            keys=tuple(map(_Field.typed, each.match_fields)),
            actions=tuple(actions[reference.id] for reference in each.action_refs),
            size=each.size,
            fixed_default=bool(each.const_default_action_id),
            unsupported=_why_no_entries(each),
        )
        for each in info.tables
    ]


def _why_no_entries(table: _Table) -> str | None:
    if table.implementation_id:
        return "it has an action profile, whose members p4fleet cannot set"
    return CONST_ENTRIES if table.is_const_table else None
