"""The sets of values that a case of a select, or an entry of a table, takes."""

from p4fleet_agent.targets.p4c.ir import Node
from p4fleet_agent.targets.swx.translation import arithmetic
from p4fleet_agent.targets.swx.translation.expressions import Expressions
from p4fleet_agent.targets.swx.translation.layout import Bits
from p4fleet_agent.targets.swx.translation.unsupported import Unsupported
from p4fleet_agent.targets.swx.translation.values import Place, equal, number


def components(node: Node) -> list[Node]:
    if node.kind not in ("ListExpression", "StructExpression"):
        return [node]
    return [each["expression"] if each.kind == "NamedExpression" else each for each in node["components"]]


def contains(block: Expressions, keyset: Node, key: Place) -> str:
    match keyset.kind:
        case "DefaultExpression":
            return "1"
        case "ListExpression" | "StructExpression":
            sets, parts = components(keyset), key.parts or [key]
            if len(sets) == 1 and len(parts) > 1:
                return contains(block, sets[0], key)
            return " && ".join(contains(block, *pair) for pair in zip(sets, parts, strict=True)) or "1"
        case _ if len(key.parts) == 1:
            return contains(block, keyset, key.parts[0])
        case "Mask":
            value, mask = (block.number(keyset[side], key.type).code for side in ("left", "right"))
            return f"!(({number(key).code} ^ {value}) & {mask})"
        case "Range":
            low, high = (block.number(keyset[side], key.type) for side in ("left", "right"))
            return " && ".join(
                arithmetic.binary(*each).code
                for each in (("Geq", number(key), low), ("Leq", number(key), high))
            )
    return equal(key, block.value(keyset, key.type))


def masked(block: Expressions, keyset: Node, type: Bits) -> tuple[int, int]:
    match keyset.kind:
        case "DefaultExpression":
            return 0, 0
        case "Mask":
            mask = block.known(keyset["right"], type)
            return block.known(keyset["left"], type) & mask, mask
        case "Range":
            raise Unsupported("a range for a key that is not matched by range")
    return block.known(keyset, type), type.mask


def bounds(block: Expressions, keyset: Node, type: Bits) -> tuple[int, int]:
    if keyset.kind == "DefaultExpression":
        return 0, type.mask
    low, high = (keyset["left"], keyset["right"]) if keyset.kind == "Range" else (keyset, keyset)
    return block.known(low, type), block.known(high, type)
