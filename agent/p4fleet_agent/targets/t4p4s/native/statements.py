"""P4's statements as C. Whatever is not known here is a finding, so nothing unknown can run."""

from __future__ import annotations

from collections.abc import Callable

from architectures import V1MODEL, copies_metadata
from expressions import Expressions, literal
from externs import Externs
from headers import Headers
from tree import MAX_BITS, Node, Unsupported, arguments, items, kind, name_of, place_of

_WHOLE = ("Type_Header", "Type_HeaderUnion", "Type_Stack", "Type_Struct")


class Statements:
    """Of one parser or control."""

    def __init__(
        self, expressions: Expressions, externs: Externs, stage: str, report: Callable[[str, Node], None]
    ) -> None:
        self._tree = expressions.tree
        self._expressions = expressions
        self._value = expressions.value
        self._externs = externs
        self._headers = Headers(expressions)
        self._stage = stage
        self._report = report

    def render(self, node: Node) -> str:
        """One that is not supported does nothing, for a program that is run despite that."""
        outer, self._expressions.checks = self._expressions.checks, []
        try:
            code = getattr(self, f"_{kind(node)}", self._unknown)(node)
            return f"{''.join(dict.fromkeys(self._expressions.checks))}{code}\n"
        except Unsupported as error:
            self._report(str(error), node)
            return ";\n"
        finally:
            self._expressions.checks = outer

    def _unknown(self, node: Node) -> str:
        raise Unsupported(f"a statement of the kind {kind(node)}")

    def _EmptyStatement(self, node: Node) -> str:
        return ";"

    def _BlockStatement(self, node: Node) -> str:
        return f"{{\n{''.join(map(self.render, items(node['components'])))}}}"

    def _IfStatement(self, node: Node) -> str:
        otherwise = f" else {{\n{self.render(node['ifFalse'])}}}" if node.get("ifFalse") else ""
        return f"if ({self._value(node['condition'])}) {{\n{self.render(node['ifTrue'])}}}{otherwise}"

    def _SwitchStatement(self, node: Node) -> str:
        if node["expression"].get("member") != "action_run":
            raise Unsupported("a switch on a value")
        cases = ""
        for case in items(node["cases"]):
            is_default = kind(case["label"]) == "DefaultExpression"
            cases += "default:;\n" if is_default else f"case action_{name_of(case['label'])}:;\n"
            cases += f"{self.render(case['statement'])}break;\n" if case.get("statement") else ""
        return f"switch ({self._value(node['expression'])}) {{\n{cases}}}"

    def _ParserState(self, node: Node) -> str:
        name = node["name"]
        start = f'state_{name}: NOTE(parser, state, {name}); debug(" %%%%%%%% Parser state {name}\\n");\n'
        if name in ("accept", "reject"):
            return f"{start}return {name == 'accept':d};"
        body = "".join(map(self.render, [*items(node["components"]), node["selectExpression"]]))
        return f"{start}{body}return false;"

    def _PathExpression(self, state: Node) -> str:
        return f"goto state_{name_of(state)};"

    def _SelectExpression(self, node: Node) -> str:
        keys, code = items(node["select"]["components"]), ""
        for case in items(node["selectCases"]):
            keyset = case["keyset"]
            sets = items(keyset["components"]) if kind(keyset) == "ListExpression" else [keyset] * len(keys)
            test = " && ".join(map(self._is_in, keys, sets)) or "true"
            code += f"if ({test}) {self._PathExpression(case['state'])}\n"
        return code

    def _is_in(self, key: Node, keyset: Node) -> str:
        if kind(keyset) == "DefaultExpression":
            return "true"
        if kind(keyset) == "Mask":
            return f"!(({self._value(key)} ^ {self._value(keyset['left'])}) & {self._value(keyset['right'])})"
        if kind(keyset) == "Range":
            low, value, high = (
                self._expressions.ordered(each, key) for each in (keyset["left"], key, keyset["right"])
            )
            return f"{low} <= {value} && {value} <= {high}"
        if self._tree.is_a(keyset, "Set"):
            raise Unsupported("a value_set")
        return f"{self._value(key)} == {self._value(keyset)}"

    def _AssignmentStatement(self, node: Node) -> str:
        target, source = node["left"], node["right"]
        if copies_metadata(self._tree, node):
            to_struct, from_struct = (self._expressions.place(each["expr"]) for each in (target, source))
            return f"{to_struct}.{target['member']} = {from_struct}.{target['member']};"
        if kind(self._tree.type_of(target)) in _WHOLE:
            return self._headers.assign(target, source)
        if self._tree.is_a(target, "Varbits"):
            to, given = self._expressions.varbit(target), self._expressions.varbit(source)
            return f"memmove({to.bytes}, {given.bytes}, {given.size}); {to.size} = {given.size};"
        if self._tree.is_wide(target):
            return self._copy_wide(target, source)
        return self._expressions.store(target, self._value(source))

    def _copy_wide(self, target: Node, source: Node) -> str:
        """A lookahead of a long header is one. It reads all pieces first, as the two may overlap."""
        to, given = self._expressions.span(target), self._expressions.span(source)
        if not to or not (given or kind(source) == "Constant"):
            raise Unsupported(f"a value of over {MAX_BITS} bits")
        reads, writes = "", ""
        for low in range(0, to.width, MAX_BITS):
            high = min(low + MAX_BITS, to.width) - 1
            piece = (
                f"read_bits({given.part(high, low)})"
                if given
                else literal((int(source["value"]) >> low) % (1 << MAX_BITS))
            )
            reads += f"bits from_{low} = {piece}; "
            writes += f"write_bits({to.part(high, low)}, from_{low}); "
        return f"{{ {reads}{writes}}}"

    def _verify(self, condition: Node, error: Node) -> str:
        # p4test adds this where a select has no default. BMv2 sets no error there.
        if error.get("member") == "NoMatch" and not place_of(error) and self._stage in V1MODEL.stages:
            return "return false;"
        return f"if (!{self._value(condition)}) return end_parsing(f, {self._value(error)});"

    def _MethodCallStatement(self, node: Node) -> str:
        call, headers = node["methodCall"], self._headers
        method, given = call["method"], arguments(call)
        if kind(method) == "PathExpression":
            return self._verify(*given) if name_of(method) == "verify" else self._externs.call(call)
        owner = method["expr"]
        built_in: dict[str, Callable[[], str]] = {
            "apply": lambda: f"p4_table_{name_of(owner)}(f);",
            "isValid": lambda: ";",
            "setValid": lambda: headers.set_valid(owner),
            "setInvalid": lambda: headers.set_invalid(owner),
            "push_front": lambda: headers.shift(owner, "push_elements", *given),
            "pop_front": lambda: headers.shift(owner, "pop_elements", *given),
            "extract": lambda: headers.extract(*given),
            "lookahead": lambda: f"(void){self._value(call)};",
            "advance": lambda: headers.advance(*given),
            "emit": lambda: headers.emit(*given),
        }
        is_own = self._tree.type_of(owner).get("name") in ("packet_in", "packet_out") or not (
            self._tree.is_a(owner, "Extern") or self._tree.is_a(owner, "SpecializedCanonical")
        )
        return (
            built_in[method["member"]]()
            if is_own and method["member"] in built_in
            else self._externs.call(call)
        )
