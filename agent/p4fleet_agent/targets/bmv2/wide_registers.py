"""Over Thrift, a register's cell of 2^63 or more reads as 2^63 - 1. So a wide register becomes several narrow ones.

Each part has 63 bits, and begins 31 above the last. Where they overlap, native/cells.py sees whether a frame has
changed the cell between two of its reads.
"""

from collections.abc import Iterator

from p4fleet_agent.targets.bmv2.program import Node

_BITS, _STEP = 63, 31
_SCRATCH = "p4fleet_parts"
_JUMPS = ("_jump", "_jump_if_zero")


def parts_of(name: str, bits: int) -> list[str]:
    return [name, *(f"{name}${n}" for n in range(1, 1 - (_BITS - bits) // _STEP))]


def split(program: Node) -> None:
    parts: dict[str, list[str]] = {}
    registers = program["register_arrays"]
    for register in [each for each in registers if each["bitwidth"] > _BITS]:
        bits, register["bitwidth"] = register["bitwidth"], _BITS
        parts[register["name"]] = names = parts_of(register["name"], bits)
        for n, name in enumerate(names[1:], 1):
            number = 1 + max(each["id"] for each in registers)
            registers.append(
                register | {"name": name, "id": number, "bitwidth": min(_BITS, bits - n * _STEP)}
            )
    if not parts:
        return
    _add_scratch(program, max(map(len, parts.values())))
    for action in program["actions"]:
        action["primitives"] = _with_parts(action["primitives"], parts)
    for state in (state for parser in program["parsers"] for state in parser["parse_states"]):
        state["parser_ops"] = [each for op in state["parser_ops"] for each in _parser_ops(op, parts)]


def _add_scratch(program: Node, count: int) -> None:
    fields = [[f"part{n}", 64, False] for n in range(count)]
    type_id, header_id = (
        1 + max(each["id"] for each in program[kind]) for kind in ("header_types", "headers")
    )
    program["header_types"].append({"name": _SCRATCH, "id": type_id, "fields": fields})
    program["headers"].append({"name": _SCRATCH, "id": header_id, "header_type": _SCRATCH, "metadata": True})


def _parser_ops(op: Node, parts: dict[str, list[str]]) -> list[Node]:
    return (
        [op | {"parameters": [each]} for each in _steps(op["parameters"][0], parts)]
        if op["op"] == "primitive"
        else [op]
    )


def _with_parts(steps: list[Node], parts: dict[str, list[str]]) -> list[Node]:
    """A jump names its target by position."""
    result, positions = list[Node](), [0]
    for step in steps:
        result += _steps(step, parts)
        positions.append(len(result))
    for target in (step["parameters"][-1] for step in result if step["op"] in _JUMPS):
        target["value"] = hex(positions[min(int(target["value"], 0), len(steps))])
    return result


def _steps(step: Node, parts: dict[str, list[str]]) -> Iterator[Node]:
    match step["op"], step["parameters"]:
        case "register_write", [{"value": name}, index, value] if name in parts:
            for n, part in enumerate(parts[name]):
                shifted = _operand(_operation(">>", _term(value), _number(n * _STEP)))
                yield step | {"parameters": [_register(part), index, shifted]}
        case "register_read", [result, {"value": name}, index] if name in parts:
            whole = _number(0)
            for n, part in enumerate(parts[name]):
                scratch = {"type": "field", "value": [_SCRATCH, f"part{n}"]}
                yield step | {"parameters": [scratch, _register(part), index]}
                whole = _operation("|", whole, _operation("<<", scratch, _number(n * _STEP)))
            yield step | {"op": "assign", "parameters": [result, _operand(whole)]}
        case _:
            yield step


def _register(name: str) -> Node:
    return {"type": "register_array", "value": name}


def _number(value: int) -> Node:
    return {"type": "hexstr", "value": hex(value)}


def _operation(op: str, left: Node, right: Node) -> Node:
    return {"type": "expression", "value": {"op": op, "left": left, "right": right}}


def _operand(expression: Node) -> Node:
    """A primitive's operand has one more wrapper than a term of an expression."""
    return {"type": "expression", "value": expression}


def _term(operand: Node) -> Node:
    if operand["type"] == "runtime_data":
        return operand | {"type": "local"}
    return operand["value"] if operand["type"] == "expression" and "type" in operand["value"] else operand
