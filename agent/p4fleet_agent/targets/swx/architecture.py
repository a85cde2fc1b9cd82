"""What PSA and PNA promise, and p4c-dpdk or DPDK's pipeline leaves out without a word."""

from collections.abc import Iterator

from p4fleet_agent.targets.swx.ir import Node, Program, called, walk_block
from p4fleet_agent.targets.verdict import Finding

_RECIRCULATION_PORT = 0xFFFFFFFA
_PSA_OUTPUT = "psa_ingress_output_metadata_t"
# Setting one of these to anything but zero asks for the construct.
_REQUESTS = {
    (_PSA_OUTPUT, "multicast_group"): "multicast",
    (_PSA_OUTPUT, "clone"): "clone",
    (_PSA_OUTPUT, "resubmit"): "resubmit",
    ("pna_pre_output_metadata_t", "decrypt"): "decryption",
}
_NEVER_SET = {
    ("psa_ingress_input_metadata_t", "ingress_timestamp"),
    ("pna_main_input_metadata_t", "timestamp"),
}
_FUNCTIONS = {
    "mirror_packet": "mirror_packet",
    "recirculate": "recirculate",  # The pass is never counted.
    "add_entry": "add_entry",
    "InternetChecksum.get_state": "InternetChecksum.get_state",
    "InternetChecksum.set_state": "InternetChecksum.set_state",
    "packet_in.advance": "advance",
    "packet_in.length": "the packet's length()",
}
# A meter starts with rates of DPDK's own, where PSA's marks every frame green.
_EXTERNS = ("Checksum", "Digest", "DirectCounter", "DirectMeter", "Hash", "Meter", "Random")


def findings(program: Program) -> Iterator[Finding]:
    if program.package == "PSA_Switch":
        ingress, (parser, control, deparser) = program.blocks[:3], program.blocks[3:]
        yield from _in_egress(parser, control, deparser)
        yield from _forwarding_without_a_word(ingress[1])
    for block in running_blocks(program):
        for node, place in walk_block(block):
            if what := _left_out(node):
                yield node.finding(what, place)


def running_blocks(program: Program) -> list[Node]:
    return program.blocks[:3] if program.package == "PSA_Switch" else program.blocks


def _field(node: Node) -> tuple[str, str]:
    return (node["expr"]["type"].name, node.name) if node.kind == "Member" else ("", "")


def _is_zero(node: Node) -> bool:
    return node.kind in ("Constant", "BoolLiteral") and not node.number("value")


def _is_recirculation_port(node: Node) -> bool:
    return node.kind == "Constant" and node.number("value") == _RECIRCULATION_PORT


def _left_out(node: Node) -> str | None:
    match node.kind:
        case "AssignmentStatement" if not _is_zero(node["right"]):
            field = _field(node["left"]["e0"] or node["left"])
            if field == (_PSA_OUTPUT, "egress_port") and _is_recirculation_port(node["right"]):
                return "PSA_PORT_RECIRCULATE"
            return _REQUESTS.get(field)
        case "Constant" if (
            _is_recirculation_port(node) and node.is_from_architecture
        ):  # Not the one in x - 6.
            return "PSA_PORT_RECIRCULATE"
        case "Member" if _field(node) in _NEVER_SET:
            return node.name
        case "MethodCallExpression":
            extern, dot, _ = called(node).partition(".")
            return extern if dot and extern in _EXTERNS else _FUNCTIONS.get(called(node))
        case "P4ValueSet":
            return "value_set"
    return None


def _forwarding_without_a_word(ingress: Node) -> Iterator[Finding]:
    """PSA drops every frame of such a program, and p4c-dpdk none. Its author would expect the latter."""
    writes = [(node, place) for node, place in walk_block(ingress) if node.kind == "AssignmentStatement"]
    drops = [node["right"] for node, _ in writes if _field(node["left"]) == (_PSA_OUTPUT, "drop")]
    if all(each.kind == "BoolLiteral" and each.number("value") for each in drops):
        for node, place in writes:
            if _field(node["left"]) == (_PSA_OUTPUT, "egress_port"):
                yield node.finding(
                    "setting egress_port while drop stays true, as send_to_port would not", place
                )


def _statements(block: Node) -> Iterator[Node]:
    if block.kind == "BlockStatement":
        for each in block["components"]:
            yield from _statements(each)
    elif block.kind != "EmptyStatement":
        yield block


def _in_egress(parser: Node, control: Node, deparser: Node) -> Iterator[Finding]:
    """p4c-dpdk skips all three, which is right only if together they leave every frame as it is."""
    for statement in _statements(control["body"]):
        yield statement.finding("the egress control", control.place)
    emitted = []
    for statement in _statements(deparser["body"]):
        call = statement["methodCall"]
        if called(call) == "packet_out.emit" and _header(call) not in emitted:
            emitted.append(_header(call))
        else:
            yield statement.finding("an egress deparser that does more than emit", deparser.place)
    yield from _in_egress_parser(parser, emitted)


def _header(call: Node) -> str:
    """Without the parameter's name, which the parser and the deparser choose each for itself."""
    return call.arguments[0].path.partition(".")[2]


def _in_egress_parser(parser: Node, emitted: list[str]) -> Iterator[Finding]:
    """On each path, every header that is extracted must be emitted, and in the same order."""
    states = {each.name: each for each in parser["states"]}
    headers = list(parser["type"]["applyParams"]["parameters"])[1].name
    pending, seen = [("start", 0)], set()
    while pending:
        name, done = step = pending.pop()
        if step in seen:
            continue
        seen.add(step)
        for statement in (each for part in states[name]["components"] for each in _statements(part)):
            call = statement["methodCall"]
            if called(call) == "packet_in.extract" and _header(call) in emitted[done:]:
                done = emitted.index(_header(call)) + 1
            elif not (called(call) == "verify" or _is_local_assignment(statement, headers)):
                yield statement.finding("an egress parser that changes the frame", parser.place)
        transition = states[name]["selectExpression"]
        targets = [each["state"] for each in transition["selectCases"]] or [transition]
        pending += [(each.name, done) for each in targets if each.name in states]


def _is_local_assignment(statement: Node, headers: str) -> bool:
    return statement.kind == "AssignmentStatement" and statement["left"].root.name != headers
