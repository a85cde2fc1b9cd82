"""Expressions for which p4c-dpdk writes instructions that compute something else."""

from collections.abc import Iterator

from p4fleet_agent.targets.swx.ir import Node, called, walk_block
from p4fleet_agent.targets.verdict import Finding

_SYMBOLS = {"Lss": "<", "Grt": ">", "Leq": "<=", "Geq": ">=", "Shr": ">>", "LAnd": "&&", "LOr": "||"}
# DPDK has only `jmplt` and `jmpgt`. Within these, p4c-dpdk jumps as if the comparison stood alone.
_DECIDES_TOO_SOON = {"LAnd": ("Lss", "Grt"), "LOr": ("Leq", "Geq")}
_NO_ASSIGNMENTS = {
    "IfStatement": "condition",
    "SwitchStatement": "expression",
    "MethodCallStatement": "methodCall",
    "SelectExpression": "select",
}
_SHIFT_BITS = 6  # DPDK shifts as the CPU does, by the amount modulo 64.


def findings(block: Node) -> Iterator[Finding]:
    for node, place in walk_block(block):
        if what := _in_expression(node):
            yield node.finding(what, place)
        for part, what in _in_condition(node["condition"] or _chooses_by(node), ""):
            yield part.finding(f"{what} in a condition (nest the ifs instead)", place)
        # It computes a choice just before the next assignment, wherever that is.
        if node.kind in _NO_ASSIGNMENTS:
            for part, _ in node[_NO_ASSIGNMENTS[node.kind]].walk():
                if _chooses_by(part):
                    yield part.finding("?: or a cast of a bool outside an assignment", place)
    yield from _changes_after_emit(block)


def _chooses_by(node: Node) -> Node | None:
    if node.kind == "Cast" and node["expr"]["type"].kind == "Type_Boolean":
        return node["expr"]
    return node["e0"] if node.kind == "Mux" else None


def _changes_after_emit(block: Node) -> Iterator[Finding]:
    """DPDK's emit only notes where the header is, and copies it when the frame leaves."""
    emitted: list[str] = []
    for node, place in block["body"].walk(block.place):
        if called(node) == "packet_out.emit":
            emitted.append(f"{node.arguments[0].path}.")
        elif node.kind == "AssignmentStatement" and node["left"].path.startswith(tuple(emitted)):
            yield node.finding("changing a header after its emit", place)


def _width(node: Node) -> int:
    return node["type"].number("size") if node["type"].kind == "Type_Bits" else 0


def _is_signed(node: Node) -> bool:
    return bool(node["type"].number("isSigned"))


def _is_header_field(node: Node) -> bool:
    return node.kind == "Member" and node["expr"]["type"].kind == "Type_Header"


def _in_expression(node: Node) -> str | None:
    match node.kind:
        # It joins such fields into whole bytes, and then counts their bits from the wrong end.
        case "Member" if _is_header_field(node) and _width(node) % 8:
            return "a header field that is not whole bytes"
        case "Lss" | "Grt" | "Leq" | "Geq" | "Shr" if _is_signed(node["left"]):
            return f"{_SYMBOLS[node.kind]} on a signed number"
        case "Cast" if _is_signed(node["expr"]) and _width(node) > _width(node["expr"]):
            return "widening a signed number"
        case "Shl" | "Shr" if _may_reach_64(node["right"]):
            return "a shift by an amount that can reach 64"
        case "MethodCallExpression" if called(node) in ("InternetChecksum.add", "InternetChecksum.subtract"):
            return (
                None
                if _sums_right(node.arguments[0])
                else "a checksum over other than 16-bit words and bytes"
            )
    return None


def _may_reach_64(amount: Node) -> bool:
    if amount.kind == "Constant":
        return amount.number("value") >> _SHIFT_BITS > 0
    if amount.kind == "BAnd":
        return _may_reach_64(amount["left"]) and _may_reach_64(amount["right"])
    return _width(amount) > _SHIFT_BITS and (amount.kind != "Cast" or _may_reach_64(amount["expr"]))


def _sums_right(data: Node) -> bool:
    """DPDK adds each field as if it began a word. repair.awk mends that for single bytes."""
    offset = 0
    for field in [each["expression"] or each for each in data["components"]] or [data]:
        if not _is_header_field(field) or (offset % 16 and _width(field) != 8):
            return False
        offset += _width(field)
    return offset % 16 == 0


def _in_condition(node: Node | None, within: str) -> Iterator[tuple[Node, str]]:
    if not node:
        return
    if node.kind in _DECIDES_TOO_SOON:
        yield from _in_condition(node["left"], node.kind)
        yield from _in_condition(node["right"], node.kind)
    elif node.kind in _DECIDES_TOO_SOON.get(within, ()):
        yield node, f"{_SYMBOLS[node.kind]} beside {_SYMBOLS[within]}"
    elif within and node.kind == "LNot" and _is_call(node["expr"]):
        yield node, f"a negated call beside {_SYMBOLS[within]}"


def _is_call(node: Node) -> bool:
    """As in isValid(), or apply().hit."""
    return "MethodCallExpression" in (node.kind, node["expr"].kind)
