"""What a compiled program shows of itself, by the names of its P4 source: its P4Info, as typed objects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

CellType = Literal["bit", "int", "bool"]
UNDESCRIBED = "p4c could not describe the program's tables; `p4fleet logs` says why"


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
    type: CellType = "bit"  # Known only of a digest's.
    is_translated: bool = (
        False  # Then the P4Info has the width that a controller sees, and not the program's.
    )
    match: str = "exact"  # A parameter has no other.

    @property
    def anything(self) -> tuple[int, int]:
        """The match that takes every value."""
        return 0, (1 << self.bits) - 1 if self.match == "range" else 0


@dataclass(frozen=True, kw_only=True)
class Action(Named):
    params: tuple[Field, ...] = ()
    scope: str = "TABLE_AND_DEFAULT"  # Or TABLE_ONLY, or DEFAULT_ONLY.


@dataclass(frozen=True, kw_only=True)
class Array(Named):
    """A counter, a register or a meter. A direct one has a cell for each entry of its table, and no size."""

    size: int = 0
    bits: int = 0  # This and the next are a register's.
    type: CellType = "bit"
    unit: str = "both"  # Of a counter or a meter: "packets", "bytes" or "both".
    unsupported: str | None = None  # Why this switch does not keep it.
    is_unused: bool = False


@dataclass(frozen=True, kw_only=True)
class Digest(Named):
    fields: tuple[Field, ...]
    is_struct: bool = True  # Or else it is its one field.
    unsupported: str | None = None


@dataclass(frozen=True, kw_only=True)
class Profile(Named):
    """An action profile, or an action selector."""

    actions: tuple[Action, ...]  # Those of its tables.
    size: int
    has_selector: bool = False
    max_group_size: int = 0
    counts_members: bool = (
        False  # Whether a group's size is the number of its members, and not their weights' sum.
    )
    unsupported: str | None = "only BMv2 and t4p4s have action profiles and selectors"


@dataclass(frozen=True, kw_only=True)
class Table(Named):
    keys: tuple[Field, ...]
    actions: tuple[Action, ...]
    size: int
    fixed_default: bool = False
    fixed_entries: bool = False
    unsupported: str | None = None  # Why it takes no entries.
    counter: Array | None = None
    meter: Array | None = None
    profile: Profile | None = None
    has_idle_timeout: bool = False

    @cached_property
    def has_priorities(self) -> bool:
        return any(key.match in ("ternary", "range", "optional") for key in self.keys)


@dataclass(frozen=True, kw_only=True, eq=False)
class P4Info:
    text: str  # The whole message, in protobuf's JSON.
    tables: tuple[Table, ...] = ()
    counters: tuple[Array, ...] = ()
    registers: tuple[Array, ...] = ()
    meters: tuple[Array, ...] = ()
    profiles: tuple[Profile, ...] = ()
    digests: tuple[Digest, ...] = ()
    packet_in: tuple[Field, ...] = ()
    packet_out: tuple[Field, ...] = ()
    unsupported: str | None = None  # Why the program takes no entry and no client.

    @cached_property
    def parts(self) -> dict[tuple[type, int], Named]:
        return {
            (type(each), each.id): each
            for each in (*self.tables, *self.counters, *self.registers, *self.meters, *self.profiles)
        }
