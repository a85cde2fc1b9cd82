"""The methods of packet_in and packet_out, of headers and of stacks."""

from collections.abc import Iterator

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation.expressions import Expressions, after
from p4fleet_agent.targets.swx.translation.layout import (
    COUNT,
    COUNT_BITS,
    VALIDITY_BITS,
    Stack,
    Struct,
    Varbit,
    is_plain,
)
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import (
    Number,
    Place,
    Value,
    constant,
    copy,
    headers,
    is_valid,
    number,
    put,
    set_validity,
)

_CURSOR = "(frame.pkt + frame.offset + parsed)"


def _runs(header: Place) -> Iterator[tuple[str, int, Place | None]]:
    """The header's bytes, in runs: where each begins, its most bytes, and the varbit if it is one."""
    assert isinstance(header.type, Struct)
    if header.type.end % 8:
        raise Unsupported("a header that is not whole bytes")
    start, at = VALIDITY_BITS // 8, header.pointer
    for varbit in header.parts:
        if isinstance(varbit.type, Varbit):
            offset = (varbit.offset - header.offset) // 8
            yield f"{at} + {start}", offset - start, None
            yield f"{at} + {offset + COUNT_BITS // 8}", (varbit.type.size - COUNT_BITS) // 8, varbit
            start = offset + varbit.type.size // 8
    yield f"{at} + {start}", header.type.size // 8 - start, None


def _needs(block: Expressions, bits: object) -> str:
    return f"if (8UL * (frame.length - parsed) < {bits}) {block.fail('PacketTooShort')}"


def _whole(block: Expressions, bits: str) -> str:
    return f"if ({bits} % 8) {block.fail('ParserInvalidArgument')}"


def _extract(block: Expressions, arguments: list[Node]) -> str:
    code, header = block.pinned(block.place(arguments[0]))
    if header.kind != "header":
        raise Unsupported("extracting other than a header")
    runs, bits = list(_runs(header)), block.unit.fresh("bits")
    code += f"u64 {bits} = {block.number(arguments[1], COUNT).code if arguments[1:] else 0};"
    code += _whole(block, bits) + _needs(
        block, f"{8 * sum(size for _, size, varbit in runs if not varbit)} + {bits}"
    )
    for _, _, varbit in runs:
        if varbit and isinstance(varbit.type, Varbit):
            code += f"if ({bits} > {varbit.type.most}) {block.fail('HeaderTooShort')}"
    for at, most, varbit in runs:
        if varbit:
            code += f"memset({at}, 0, {most});" + put(varbit.count, bits)
        size = f"{bits} / 8" if varbit else most
        code += f"memcpy({at}, {_CURSOR}, {size}); parsed += {size};"
    if stack := header.next_of:
        code += put(stack.count, f"{number(stack.count).code} + 1")
    return f"{{ {code} {set_validity(header, '1')} }}"


def _fill(place: Place, offset: int) -> tuple[str, int]:
    """From the frame, `offset` bits after the cursor. Also returns where it ends."""
    if is_plain(place.type):
        return copy(place, Place(_CURSOR, offset, place.type)), offset + place.type.size
    if place.kind not in ("header", "struct"):
        raise Unsupported("a lookahead of a stack, a union or a varbit")
    code = put(place.validity, "1") if place.kind == "header" else ""
    for part in place.parts:
        more, offset = _fill(part, offset)
        code += more
    return code, offset


def of_packet_in(block: Expressions, call: Node) -> Value | str:
    match call["method"].name:
        case "extract":
            return _extract(block, call.arguments)
        case "lookahead":
            held = block.unit.variable(block.unit.types[next(iter(call["typeArguments"]))])
            code, bits = _fill(held, 0)
            return after(_needs(block, bits) + code, held)
        case "advance":
            name, given = block.unit.fresh("bits"), block.number(call.arguments[0], COUNT)
            return f"{{ u64 {name} = {given.code}; {_whole(block, name)} {_needs(block, name)} parsed += {name} / 8; }}"
        case "length":
            return Number("(u64)frame.length", COUNT)
    raise Unsupported(f"packet_in.{call['method'].name}")


def emit(block: Expressions, node: Node) -> str:
    code, place = block.pinned(block.place(node))
    for header in headers(place):
        code += f"if ({is_valid(header).code}) {{"
        for at, most, varbit in _runs(header):
            size = f"{number(varbit.count).code} / 8" if varbit else most
            code += f"memcpy(output + emitted, {at}, {size}); emitted += {size};"
            block.unit.emitted_bytes += most
        code += "}\n"
    return code


def of_header(block: Expressions, call: Node) -> Value | str:
    """Or of a union, or a stack."""
    method, (pin, owner) = call["method"].name, block.pinned(block.place(call["method"]["expr"]))
    match method:
        case "isValid":
            valid = is_valid(owner)
            return Number(f"({{ {pin} {valid.code}; }})", valid.type) if pin else valid
        case "setValid" | "setInvalid" if owner.kind == "header":
            return pin + set_validity(owner, str(int(method == "setValid")))
        case "push_front" | "pop_front" if isinstance(stack := owner.type, Stack):
            count = constant(min(block.known(call.arguments[0]), stack.count), COUNT)
            return f"{pin} {method}({owner.pointer}, {stack.count}, {stack.element.size // 8}, {count.code});"
    raise Unsupported(method)
