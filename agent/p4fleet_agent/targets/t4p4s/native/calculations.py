"""Generates v1model's checksums and hashes as calls of calculations.c.

t4p4s gives each field whole bytes where they must be packed, never stores a checksum, and ignores
the base and the maximum of a hash.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_CHECKSUMS = ("update_checksum", "verify_checksum")
_WITH_PAYLOAD = "_with_payload"


def install(codegen: Any) -> None:
    original = codegen.gen_short_extern_call

    def extern_call(call: Any) -> Any:
        name = call.method.path.name if call.method.node_type == "PathExpression" else ""
        arguments = [each.expression for each in call.arguments]
        if name.replace(_WITH_PAYLOAD, "") in _CHECKSUMS:
            return _Calculation(codegen).checksum(name, *arguments)
        if name == "hash":
            return _Calculation(codegen).hash(*arguments)
        return original(call)

    codegen.gen_short_extern_call = extern_call


def _leaves(data: Any) -> Iterator[Any]:
    if data.node_type in ("StructExpression", "ListExpression"):
        for each in data.components:
            yield from _leaves(each.expression if each.node_type == "NamedExpression" else each)
    else:
        yield data


def width_of(expression: Any) -> int:
    return 1 if expression.urtype.node_type == "Type_Boolean" else int(expression.urtype.size)


class _Calculation:
    def __init__(self, codegen: Any) -> None:
        self._value = codegen.format_expr
        self._codegen = codegen

    def _field(self, member: Any) -> Any:
        return self._codegen.member_to_hdr_fld(member)[1]

    def checksum(self, name: str, condition: Any, data: Any, field: Any, algorithm: Any) -> str:
        start = self._start(algorithm, data) + (
            "calculate_over_payload(&sum, pd);\n" if _WITH_PAYLOAD in name else ""
        )
        result = f"low_bits(finish_calculation(&sum), {width_of(field)})"
        if name.startswith("update"):
            end = self._store(field, result)
        else:
            end = f"if ({result} != {self._value(field)}) set_fld(pd, FLD(all_metadatas,checksum_error), 1);"
        return f"if ({self._value(condition)}) {{\n{start}{end}\n}}\n"

    def hash(self, target: Any, algorithm: Any, base: Any, data: Any, limit: Any) -> str:
        result = f"{self._wide(base)} + remainder_of(finish_calculation(&sum), {self._wide(limit)})"
        store = self._store(target, f"low_bits({result}, {width_of(target)})")
        return f"{{\n{self._start(algorithm, data)}{store}\n}}\n"

    def _wide(self, number: Any) -> Any:
        return (
            f"{number.value}ull" if number.node_type == "Constant" else f"(uint64_t)({self._value(number)})"
        )

    def _start(self, algorithm: Any, data: Any) -> str:
        lines = [f"struct calculation sum = start_calculation(ALGORITHM_{algorithm.member});"]
        for each in _leaves(data):
            if each.node_type == "Member" and each.urtype.node_type == "Type_Header":
                lines.append(f"calculate_over_header(&sum, pd, HDR({each.member}));")
            elif "fld_ref" in each:
                lines.append(f"calculate_over_field(&sum, pd, {self._field(each)});")
            elif width_of(each) <= 32:
                lines.append(f"calculate_over_number(&sum, {self._value(each)}, {width_of(each)});")
            else:
                lines.append(
                    f"calculate_over_bits(&sum, {self._value(each)}, {-width_of(each) % 8}, {width_of(each)});"
                )
        return "".join(f"{line}\n" for line in lines)

    def _store(self, target: Any, value: str) -> str:
        if "fld_ref" in target:
            return f"store_result(pd, {self._field(target)}, {value});"
        return f"{self._value(target)} = {value};"
