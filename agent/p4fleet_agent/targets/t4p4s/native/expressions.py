"""P4's expressions as C, on the functions of values.h.

t4p4s's own go wrong in many ways: past 32 bits, with signs, slices, masks and saturation, and in the
byte order of variables. Here every value is its bits, in one unsigned type.
"""

from __future__ import annotations

from tree import Node, Tree, Unsupported, arguments, kind, name_of, parameters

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
_STANDARD_FIELDS = (  # The rest are about queues and time, which t4p4s does not have.
    *("ingress_port", "egress_spec", "egress_port", "mcast_grp", "egress_rid"),
    *("instance_type", "packet_length", "checksum_error", "parser_error"),
)


def literal(value: int) -> str:
    return (
        f"(bits){value:#x}ull"
        if value < 1 << 64
        else f"((bits){value >> 64:#x}ull << 64 | {value % (1 << 64):#x}ull)"
    )


class Expressions:
    """Of one parser or control."""

    def __init__(self, tree: Tree, block: Node, roles: list[str], variables: dict[str, str]) -> None:
        self.tree = tree
        self.variables = variables  # Their C declarations, by name. They are those of one frame.
        self.action_parameters: list[str] = []
        self._block = block["name"]
        names = [each["name"] for each in parameters({"parameters": block["type"]["applyParams"]})]
        self._roles = {name: roles[index] for index, name in enumerate(names)}

    def _path(self, node: Node) -> list[str]:
        """A block's parameter has the same first part in every block."""
        if kind(node) == "PathExpression":
            name = name_of(node)
            return [self._roles[name]] if name in self._roles else [self._block, name]
        if kind(node) == "Member":
            return [*self._path(node["expr"]), node["member"]]
        raise Unsupported("a header stack" if kind(node) == "ArrayIndex" else f"a field of a {kind(node)}")

    def header(self, node: Node) -> str:
        """Its name for t4p4s."""
        first, *rest = self._path(node)
        if (
            kind(self.tree.type_of(node)) != "Type_Header"
            or len(rest) != 1
            or first not in ("headers", self._block)
        ):
            raise Unsupported("a header in a stack, a union or an inner struct")
        return rest[0]

    def _in_header(self, node: Node) -> str | None:
        """The arguments that say where a field of a header is."""
        if kind(node) != "Member" or kind(header := self.tree.type_of(node["expr"])) != "Type_Header":
            return None
        fields = header["fields"]["vec"]
        before = fields[: [each["name"] for each in fields].index(node["member"])]
        offset = sum(self.tree.type_of(each).get("size", 1) for each in before)
        return f"pd->headers[HDR({self.header(node['expr'])})].pointer, {offset}, {self.tree.width(node)}"

    def _standard(self, node: Node) -> str | None:
        first, *rest = self._path(node)
        if first == "standard" and rest[0] not in _STANDARD_FIELDS:
            raise Unsupported(f"standard_metadata.{rest[0]}")
        return f"FLD(all_metadatas,{rest[0]})" if first == "standard" else None

    def _variable(self, node: Node) -> str:
        name = "__".join(self._path(node))
        self.variables[name] = f"{storage(self.tree.width(node))} {name}"
        return f"variables.{name}"

    def store(self, target: Node, value: str) -> str:
        width = self.tree.width(target)
        if kind(target) == "Slice":
            whole, low = target["e0"], self.tree.constant(target["e2"])
            return self.store(whole, f"with_slice({self.value(whole)}, {low}, {width}, {value})")
        if where := self._in_header(target):
            return f"write_bits({where}, {value});"
        if field := self._standard(target):
            return f"set_fld(pd, {field}, low_bits({value}, {width}));"
        return f"{self._variable(target)} = low_bits({value}, {width});"

    def _load(self, node: Node) -> str:
        width = self.tree.width(node)
        if where := self._in_header(node):
            return f"read_bits({where})"
        if kind(node) == "PathExpression" and name_of(node) in self.action_parameters:
            held = f"parameters.{name_of(node)}"
            return (
                f"low_bits({held}, {width})" if width <= 32 else f"read_bits({held}, {-width % 8}, {width})"
            )
        field = self._standard(node)
        return f"(bits)GET32(src_pkt(pd), {field})" if field else f"(bits){self._variable(node)}"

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
            applied = f"{name_of(node['expr']['method']['expr'])}_apply(STDPARAMS_IN)"
            return {"hit": f"{applied}.hit", "miss": f"!{applied}.hit"}.get(
                node["member"], f"{applied}.action_run"
            )
        if name in ("Member", "PathExpression"):
            return self._load(node)
        if name == "MethodCallExpression":
            if node["method"].get("member") != "isValid" or arguments(node):
                raise Unsupported(
                    f"{node['method'].get('member') or name_of(node['method'])} within an expression"
                )
            return f"(pd->headers[HDR({self.header(node['method']['expr'])})].pointer != NULL)"
        if name == "Mux":
            return f"({self.value(node['e0'])} ? {self.value(node['e1'])} : {self.value(node['e2'])})"
        if name == "Slice":
            return f"low_bits({self.value(node['e0'])} >> {self.tree.constant(node['e2'])}, {self.tree.width(node)})"
        if name in ("Cast", "Neg", "Cmpl", "LNot", "UPlus"):
            operator = {"Neg": "-", "Cmpl": "~", "LNot": "!"}.get(name, "")
            return f"low_bits({operator}{self.ordered(node['expr'])}, {self.tree.width(node)})"
        if "left" not in node or name == "ArrayIndex":
            raise Unsupported(
                "a header stack" if name == "ArrayIndex" else f"an expression of the kind {name}"
            )
        return self._binary(name, node["left"], node["right"], self.tree.width(node))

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


def storage(width: int) -> str:
    return next((f"uint{size}_t" for size in (8, 16, 32, 64) if width <= size), "bits")
