"""P4's operators on numbers, by the names of p4c's nodes."""

from p4fleet_agent.targets.swx.translation.layout import Bits
from p4fleet_agent.targets.swx.translation.values import Number, c_type, constant, truth, wrapped

_WRAPPING = {"Add": "+", "Sub": "-", "Mul": "*", "BAnd": "&", "BOr": "|", "BXor": "^"}
_ORDERS = {"Lss": "<", "Leq": "<=", "Grt": ">", "Geq": ">="}
_LOGICAL = {"LAnd": "&&", "LOr": "||"}
_FUNCTIONS = {
    "AddSat": "add_saturating",
    "SubSat": "subtract_saturating",
    "Shl": "shift_left",
    "Shr": "shift_right",
}
_DIVISIONS = {"Div": "quotient", "Mod": "modulo"}  # P4 has them only for unsigned numbers.
UNARY = {"Neg": "-", "Cmpl": "~", "LNot": "!", "UPlus": "+"}
OF_ANY_TWO_TYPES = ("Shl", "Shr", "Concat")
BINARY = (*_WRAPPING, *_ORDERS, *_LOGICAL, *_FUNCTIONS, *_DIVISIONS, "Concat")


def unary(kind: str, operand: Number) -> Number:
    return wrapped(f"{UNARY[kind]} {operand.code}", operand.type)


def binary(kind: str, left: Number, right: Number) -> Number:
    type = left.type
    if kind in _WRAPPING:
        return wrapped(f"{left.code} {_WRAPPING[kind]} {right.code}", type)
    if kind in _LOGICAL:
        return truth(f"{left.code} {_LOGICAL[kind]} {right.code}")
    if kind in _ORDERS:
        return truth(f"{_in_order(left)} {_ORDERS[kind]} {_in_order(right)}")
    if kind in _DIVISIONS:
        return wrapped(f"{_DIVISIONS[kind]}({left.code}, {right.code})", type)
    if kind == "Concat":
        joined = Bits(type.size + right.type.size, type.is_signed)
        high = f"({c_type(joined)}){left.code} << {right.type.size}" if type.size else "0"
        return wrapped(f"{high} | {right.code}", joined)
    signed = "_signed" if type.is_signed and kind != "Shl" else ""
    return wrapped(f"{_FUNCTIONS[kind]}{signed}({left.code}, {right.code}, {type.size})", type)


def _in_order(number: Number) -> str:
    """With the sign bit flipped, signed numbers compare as unsigned ones do."""
    if not number.type.is_signed:
        return number.code
    return f"({number.code} ^ {constant(1 << number.type.size - 1, number.type).code})"


def cast(number: Number, type: Bits) -> Number:
    sign = 1 << number.type.size - 1 if number.type.is_signed else 0
    if number.constant is not None:
        return constant((number.constant ^ sign) - sign, type)
    if sign and type.size > number.type.size:
        bit = constant(sign, type).code
        return wrapped(f"({number.code} ^ {bit}) - {bit}", type)
    return wrapped(number.code, type)
