"""The externs of v1model, and a few of the PSA's. Each does what it does on BMv2."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial

from expressions import Expressions
from storage import number_type
from tree import Node, Unsupported, arguments, control_plane_name, kind, locals_of, name_of


class Externs:
    """Of one parser or control."""

    def __init__(self, expressions: Expressions, stage: str, by_egress_port: bool) -> None:
        self._tree, self._storage = expressions.tree, expressions.storage
        self._expressions = expressions
        self._value, self._store = expressions.value, expressions.store
        expressions.result_of = self._result_of
        self._stage = stage
        self._by_egress_port = by_egress_port
        self._functions: dict[str, Callable[..., str]] = {
            "mark_to_drop": self._mark_to_drop,
            "random": self._random,
            "hash": self._hash,
            "verify_checksum": partial(self._verify_checksum, False),
            "verify_checksum_with_payload": partial(self._verify_checksum, True),
            "update_checksum": partial(self._update_checksum, False),
            "update_checksum_with_payload": partial(self._update_checksum, True),
            "clone": self._clone,
            "clone_preserving_field_list": self._clone,
            "resubmit_preserving_field_list": partial(self._again, "resubmit", "ingress"),
            "recirculate_preserving_field_list": partial(self._again, "recirculate", "egress"),
            "truncate": self._truncate,
            "digest": self._digest,
            "log_msg": self._log,
        }
        self._methods: dict[str, Callable[..., str]] = {
            "register.read": self._read_register,
            "register.write": self._write_register,
            "counter.count": self._count,
            "meter.execute_meter": self._execute_meter,
            # Their table does these for each hit, whatever its action says.
            "direct_counter.count": lambda *_: ";",
            "direct_meter.read": lambda *_: ";",
            "Register.write": self._write_register,
            "Counter.count": self._count,
            "Digest.pack": lambda _, data: self._report(data),
        }

    def _name_of(self, call: Node) -> str:
        method = call["method"]
        if kind(method) == "PathExpression":
            return name_of(method)
        type_ = self._tree.type_of(method["expr"])
        return f"{type_.get('baseType', type_).get('name')}.{method['member']}"

    def call(self, call: Node) -> str:
        name = self._name_of(call)
        if name in self._functions:
            return self._functions[name](*arguments(call))
        if name in self._methods:
            return self._methods[name](self.declaration(call["method"]["expr"]), *arguments(call))
        return f"(void){self._result_of(call)};"

    def _result_of(self, call: Node) -> str:
        if self._name_of(call) != "Register.read":
            raise Unsupported(self._name_of(call))
        declared, (index,) = self.declaration(call["method"]["expr"]), arguments(call)
        read = self._register(declared, index, call, lambda cell: f"held = {cell};")
        return f"({{ bits held = 0; {read} held; }})"

    def declaration(self, instance: Node) -> Node:
        declared = (*locals_of(self._expressions.block), *self._tree.declared.values())
        return next(each for each in declared if each.get("name") == name_of(instance))

    def _only_in(self, stage: str, what: str) -> None:
        if self._stage != stage:
            raise Unsupported(f"{what} outside {stage}")

    def _mark_to_drop(self, standard: Node | None = None) -> str:
        place = self._expressions.place(standard) if standard else "f->variables.standard"
        port = "egress_port = T4P4S_DROP_PORT" if self._by_egress_port else "egress_spec = 511"
        return f"{place}.{port}; {place}.mcast_grp = 0;"

    def _random(self, target: Node, low: Node, high: Node) -> str:
        return self._store(target, f"random_between({self._value(low)}, {self._value(high)})")

    def _in_cell(self, group: str, declared: Node, type_: str, index: Node, use: Callable[[str], str]) -> str:
        """An index out of range does nothing."""
        size = self._tree.constant(arguments(declared)[0])
        array = self._storage.array(group, declared, type_, size)
        return f"if ({self._value(index)} < {size}) {use(f'{array}[{self._value(index)}]')}"

    def _register(self, declared: Node, index: Node, value: Node, use: Callable[[str], str]) -> str:
        if len(arguments(declared)) > 1:
            raise Unsupported("a Register with an initial value")
        return self._in_cell("registers", declared, number_type(self._tree.width(value)), index, use)

    def _read_register(self, declared: Node, target: Node, index: Node) -> str:
        return self._register(declared, index, target, lambda cell: self._store(target, cell))

    def _write_register(self, declared: Node, index: Node, value: Node) -> str:
        return self._register(declared, index, value, lambda cell: f"{cell} = {self._value(value)};")

    def _count(self, declared: Node, index: Node) -> str:
        return self._in_cell(
            "counters",
            declared,
            "struct counts",
            index,
            lambda cell: f"count_frame(&{cell}, f->ingress_length);",
        )

    def _execute_meter(self, declared: Node, index: Node, target: Node) -> str:
        return self._in_cell(
            "meters",
            declared,
            "struct meter",
            index,
            lambda cell: self._store(target, self.colour(declared, f"&{cell}")),
        )

    def colour(self, declared: Node, meter: str) -> str:
        in_bytes = arguments(declared)[-1]["member"] == "bytes"
        return f"colour_of({meter}, {'f->ingress_length' if in_bytes else 1})"

    def calculation(self, algorithm: Node, data: Sequence[Node], with_payload: bool = False) -> str:
        """It leaves `sum` to be finished. A field of an invalid header adds nothing."""
        if kind(algorithm) != "Member" or kind(algorithm["expr"]) != "TypeNameExpression":
            raise Unsupported("an algorithm that is not constant")
        code = f"struct calculation sum = start_calculation(ALGORITHM_{algorithm['member']});\n"
        for each in (leaf for part in data for leaf in self._tree.leaves(part)):
            if self._tree.is_in_header(each):
                code += f"if ({self._expressions.is_valid(each['expr'])}) "
            if self._tree.is_a(each, "Varbits"):
                code += f"calculate_over_bytes(&sum, {', '.join(self._expressions.varbit(each))});\n"
            else:
                code += f"calculate_over(&sum, {self._value(each)}, {self._tree.width(each)});\n"
        return code + "calculate_over_payload(&sum, unparsed(f), bytes_left(f));\n" * with_payload

    def _hash(self, target: Node, algorithm: Node, base: Node, data: Node, limit: Node) -> str:
        result = f"{self._value(base)} + modulo(finish_calculation(&sum), {self._value(limit)}, 0, 0)"
        return f"{{\n{self.calculation(algorithm, [data])}{self._store(target, result)}\n}}"

    def _update_checksum(
        self, payload: bool, condition: Node, data: Node, field: Node, algorithm: Node
    ) -> str:
        update = self._store(field, "finish_calculation(&sum)")
        return f"if ({self._value(condition)}) {{\n{self.calculation(algorithm, [data], payload)}{update}\n}}"

    def _verify_checksum(
        self, payload: bool, condition: Node, data: Node, field: Node, algorithm: Node
    ) -> str:
        differs = f"low_bits(finish_calculation(&sum), {self._tree.width(field)}) != {self._value(field)}"
        check = f"if ({differs}) f->variables.standard.checksum_error = 1;"
        return f"if ({self._value(condition)}) {{\n{self.calculation(algorithm, [data], payload)}{check}\n}}"

    def _request(self, name: str, session: str, field_list: Node | None) -> str:
        self._storage.uses.add(name.upper())
        return f"f->{name} = (struct request){{true, {session}, {self._value(field_list) if field_list else -1}}};"

    def _clone(self, type_: Node, session: Node, field_list: Node | None = None) -> str:
        self._only_in(
            "egress" if self._tree.constant(type_) else "ingress", f"a clone of the type {type_['member']}"
        )
        return self._request("clone", self._value(session), field_list)

    def _again(self, what: str, stage: str, field_list: Node) -> str:
        self._only_in(stage, what)
        return self._request("again", "0", field_list)

    def _truncate(self, length: Node) -> str:
        self._storage.uses.add("TRUNCATE")
        return f"truncate_to(f, {self._value(length)});"

    def _digest(self, receiver: Node, data: Node) -> str:
        self._only_in("ingress", "digest")
        return self._report(data)

    def _report(self, data: Node) -> str:
        type_, fields = self._tree.type_of(data), list(self._tree.leaves(data))
        name = control_plane_name(type_).lstrip(".") if "annotations" in type_ else ""
        widths = self._storage.digests.setdefault(name, [self._tree.width(each) for each in fields])
        if widths != [self._tree.width(each) for each in fields]:
            raise Unsupported("several digests that are no structs")
        code, size = "", 0
        for each in fields:
            count = (self._tree.width(each) + 7) // 8
            code += f"write_bits(sample + {size}, 0, {8 * count}, {self._value(each)});\n"
            size += count
        parts = "".join(f"{self.part(each)}, " for each in fields)
        number = list(self._storage.digests).index(name)
        sent = f'report_digest({number}, "{name}", (const struct part[]){{{parts}{{0}}}}, sample, {size});'
        return f"{{\nuint8_t sample[{size}] = {{}};\n{code}{sent}\n}}"

    def part(self, field: Node) -> str:
        """How a controller of t4p4s's has this field of a key or a digest."""
        width = self._tree.width(field)
        return f"{{{width}, {width <= 32 and not self._tree.is_in_header(field):d}}}"

    def _log(self, message: Node, data: Node | None = None) -> str:
        if kind(message) != "StringLiteral":
            raise Unsupported("log_msg of a text that is not constant")
        first, *texts = message["value"].split("{}")
        values = list(self._tree.leaves(data)) if data else []
        if len(values) != len(texts):
            raise Unsupported("log_msg without one number for each {}")
        code = f"log_text({json.dumps(first)}); "
        for value, text in zip(values, texts):  # noqa: B905 - Python 3.9.
            signed = self._expressions.is_signed(value)
            code += (
                f"log_number({self._expressions.ordered(value)}, {signed:d}); log_text({json.dumps(text)}); "
            )
        return f'flockfile(stderr); {code}log_text("\\n"); funlockfile(stderr);'
