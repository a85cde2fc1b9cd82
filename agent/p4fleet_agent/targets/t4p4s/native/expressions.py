"""P4's expressions as C, on the functions of values.h.

t4p4s's own go wrong in many ways: past 32 bits, with signs, slices, masks and saturation, and in the
byte order of variables. Here every value is its bits, in one unsigned type.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from architectures import METADATA, STANDARD
from storage import Storage
from tables import parameter_name
from tree import Node, Tree, Unsupported, arguments, items, kind, member, name_of

_WRAPPING = {"Add": "+", "Sub": "-", "Mul": "*"}
_PLAIN = {"BAnd": "&", "BOr": "|", "BXor": "^", "LAnd": "&&", "LOr": "||", "Equ": "==", "Neq": "!="}
_ORDERING = {"Lss": "<", "Leq": "<=", "Grt": ">", "Geq": ">="}
_FUNCTIONS = {
    "Shl": "shift_left",
    "Shr": "shift_right",
    "AddSat": "add_saturating",
    "SubSat": "subtract_saturating",
    "Div": "quotient",
    "Mod": "modulo",
}
_OF_QUEUES = ("enq_qdepth", "deq_qdepth", "priority")


class Span(NamedTuple):
    """Bits in memory, as on the wire."""

    bytes: str
    offset: int
    width: int

    def __str__(self) -> str:
        return f"{self.bytes}, {self.offset}, {self.width}"

    def part(self, high: int, low: int) -> Span:
        return Span(self.bytes, self.offset + self.width - 1 - high, high - low + 1)


class Varbit(NamedTuple):
    bytes: str
    size: str


def literal(value: int) -> str:
    return (
        f"(bits){value:#x}ull"
        if value < 1 << 64
        else f"((bits){value >> 64:#x}ull << 64 | {value % (1 << 64):#x}ull)"
    )


class Expressions:
    """Of one parser or control. `f` is the frame at hand."""

    def __init__(self, tree: Tree, storage: Storage, block: Node, roles: list[str]) -> None:
        self.tree = tree
        self.storage = storage
        self.block = block
        self.action_parameters: list[str] = []
        self.result_of: Callable[[Node], str]  # A call of an extern. Externs sets it.
        self.checks: list[str] = []  # What a parser must make sure of before the statement at hand.
        declared = dict(zip(roles, items(block["type"]["applyParams"]["parameters"])))  # noqa: B905 - Python 3.9.
        declared.pop("packet", None)
        self.by_role = {
            role: {"Node_Type": "PathExpression", "path": {"name": each["name"]}, "type": each["type"]}
            for role, each in declared.items()
        }
        self._parameters = {each["name"]: storage.variable(role, each) for role, each in declared.items()}

    def require(self, condition: str, error: str) -> None:
        if "states" in self.block:
            self.checks.append(f"if (unlikely(!({condition}))) return end_parsing(f, error_error_{error});\n")

    def place(self, node: Node) -> str:
        """The C object of anything but a header's field."""
        if kind(node) == "PathExpression":
            name = name_of(node)
            return self._parameters.get(name) or self.storage.variable(f"{self.block['name']}__{name}", node)
        if kind(node) == "ArrayIndex":
            index, size = self.value(node["right"]), self.storage.stack_size(node["left"])
            return f"{self.place(node['left'])}.at[{index} < {size} ? {index} : {size}]"
        if kind(node) != "Member":
            raise Unsupported(f"a field of a {kind(node)}")
        if self.tree.is_a(node["expr"], "Stack"):
            return self._next_or_last(node["expr"], node["member"])
        self._note_metadata(self.tree.type_of(node["expr"]).get("name"), node["member"])
        return f"{self.place(node['expr'])}.{self.storage.member(node['expr'], node['member'])}"

    def _note_metadata(self, struct: str | None, field: str) -> None:
        if struct == STANDARD and field in _OF_QUEUES:
            raise Unsupported(f"standard_metadata.{field}")
        if struct in METADATA and field.endswith("timestamp"):
            self.storage.uses.add("TIME")

    def _next_or_last(self, stack: Node, which: str) -> str:
        place, size = self.place(stack), self.storage.stack_size(stack)
        index = f"{place}.next" if which == "next" else f"{place}.next - 1"
        self.require(f"{index} < {size}", "StackOutOfBounds")
        return f"{place}.at[{index} < {size} ? {index} : {size}]"

    def _stack_number(self, stack: Node, which: str) -> str:
        if which == "size":
            return literal(self.storage.stack_size(stack))
        return f"(bits)({self.place(stack)}.next{' - 1' * (which == 'lastIndex')})"

    def _field(self, node: Node) -> Span:
        fields = self.tree.fields(node["expr"])
        before = fields[: [each["name"] for each in fields].index(node["member"])]
        offset = sum(map(self.tree.field_width, before))
        return Span(f"{self.place(node['expr'])}.bytes", offset, self.tree.field_width(fields[len(before)]))

    def span(self, node: Node) -> Span | None:
        """Of a header's field, a lookahead, a variable too wide for a number, or a slice of one of these."""
        if self.tree.is_in_header(node):
            return self._field(node)
        if kind(node) == "Slice":
            whole = self.span(node["e0"])
            return whole and whole.part(self.tree.constant(node["e1"]), self.tree.constant(node["e2"]))
        if kind(node) == "MethodCallExpression" and node["method"].get("member") == "lookahead":
            width = self.tree.field_width(node) if self.tree.is_wide(node) else self.tree.width(node)
            self.require(f"bytes_left(f) >= {(width + 7) // 8}", "PacketTooShort")
            return Span("unparsed(f)", 0, width)
        if (
            self.tree.is_wide(node)
            and kind(node) in ("Member", "PathExpression")
            and not self._is_given(node)
        ):
            return Span(f"{self.place(node)}.bytes", 0, self.tree.field_width(node))
        return None

    def varbit(self, node: Node) -> Varbit:
        if not self.tree.is_in_header(node):
            return Varbit(f"{self.place(node)}.bytes", f"{self.place(node)}.size")
        field = self._field(node)
        return Varbit(f"{field.bytes} + {field.offset // 8}", f"{self.place(node['expr'])}.size")

    def is_valid(self, node: Node) -> str:
        if self.tree.is_a(node, "HeaderUnion"):
            return (
                f"({' || '.join(self.is_valid(member(node, each)) for each in self.tree.fields(node)) or 0})"
            )
        return f"{self.place(node)}.valid"

    def store(self, target: Node, value: str) -> str:
        width = self.tree.width(target)
        if span := self.span(target):
            return f"write_bits({span}, {value});"
        if kind(target) == "Slice":
            whole, low = target["e0"], self.tree.constant(target["e2"])
            return self.store(whole, f"with_slice({self.value(whole)}, {low}, {width}, {value})")
        return f"{self.place(target)} = low_bits({value}, {width});"

    def _is_given(self, node: Node) -> bool:
        return kind(node) == "PathExpression" and name_of(node) in self.action_parameters

    def _load(self, node: Node) -> str:
        width = self.tree.width(node)
        if self._is_given(node):
            held = f"parameters->{parameter_name(self.action_parameters.index(name_of(node)), width)}"
            return (
                f"low_bits({held}, {width})" if width <= 32 else f"read_bits({held}, {-width % 8}, {width})"
            )
        if kind(node) == "Member" and self.tree.is_a(node["expr"], "Stack"):
            return self._stack_number(node["expr"], node["member"])
        return f"(bits){self.place(node)}"

    def is_signed(self, node: Node) -> bool:
        return bool(self.tree.type_of(node).get("isSigned"))

    def ordered(self, node: Node, like: Node | None = None) -> str:
        """A value that C compares as P4 does."""
        like = like or node
        return (
            f"with_sign({self.value(node)}, {self.tree.width(like)})"
            if self.is_signed(like)
            else self.value(node)
        )

    def value(self, node: Node) -> str:
        name = kind(node)
        if name in ("Constant", "BoolLiteral") or kind(node.get("expr", node)) == "TypeNameExpression":
            return literal(self.tree.constant(node))
        if name == "Member" and kind(node["expr"]) == "MethodCallExpression":
            applied = f"p4_table_{name_of(node['expr']['method']['expr'])}(f)"
            return {"hit": f"{applied}.hit", "miss": f"!{applied}.hit"}.get(
                node["member"], f"{applied}.action_run"
            )
        self.tree.width(node)  # It refuses what is no number.
        if span := self.span(node):
            return f"read_bits({span})"
        if name in ("Member", "PathExpression"):
            return self._load(node)
        if name == "MethodCallExpression":
            if node["method"].get("member") != "isValid" or arguments(node):
                return self.result_of(node)
            return f"(bits){self.is_valid(node['method']['expr'])}"
        if name == "Mux":
            return f"({self.value(node['e0'])} ? {self.value(node['e1'])} : {self.value(node['e2'])})"
        if name == "Slice":
            return f"low_bits({self.value(node['e0'])} >> {self.tree.constant(node['e2'])}, {self.tree.width(node)})"
        if name in ("Cast", "Neg", "Cmpl", "LNot", "UPlus"):
            operator = {"Neg": "-", "Cmpl": "~", "LNot": "!"}.get(name, "")
            return f"low_bits({operator}{self.ordered(node['expr'])}, {self.tree.width(node)})"
        if "left" not in node:
            raise Unsupported(f"an expression of the kind {name}")
        if self.tree.is_a(node["left"], "Varbits"):
            return f"{'!' * (name == 'Neq')}{self._same_varbits(node['left'], node['right'])}"
        return self._binary(name, node["left"], node["right"], self.tree.width(node))

    def _same_varbits(self, left: Node, right: Node) -> str:
        one, other = self.varbit(left), self.varbit(right)
        return f"({one.size} == {other.size} && !memcmp({one.bytes}, {other.bytes}, {one.size}))"

    def _binary(self, name: str, left: Node, right: Node, width: int) -> str:
        one, other = self.value(left), self.value(right)
        if name in _WRAPPING:
            return f"low_bits({one} {_WRAPPING[name]} {other}, {width})"
        if name in _PLAIN:
            return f"({one} {_PLAIN[name]} {other})"
        if name in _ORDERING:
            return f"({self.ordered(left)} {_ORDERING[name]} {self.ordered(right, like=left)})"
        if name == "Concat":
            return f"(shift_left({one}, {self.tree.width(right)}, {width}, 0) | {other})"
        if name in _FUNCTIONS:
            return f"{_FUNCTIONS[name]}({one}, {other}, {width}, {self.is_signed(left):d})"
        raise Unsupported(f"the operator {name}")
