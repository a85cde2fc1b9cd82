"""Expressions, as C. Each one's type follows from the declarations, as p4c has made every cast explicit."""

from abc import ABC, abstractmethod
from dataclasses import replace

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation import arithmetic
from p4fleet_agent.targets.swx.translation.layout import (
    BOOL,
    COUNT,
    COUNT_BITS,
    ERROR,
    Bits,
    Stack,
    Struct,
    Type,
    struct_of,
)
from p4fleet_agent.targets.swx.translation.unit import Unit
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import (
    WIDEST,
    Number,
    Place,
    Value,
    constant,
    copy,
    equal,
    number,
    put,
    set_validity,
    truth,
    wrapped,
)

_PSA_PORT_CPU = 0xFFFFFFFD
_LISTS = ("ListExpression", "StructExpression", "HeaderStackExpression", "ArrayExpression")
_WITHOUT_A_TYPE = (*_LISTS, "InvalidHeader", "InvalidHeaderUnion")


class Expressions(ABC):
    """Within one parser or control."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.places: dict[str, Place] = {}
        self.end = unit.fresh("end")  # The label after the block.

    @abstractmethod
    def call(self, node: Node) -> Value: ...

    def fail(self, error: str) -> str:
        """Ends a parser."""
        return f"{{ error = {self.unit.error(error)}; goto {self.end}; }}"

    def value(self, node: Node, wanted: Type | None = None) -> Value:
        """`wanted` is the type of what has none of its own, such as a list."""
        try:
            return self._value(node, wanted)
        except Unsupported as error:
            error.place = error.place or node.place
            raise

    def number(self, node: Node, wanted: Type | None = None) -> Number:
        return number(self.value(node, wanted))

    def known(self, node: Node, wanted: Type | None = None) -> int:
        if node.kind == "Constant" and isinstance(wanted, Bits):
            return node.number("value") & wanted.mask
        if (found := self.number(node, wanted).constant) is None:
            raise Unsupported("an expression that p4c has not worked out, in place of a constant")
        return found

    def place(self, node: Node, wanted: Type | None = None) -> Place:
        value = self.value(node, wanted)
        if isinstance(value, Place):
            return value
        held = self.unit.variable(value.type)
        return after(copy(held, value), held)

    def pinned(self, place: Place) -> tuple[str, Place]:
        """Code that finds the place once, and the place as it has found it."""
        if place.base.isidentifier():
            return "", place
        name = f"v_{self.unit.fresh('at')}"
        self.unit.variables.append(f"u8 *{name};")
        union = place.union and replace(place.union, base=name)
        return f"{name} = {place.base};", replace(place, base=name, union=union)

    def assign(self, place: Place, value: Value) -> str:
        self.unit.written.append(
            (place.field, value.constant if isinstance(value, Number) else None, self.unit.place)
        )
        if not place.union:
            return copy(place, value)
        (pin, place), held = self.pinned(place), self.unit.variable(place.type)
        return pin + copy(held, value) + set_validity(place, "0") + copy(place, held)

    def _value(self, node: Node, wanted: Type | None) -> Value:
        match node.kind:
            case "Constant":
                return self._constant(node, wanted)
            case "BoolLiteral":
                return constant(node.number("value"), BOOL)
            case "PathExpression":
                return self._named(node.name)
            case "Member":
                return self._member(node)
            case "ArrayIndex":
                return self._element(self.place(node["left"]), self.number(node["right"]))
            case "Slice":
                high, low = self.known(node["e1"]), self.known(node["e2"])
                return _slice(self.value(node["e0"]), low, Bits(high - low + 1))
            case "Cast":
                return self._cast(node["expr"], self.unit.types[node["destType"]])
            case "Mux":
                return self._choice(self.number(node["e0"]), *self._two(node["e1"], node["e2"], wanted))
            case "Equ" | "Neq":
                return truth(
                    f"{'!' * (node.kind == 'Neq')}{self._equal(*self._two(node['left'], node['right']))}"
                )
            case "MethodCallExpression":
                return self.call(node)
            case kind if kind in _LISTS:
                return self._list(node, self.unit.types[node["structType"]] if node["structType"] else wanted)
            case "InvalidHeader" | "InvalidHeaderUnion":
                return self.unit.variable(wanted or self.unit.types[node["type"]])
            case kind if kind in arithmetic.UNARY:
                return arithmetic.unary(kind, self.number(node["expr"], wanted))
            case kind if kind in arithmetic.OF_ANY_TWO_TYPES:
                return arithmetic.binary(kind, self.number(node["left"], wanted), self.number(node["right"]))
            case kind if kind in arithmetic.BINARY:
                return arithmetic.binary(kind, *map(number, self._two(node["left"], node["right"])))
        raise Unsupported(f"an expression that p4c calls {node.kind}")

    def _two(self, left: Node, right: Node, wanted: Type | None = None) -> tuple[Value, Value]:
        """Of one type."""
        if left.kind in _WITHOUT_A_TYPE or left["type"].kind == "Type_InfInt":
            second = self.value(right, wanted)
            return self.value(left, second.type), second
        first = self.value(left, wanted)
        return first, self.value(right, first.type)

    def _constant(self, node: Node, wanted: Type | None) -> Value:
        value = node.number("value")
        if value == _PSA_PORT_CPU and node.is_from_architecture:
            self.unit.refuse("PSA_PORT_CPU")
        if node["type"].kind != "Type_InfInt":
            wanted = self.unit.types[node["type"]]
        type = wanted if isinstance(wanted, Bits) else Bits(max(value.bit_length() + 1, 64), value < 0)
        if type.size <= WIDEST:
            return constant(value, type)
        held, code = self.unit.variable(type), ""
        for low in range(0, type.size, WIDEST):
            piece = Bits(min(WIDEST, type.size - low))
            code += copy(held.part(type.size - low - piece.size, piece), constant(value >> low, piece))
        return after(code, held)

    def _named(self, name: str) -> Value:
        if name in self.places:
            return self.places[name]
        declared = self.unit.program.declared.get(name, Node({}))
        if declared.kind != "Declaration_Constant":
            raise Unsupported(f"this use of {name}")
        return self.value(declared["initializer"], self.unit.types[declared["type"]])

    def _member(self, node: Node) -> Value:
        if node["expr"].kind == "TypeNameExpression":
            return self._enumerated(self.unit.program.declared[node["expr"]["typeName"].name], node.name)
        owner = self.place(node["expr"])
        if not isinstance(owner.type, Stack):
            self.unit.mentioned.add(owner[node.name].field)
            return owner[node.name]
        index = number(owner.count)
        last = wrapped(f"{index.code} - 1", COUNT)
        match node.name:
            case "size":
                return constant(owner.type.count, COUNT)
            case "nextIndex":
                return index
            case "lastIndex":
                return last
            case "next":
                return replace(self._element(owner, index, self.fail("StackOutOfBounds")), next_of=owner)
            case "last":
                return self._element(owner, last, self.fail("StackOutOfBounds"))
        raise Unsupported(f"the member {node.name}")

    def _enumerated(self, declared: Node, name: str) -> Value:
        while declared.kind in ("Type_Typedef", "Type_Newtype"):
            declared = self.unit.program.declared[declared["type"].name]
        members = {each.name: each for each in declared["members"]}
        if declared.kind == "Type_SerEnum":
            return self._cast(members[name]["value"], self.unit.types[declared])
        return constant(list(members).index(name), ERROR if declared.kind == "Type_Error" else COUNT)

    def _element(self, owner: Place, index: Number, if_beyond: str = "") -> Place:
        parts = owner.parts
        if index.constant is not None and index.constant < len(parts):
            return parts[index.constant]
        if not isinstance(stack := owner.type, Stack):
            raise Unsupported("an index into other than a header stack")
        # Beyond the end, a header is invalid, and writing it changes nothing.
        nowhere, at = self.unit.variable(stack.element), self.unit.fresh("index")
        if index.type.is_signed:
            index = arithmetic.cast(index, Bits(WIDEST))
        within = f"{owner.part(COUNT_BITS, stack).pointer} + (u64){at} * {stack.element.size // 8}"
        beyond = f"({{ {if_beyond} (u8 *)memset({nowhere.base}, 0, sizeof({nowhere.base})); }})"
        return Place(
            f"({{ u128 {at} = {index.code}; {at} < {stack.count} ? {within} : {beyond}; }})", 0, stack.element
        )

    def _cast(self, node: Node, type: Type) -> Value:
        value = self.value(node, type)
        if not isinstance(type, Bits) or not isinstance(value.type, Bits):
            return value
        if isinstance(value, Place) and value.type.size > WIDEST and type.size <= value.type.size:
            return _slice(value, 0, type)
        return arithmetic.cast(number(value), type)

    def _choice(self, condition: Number, first: Value, second: Value) -> Value:
        if isinstance(first.type, Bits) and first.type.size <= WIDEST:
            return Number(f"({condition.code} ? {number(first).code} : {number(second).code})", first.type)
        held = self.unit.variable(first.type)
        return after(f"if ({condition.code}) {{ {copy(held, first)} }} else {{ {copy(held, second)} }}", held)

    def _equal(self, left: Value, right: Value) -> str:
        if isinstance(left, Number) or isinstance(right, Number) or isinstance(left.type, Bits):
            return equal(left, right)
        (first_pin, left), (second_pin, right) = self.pinned(left), self.pinned(right)
        return f"({{ {first_pin} {second_pin} {equal(left, right)}; }})"

    def _list(self, node: Node, type: Type | None) -> Place:
        given = {
            each.name if each.kind == "NamedExpression" else str(n): each
            for n, each in enumerate(node["components"])
        }
        nodes = {
            name: each["expression"] if each.kind == "NamedExpression" else each
            for name, each in given.items()
        }
        if isinstance(type, Struct | Stack):
            held = self.unit.variable(type)
            parts = [held[name] for name in nodes] if node.kind == "StructExpression" else held.parts
            values = [self.value(each, part.type) for each, part in zip(nodes.values(), parts, strict=True)]
        else:
            values = [self.value(each) for each in nodes.values()]
            held = self.unit.variable(struct_of(zip(nodes, (each.type for each in values), strict=True)))
            parts = held.parts
        code = "".join(map(self.assign, parts, values))
        return after(code + (put(held.validity, "1") if held.kind == "header" else ""), held)


def after(code: str, place: Place) -> Place:
    return replace(place, base=f"({{ {code} (u8 *){place.base}; }})")


def _slice(value: Value, low: int, type: Bits) -> Value:
    if isinstance(value, Place):
        return replace(value.part(value.type.size - low - type.size, type), field=value.field)
    return (
        constant(value.constant >> low, type)
        if value.constant is not None
        else wrapped(f"{value.code} >> {low}", type)
    )
