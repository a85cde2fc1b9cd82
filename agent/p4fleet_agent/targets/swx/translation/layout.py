"""How a value of each P4 type lies in memory: bit after bit, the most significant first, as in a frame.

So a header is extracted and emitted by copying. It begins with a byte that says whether it is valid, a stack
with its next index, and a varbit with its length. These three begin and end at a byte's edge.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported

Kind = Literal["struct", "header", "union"]
VALIDITY_BITS, COUNT_BITS = 8, 32
_KINDS: dict[str, Kind] = {"Type_Struct": "struct", "Type_Header": "header", "Type_HeaderUnion": "union"}


def whole_bytes(bits: int) -> int:
    return (bits + 7) // 8


@dataclass(frozen=True)
class Bits:
    """A bool, an enum and an error too."""

    size: int
    is_signed: bool = False

    @property
    def mask(self) -> int:
        return (1 << self.size) - 1


@dataclass(frozen=True)
class Varbit:
    most: int

    @property
    def size(self) -> int:
        return COUNT_BITS + 8 * whole_bytes(self.most)


@dataclass(frozen=True)
class Stack:
    element: "Struct"
    count: int

    @property
    def size(self) -> int:
        return COUNT_BITS + self.count * self.element.size


@dataclass(frozen=True)
class Struct:
    name: str
    kind: Kind
    fields: Mapping[str, tuple["Type", int]]  # With each one's offset.
    end: int  # Of the last field.
    is_plain: bool  # It is nothing but its fields' bits.

    @property
    def size(self) -> int:
        return self.end if self.is_plain else 8 * whole_bytes(self.end)


Type = Bits | Varbit | Stack | Struct
BOOL, COUNT, ERROR = Bits(1), Bits(COUNT_BITS), Bits(16)


def is_plain(type: Type) -> bool:
    return isinstance(type, Bits) or (isinstance(type, Struct) and type.is_plain)


def struct_of(fields: Iterable[tuple[str, Type]], name: str = "", kind: Kind = "struct") -> Struct:
    placed, end = {}, VALIDITY_BITS if kind == "header" else 0
    for field, type in fields:
        if not is_plain(type) and end % 8:
            if kind == "header":
                raise Unsupported("a header that is not whole bytes before its varbit")
            end = 8 * whole_bytes(end)
        placed[field] = type, end
        end += type.size
    return Struct(
        name, kind, placed, end, kind == "struct" and all(is_plain(each) for each, _ in placed.values())
    )


class Types:
    def __init__(self, declared: Mapping[str, Node]) -> None:
        self._declared = declared
        self._named: dict[str, Type] = {}

    def __getitem__(self, node: Node) -> Type:
        match node.kind:
            case "Type_Name":
                if node.name not in self._named:
                    self._named[node.name] = self[self._declared.get(node.name, Node({}))]
                return self._named[node.name]
            case "Type_Bits":
                return Bits(node.number("size"), bool(node.number("isSigned") and node.number("size")))
            case "Type_Boolean":
                return BOOL
            case "Type_Error":
                return ERROR
            case "Type_Enum":
                return COUNT
            case "Type_Varbits":
                return Varbit(node.number("size"))
            case "Type_Typedef" | "Type_Newtype" | "Type_SerEnum":
                return self[node["type"]]
            case "Type_SpecializedCanonical":
                return self[node["substituted"]]
            case "Type_Struct" | "Type_Header" | "Type_HeaderUnion":
                fields = ((each.name, self[each["type"]]) for each in node["fields"])
                return struct_of(fields, node.name, _KINDS[node.kind])
            case "Type_Tuple" | "Type_List":
                return struct_of((str(n), self[each]) for n, each in enumerate(node["components"]))
            case "Type_Stack" | "Type_Array":
                element = self[node["elementType"]]
                if not isinstance(element, Struct) or element.kind == "struct":
                    raise Unsupported("an array of other than headers")
                return Stack(element, node["size"].number("value"))
        raise Unsupported(f"a type that p4c calls {node.kind or 'nothing'}")
