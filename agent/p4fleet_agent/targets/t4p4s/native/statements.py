"""The statements in which t4p4s would use its own expressions, or an extern that it gets wrong.

Whatever is not known here is a finding, so nothing unknown can run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from expressions import Expressions, storage
from tree import Node, Unsupported, arguments, control_plane_name, items, kind, name_of, place_of

_WITH_PAYLOAD = "_with_payload"
_EXPLAINED = {
    "clone_preserving_field_list": "clone",
    "execute_meter": "a meter",
    "push_front": "a header stack",
}


class Statements:
    """Of one parser or control."""

    def __init__(self, expressions: Expressions, block: Node, report: Callable[[str, Node], None]) -> None:
        self._tree = expressions.tree
        self._expressions = expressions
        self._value, self._store = expressions.value, expressions.store
        self._block = block
        self._report = report
        self.registers: dict[str, str] = {}  # Their C declarations, by name.
        self.counters: dict[str, str] = {}
        self.symbols: dict[str, str] = {}  # Of both, by their names in the P4Info.
        self.extracted_bytes: dict[str, int] = {}  # By header.
        self.emitted_bytes = 0

    def render(self, node: Node) -> str:
        """One that is not supported does nothing, for a program that is run despite that."""
        try:
            return f"{getattr(self, f'_{kind(node)}', self._unknown)(node)}\n"
        except Unsupported as error:
            self._report(str(error), node)
            return ";\n"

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
            if not case.get("statement"):
                raise Unsupported("a switch case that falls through")
            label = (
                "default"
                if kind(case["label"]) == "DefaultExpression"
                else f"case action_{name_of(case['label'])}"
            )
            cases += f"{label}: {self.render(case['statement'])}break;\n"
        return f"switch ({self._value(node['expression'])}) {{\n{cases}}}"

    def _SelectExpression(self, node: Node) -> str:
        keys, code = items(node["select"]["components"]), ""
        for case in items(node["selectCases"]):
            keyset = case["keyset"]
            sets = items(keyset["components"]) if kind(keyset) == "ListExpression" else [keyset] * len(keys)
            test = " && ".join(map(self._is_in, keys, sets)) or "true"
            code += f"if ({test}) parser_state_{self._block['name']}_{name_of(case['state'])}(STDPARAMS_IN);\nelse "
        return f"{code};"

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
        if kind(self._tree.type_of(keyset)) == "Type_Set":
            raise Unsupported("a value_set")
        return f"{self._value(key)} == {self._value(keyset)}"

    def _AssignmentStatement(self, node: Node) -> str:
        target, source = node["left"], node["right"]
        if kind(self._tree.type_of(target)) == "Type_Header":
            return f"copy_header({self._room_for(target)}, HDR({self._expressions.header(source)}));"
        if kind(source) == "MethodCallExpression" and source["method"].get("member") == "lookahead":
            width = self._tree.width(source)
            peek = self._store(target, f"read_bits(pd->extract_ptr, 0, {width})")
            return f"if (!has_bytes(pd, {(width + 7) // 8})) return false;\n{peek}"
        return self._store(target, self._value(source))

    def _bytes_of(self, header: Node) -> int:
        fields = items(self._tree.type_of(header)["fields"])
        return int(sum(self._tree.type_of(each).get("size", 1) for each in fields) // 8)

    def _room_for(self, header: Node) -> str:
        """The arguments that name a header, and the place that it has while it is not in the frame."""
        name, size = self._expressions.header(header), self._bytes_of(header)
        self._expressions.variables[f"header_{name}"] = f"uint8_t header_{name}[{size}]"
        return f"pd, HDR({name}), variables.header_{name}, {size}"

    def _MethodCallStatement(self, node: Node) -> str:
        method, given = node["methodCall"]["method"], arguments(node["methodCall"])
        if kind(method) == "PathExpression":
            return self._function(name_of(method), given)
        owner, name = method["expr"], method["member"]
        type_ = self._tree.type_of(owner)
        extern = type_.get("baseType", type_).get("name")
        if name == "apply":
            return f"{name_of(owner)}_apply(STDPARAMS_IN);"
        if name == "setValid":
            return f"make_valid({self._room_for(owner)});"
        if name == "setInvalid":
            return f"pd->headers[HDR({self._expressions.header(owner)})].pointer = NULL;"
        if name == "emit":
            self.emitted_bytes += self._bytes_of(given[0])
            return f"emit_header(pd, HDR({self._expressions.header(given[0])}), {self._bytes_of(given[0])});"
        if name == "extract" and len(given) == 1:
            extracted = f"parser_extract_{self._expressions.header(given[0])}(0, STDPARAMS_IN)"
            self.extracted_bytes[self._expressions.header(given[0])] = self._bytes_of(given[0])
            return f"if ({extracted} < 0) return end_parsing(pd, error_error_PacketTooShort);"
        if name == "advance" and kind(given[0]) == "Constant" and self._tree.constant(given[0]) % 8 == 0:
            return f"if (!advance(pd, {self._tree.constant(given[0]) // 8})) return false;"
        if extern == "register":
            return self._register(name_of(owner), name, given)
        if extern == "counter":
            return self._counter(name_of(owner), given[0])
        if extern == "direct_counter":  # As on BMv2, each hit counts, whatever its action says.
            return ";"
        raise Unsupported(_EXPLAINED.get(name) or (f"{extern}.{name}" if extern else "a header stack"))

    def _declaration(self, name: str) -> Node:
        blocks = (
            self._tree.declared.values(),
            items(self._block.get("controlLocals") or self._block["parserLocals"]),
        )
        return next(each for block in blocks for each in block if each.get("name") == name)

    def _counter(self, name: str, index: Node) -> str:
        declared = self._declaration(name)
        size = self._tree.constant(arguments(declared)[0])
        self.counters[name] = f"struct counts {name}[{size}]"
        self.symbols[control_plane_name(declared).lstrip(".")] = name
        return f"if ({self._value(index)} < {size}) count_frame(pd, &counters.{name}[{self._value(index)}]);"

    def _register(self, name: str, method: str, given: list[Node]) -> str:
        """As on BMv2, an index out of range does nothing."""
        declared = self._declaration(name)
        self.symbols[control_plane_name(declared).lstrip(".")] = name
        size = self._tree.constant(arguments(declared)[0])
        index, value = given if method == "write" else reversed(given)
        self.registers[name] = f"{storage(self._tree.width(value))} {name}[{size}]"
        cell = f"registers.{name}[{self._value(index)}]"
        access = f"{cell} = {self._value(value)};" if method == "write" else self._store(value, cell)
        return f"if ({self._value(index)} < {size}) {access}"

    def _function(self, name: str, given: list[Node]) -> str:
        if name == "mark_to_drop":
            return "mark_to_drop(SHORT_STDPARAMS_IN);"
        if name == "verify" and given[1].get("member") == "NoMatch" and not place_of(given[1]):
            return (
                "return false;"  # p4test adds this where a select has no default. BMv2 sets no error there.
            )
        if name == "verify":
            return f"if (!{self._value(given[0])}) return end_parsing(pd, {self._value(given[1])});"
        if name == "random":
            return self._store(given[0], f"random_between({self._value(given[1])}, {self._value(given[2])})")
        if name == "hash":
            target, algorithm, base, data, limit = given
            result = f"{self._value(base)} + modulo(finish_calculation(&sum), {self._value(limit)}, 0, 0)"
            return f"{{\n{self._calculation(algorithm, data)}{self._store(target, result)}\n}}"
        if name.removesuffix(_WITH_PAYLOAD) in ("update_checksum", "verify_checksum"):
            return self._checksum(name, *given)
        raise Unsupported(_EXPLAINED.get(name, name))

    def _checksum(self, name: str, condition: Node, data: Node, field: Node, algorithm: Node) -> str:
        start = self._calculation(algorithm, data) + (
            "calculate_over_payload(&sum, pd);\n" * (_WITH_PAYLOAD in name)
        )
        result = f"low_bits(finish_calculation(&sum), {self._tree.width(field)})"
        check = f"if ({result} != {self._value(field)}) set_fld(pd, FLD(all_metadatas,checksum_error), 1);"
        end = self._store(field, result) if name.startswith("update") else check
        return f"if ({self._value(condition)}) {{\n{start}{end}\n}}"

    def _calculation(self, algorithm: Node, data: Node) -> str:
        """As on BMv2, a field of an invalid header adds nothing."""
        if kind(algorithm) != "Member" or kind(algorithm["expr"]) != "TypeNameExpression":
            raise Unsupported("an algorithm that is not constant")
        code = f"struct calculation sum = start_calculation(ALGORITHM_{algorithm['member']});\n"
        for each in _leaves(data):
            if kind(self._tree.type_of(each)) == "Type_Header":
                header = f"pd->headers[HDR({self._expressions.header(each)})].pointer"
                code += f"if ({header}) calculate_over_bytes(&sum, {header}, {self._bytes_of(each)});\n"
                continue
            if kind(each) == "Member" and kind(self._tree.type_of(each["expr"])) == "Type_Header":
                code += f"if (pd->headers[HDR({self._expressions.header(each['expr'])})].pointer) "
            code += f"calculate_over(&sum, {self._value(each)}, {self._tree.width(each)});\n"
        return code


def _leaves(data: Node) -> Iterator[Node]:
    if kind(data) in ("StructExpression", "ListExpression"):
        for each in items(data["components"]):
            yield from _leaves(each.get("expression", each))
    else:
        yield data
