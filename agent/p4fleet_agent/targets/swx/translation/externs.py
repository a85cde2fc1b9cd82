"""The externs of the PSA and the PNA. Each instance is a function from a method and its arguments to C."""

from collections.abc import Callable, Iterator

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx import limits
from p4fleet_agent.targets.swx.translation.expressions import Expressions, after
from p4fleet_agent.targets.swx.translation.layout import COUNT_BITS, Bits, Type, Varbit, is_plain
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import (
    Place,
    Value,
    copy,
    is_valid,
    number,
    put,
    wrapped,
)

Instance = Callable[[Expressions, str, list[Node]], Value | str]
_CELL_BITS = 64
_WORD = Bits(16)
# By the position in the architectures' enum. A custom CRC has the usual polynomial, as nothing can set another.
_ALGORITHMS = ("identity", "crc32", "crc32", "crc16", "crc16", "ones_complement")
_PSA_DEFAULT, _PNA_DEFAULT = 6, 7
_UNITS = (("packets",), ("bytes",), ("packets", "bytes"))
_OF_THE_ARCHITECTURES = ("Digest", "DirectCounter", "DirectMeter", "Meter", "ipsec_accelerator")


def instance(block: Expressions, declared: Node) -> Instance:
    kind = (declared["type"]["baseType"] or declared["type"]).name
    if kind in _MAKERS:
        return _MAKERS[kind](block, declared)

    def refuse(*_: object) -> str:
        raise Unsupported(kind if kind in _OF_THE_ARCHITECTURES else f"the extern {kind}")

    return refuse


def _first_type(block: Expressions, declared: Node) -> Type:
    return block.unit.types[next(iter(declared["type"]["arguments"]))]


def _result_type(block: Expressions, declared: Node) -> Bits:
    if not isinstance(type := _first_type(block, declared), Bits):
        raise Unsupported("a hash or a random value that is no number")
    return type


def _array(block: Expressions, symbol: str, size: int, initial: int = 0) -> int:
    if fault := limits.of_array(size):
        raise Unsupported(fault)
    return block.unit.skeleton.add_array(symbol, max(size, 1), initial)


def _counter(block: Expressions, declared: Node) -> Instance:
    size, units = block.known(declared.arguments[0]), _UNITS[block.known(declared.arguments[1])]
    symbol = block.unit.symbol(declared)
    arrays = {each: _array(block, f"{symbol}_{each}" if units[1:] else symbol, size) for each in units}

    def count(block: Expressions, method: str, arguments: list[Node]) -> str:
        amounts = {"packets": "1", "bytes": block.number(arguments[1]).code if arguments[1:] else "length"}
        index = block.number(arguments[0]).code
        return "".join(
            f"count(p, {array}, {size}, {index}, {amounts[each]});" for each, array in arrays.items()
        )

    return count


def _register(block: Expressions, declared: Node) -> Instance:
    """A value takes as many of DPDK's cells as it needs."""
    type, size = _first_type(block, declared), block.known(declared.arguments[0])
    pieces = [(at, Bits(min(_CELL_BITS, type.size - at))) for at in range(0, type.size, _CELL_BITS)]
    initial = block.known(declared.arguments[1], type) if declared.arguments[1:] else 0
    if initial and pieces[1:]:
        raise Unsupported(f"a Register of over {_CELL_BITS} bits with an initial value")
    array = _array(block, block.unit.symbol(declared), size * len(pieces), initial)

    def access(block: Expressions, method: str, arguments: list[Node]) -> Value | str:
        held, cells = block.unit.variable(type), block.unit.fresh("cells")
        index = block.number(arguments[0]).code
        find = f"u64 *{cells} = register_cells(&has_registers, {array}, {size}, {len(pieces)}, {index});"
        parts = [(f"{cells}[{n}]", held.part(*piece)) for n, piece in enumerate(pieces)]
        if method == "read":
            return after(find + "".join(put(part, f"{cells} ? {cell} : 0") for cell, part in parts), held)
        stores = "".join(f"{cell} = {number(part).code};" for cell, part in parts)
        return f"{{ {copy(held, block.value(arguments[1], type))} {find} if ({cells}) {{ {stores} }} }}"

    return access


def _random(block: Expressions, declared: Node) -> Instance:
    type = _result_type(block, declared)
    low, high = (block.number(each, type).code for each in declared.arguments)
    return lambda *_: wrapped(f"{low} + random_up_to({wrapped(f'{high} - {low}', type).code})", type)


def _leaves(place: Place, condition: str = "1") -> Iterator[tuple[Place, str]]:
    """Each with the condition under which it counts."""
    if is_plain(place.type) or isinstance(place.type, Varbit):
        yield place, condition
    else:
        for part in place.parts:
            yield from _leaves(part, is_valid(place).code if place.kind == "header" else condition)


def _data(block: Expressions, node: Node) -> tuple[str, Place, str]:
    """Code that joins the fields, where it puts them, and C for how many bits they are.

    Zeros before them make whole bytes, as on BMv2's switch for the PSA.
    """
    code, place = block.pinned(block.place(node))
    leaves = list(_leaves(place))
    joined, bits = (
        block.unit.variable(Bits(sum(each.type.size for each, _ in leaves) + 8)),
        block.unit.fresh("bits"),
    )
    code += f"u32 {bits} = {-joined.type.size % 8}; memset({joined.base}, 0, sizeof({joined.base}));"
    for leaf, condition in leaves:
        source, size = leaf, str(leaf.type.size)
        if isinstance(leaf.type, Varbit):
            source, size = leaf.part(COUNT_BITS, leaf.type), number(leaf.count).code
        code += f"if ({condition}) {{ copy_bits({joined.base}, {bits}, {source.arguments}, {size}); {bits} += {size}; }}"
    return code, joined, bits


def _algorithm(block: Expressions, declared: Node) -> str:
    position = block.known(declared.arguments[0])
    if position == (_PSA_DEFAULT if block.unit.program.package == "PSA_Switch" else _PNA_DEFAULT):
        return "crc32"
    if position >= len(_ALGORITHMS):
        raise Unsupported("the hash algorithm of this instance")
    return _ALGORITHMS[position]


def _hash(block: Expressions, declared: Node) -> Instance:
    type, algorithm = _result_type(block, declared), _algorithm(block, declared)

    def get_hash(block: Expressions, method: str, arguments: list[Node]) -> Value:
        code, data, bits = _data(block, arguments[1] if arguments[1:] else arguments[0])
        result = (
            f"({{ {code} {algorithm}_result({algorithm}_update((struct sum){{0}}, {data.base}, {bits})); }})"
        )
        if arguments[1:]:
            result = (
                f"{block.number(arguments[0]).code} + modulo({result}, {block.number(arguments[2]).code})"
            )
        return wrapped(result, type)

    return get_hash


def _summing(block: Expressions, type: Bits, algorithm: str) -> Instance:
    state = f"v_{block.unit.fresh('sum')}"
    block.unit.variables.append(f"struct sum {state} = {{0}};")

    def call(block: Expressions, method: str, arguments: list[Node]) -> Value | str:
        match method:
            case "clear":
                return f"{state} = (struct sum){{0}};"
            case "get":
                return wrapped(f"{algorithm}_result({state})", type)
            case "get_state":
                return wrapped(f"{state}.value", _WORD)
            case "set_state":
                return f"{state} = (struct sum){{{block.number(arguments[0], _WORD).code}}};"
            case "update" | "add" | "subtract":
                code, data, bits = _data(block, arguments[0])
                if data.type.size % 8:
                    raise Unsupported("a checksum over other than whole bytes")
                function = f"{algorithm}_{'subtract' if method == 'subtract' else 'update'}"
                return f"{{ {code} {state} = {function}({state}, {data.base}, {bits}); }}"
        raise Unsupported(f"the method {method}")

    return call


_MAKERS: dict[str, Callable[[Expressions, Node], Instance]] = {
    "Counter": _counter,
    "Register": _register,
    "Random": _random,
    "Hash": _hash,
    "Checksum": lambda block, node: _summing(block, _result_type(block, node), _algorithm(block, node)),
    "InternetChecksum": lambda block, _: _summing(block, _WORD, "ones_complement"),
}
