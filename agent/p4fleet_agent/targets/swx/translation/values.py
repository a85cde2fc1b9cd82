"""A value in the C: a number that an expression gives, or a place in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from p4fleet_agent.targets.swx.translation.layout import (
    BOOL,
    COUNT,
    COUNT_BITS,
    VALIDITY_BITS,
    Bits,
    Stack,
    Struct,
    Type,
    Varbit,
    is_plain,
)
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported

WIDEST = 128  # A wider number can be copied, sliced and compared for equality.


def c_type(type: Bits) -> str:
    if type.size > WIDEST:
        raise Unsupported(f"arithmetic on more than {WIDEST} bits")
    return "u64" if type.size <= 64 else "u128"


@dataclass(frozen=True)
class Number:
    """The code has the `c_type`, and no bit set beyond the size. A signed number is in two's complement."""

    code: str
    type: Bits
    constant: int | None = None


def constant(value: int, type: Bits) -> Number:
    high, low = divmod(value & type.mask, 1 << 64)
    code = f"{low:#x}UL" if c_type(type) == "u64" else f"((u128){high:#x}UL << 64 | {low:#x}UL)"
    return Number(code, type, value & type.mask)


def wrapped(code: str, type: Bits) -> Number:
    return Number(f"(({c_type(type)})({code}) & {constant(-1, type).code})", type)


def truth(code: str) -> Number:
    return Number(f"(u64)({code})", BOOL)


@dataclass(frozen=True)
class Place:
    base: str  # C for a pointer to bytes.
    offset: int  # In bits.
    type: Type
    field: tuple[str, str] = ("", "")  # The struct and the field that it is, or is a slice of.
    union: "Place | None" = None  # Of which it is a member.
    next_of: "Place | None" = None  # The stack whose `next` it is, or is in.

    def part(self, offset: int, type: Type) -> "Place":
        return Place(self.base, self.offset + offset, type, next_of=self.next_of)

    def __getitem__(self, name: str) -> "Place":
        if not isinstance(self.type, Struct) or name not in self.type.fields:
            raise Unsupported(f"the member {name}")
        type, offset = self.type.fields[name]
        union = self if self.type.kind == "union" else None
        return replace(self.part(offset, type), field=(self.type.name, name), union=union)

    @property
    def parts(self) -> list["Place"]:
        """The fields of a struct, or the elements of a stack."""
        if isinstance(self.type, Stack):
            element = self.type.element
            return [self.part(COUNT_BITS + n * element.size, element) for n in range(self.type.count)]
        return [self[name] for name in self.type.fields] if isinstance(self.type, Struct) else []

    @property
    def kind(self) -> str:
        return self.type.kind if isinstance(self.type, Struct) else ""

    @property
    def validity(self) -> "Place":
        return self.part(0, Bits(VALIDITY_BITS))

    @property
    def count(self) -> "Place":
        """A stack's next index, or a varbit's length."""
        return self.part(0, COUNT)

    @property
    def pointer(self) -> str:
        assert self.offset % 8 == 0
        return f"({self.base} + {self.offset // 8})"

    @property
    def arguments(self) -> str:
        return f"{self.base}, {self.offset}"


Value = Number | Place


def _access(place: Place, verb: str) -> str:
    return verb if place.offset % 8 + place.type.size <= 64 else f"{verb}_wide"


def number(value: Value) -> Number:
    if isinstance(value, Number):
        return value
    if not isinstance(type := value.type, Bits):
        raise Unsupported("a struct or a header in place of a number")
    if not type.size:
        return constant(0, type)
    return Number(f"({c_type(type)}){_access(value, 'get')}({value.arguments}, {type.size})", type)


def put(place: Place, code: str) -> str:
    return (
        f"{_access(place, 'put')}({place.arguments}, {place.type.size}, {code});" if place.type.size else ""
    )


def copy(place: Place, value: Value) -> str:
    if value.type.size != place.type.size:
        raise Unsupported(f"{value.type.size} bits in place of {place.type.size}")
    if isinstance(value, Number) or (isinstance(value.type, Bits) and value.type.size <= WIDEST):
        return put(place, number(value).code)
    return f"copy_bits({place.arguments}, {value.arguments}, {place.type.size});"


def is_valid(place: Place) -> Number:
    if place.kind == "union":
        return truth(" || ".join(is_valid(each).code for each in place.parts) or "0")
    return truth(f"{number(place.validity).code} != 0")


def set_validity(header: Place, code: str) -> str:
    """Of a union's members, no other stays valid. The code must not read their validity."""
    others = header.union.parts if header.union else []
    return "".join(put(each.validity, "0") for each in others) + put(header.validity, code)


def equal(left: Value, right: Value) -> str:
    if (
        isinstance(left, Number)
        or isinstance(right, Number)
        or (isinstance(left.type, Bits) and left.type.size <= WIDEST)
    ):
        return f"({number(left).code} == {number(right).code})"
    if is_plain(left.type) or isinstance(left.type, Varbit):  # Beyond its length, a varbit has zeros.
        return f"same_bits({left.arguments}, {right.arguments}, {left.type.size})"
    parts = " && ".join(equal(*pair) for pair in zip(left.parts, right.parts, strict=True)) or "1"
    if left.kind == "header":
        return f"({is_valid(left).code} ? {is_valid(right).code} && {parts} : !{is_valid(right).code})"
    return f"({parts})"


def headers(place: Place) -> Iterator[Place]:
    if place.kind == "header":
        yield place
    else:
        for part in place.parts:
            yield from headers(part)
