"""What in a compiled program simple_switch would not do as its author meant."""

from collections.abc import Iterator

import orjson

from p4fleet_agent.targets.base import SOURCES
from p4fleet_agent.targets.bmv2.program import Node, header_types, key_bits, tables_of
from p4fleet_agent.targets.p4c import ir
from p4fleet_agent.targets.verdict import Finding

LOOP = "a for loop outside an action"
WIDE_ENTRY = "an entry for a wide range or lpm key in a table that P4Runtime cannot describe"
_PRIMITIVES = frozenset(
    """
    _jump _jump_if_zero add add_header add_header_fast add_to_field assert assign assign_VL assign_header
    assign_header_stack assign_union assign_union_stack assume bit_and bit_or bit_xor
    clone_egress_pkt_to_egress clone_ingress_pkt_to_egress copy_header count drop execute_meter exit
    generate_digest log_msg mark_to_drop modify_field modify_field_rng_uniform
    modify_field_with_hash_based_offset no_op pop push recirculate register_read register_write
    remove_header resubmit shift_left shift_right subtract subtract_from_field truncate
    """.split()  # noqa: SIM905 - A list would take a line for each.
)


def of(text: str) -> tuple[Finding, ...]:
    """From the JSON that p4c-bm2-ss writes, once it is repaired."""
    program = orjson.loads(text)
    return (*_externs(program), *_hashes(program), *_written_for_t4p4s(program), *_unmended_entries(program))


def loops(tree: str) -> Iterator[Finding]:
    """From p4c's tree of the program, if there is one."""
    try:
        nodes = ir.Program(tree).nodes if tree else []
    except (ValueError, RecursionError):
        yield Finding(what=LOOP)
        return
    pending = [each["body"] for each in nodes if each.kind == "P4Control"]
    for node in pending:
        if node.kind == "ForStatement":
            yield Finding(what=LOOP, place=node.place)
        inner = (*node["components"], *node["cases"], node["statement"], node["ifTrue"], node["ifFalse"])
        pending.extend(filter(None, inner))


def _finding(what: str, node: Node) -> Finding:
    source = node.get("source_info")
    place = f"{source['filename'].removeprefix(f'{SOURCES}/')}:{source['line']}" if source else ""
    return Finding(what=what, place=place)


def _steps(program: Node) -> list[Node]:
    return [step for action in program["actions"] for step in action["primitives"]]


def _parser_steps(program: Node) -> list[Node]:
    states = (state for parser in program["parsers"] for state in parser["parse_states"])
    return [step for state in states for step in state["parser_ops"] if step["op"] == "set"]


def _externs(program: Node) -> Iterator[Finding]:
    """A program's own externs need a plugin, and p4fleet loads none."""
    instances = program.get("extern_instances", [])
    for instance in instances:
        yield _finding(f"the extern {instance['type']}", instance)
    methods = tuple(f"_{instance['type']}_" for instance in instances)
    for step in _steps(program):
        if step["op"] not in _PRIMITIVES and not step["op"].startswith(methods):
            yield _finding(f"the extern {step['op']}", step)


def _hashes(program: Node) -> Iterator[Finding]:
    for calculation in program.get("calculations", []):
        if calculation["algo"] == "random":
            yield _finding("HashAlgorithm.random", calculation)


def _unmended_entries(program: Node) -> Iterator[Finding]:
    """Those that p4c may have cut short. repairs.py has mended those with `const`, which P4Runtime describes."""
    widths = header_types(program)
    for table in tables_of(program):
        for entry in (each for each in table.get("entries", ()) if "const" not in each):
            for key, given in zip(table["key"], entry["match_key"], strict=True):
                bits = key_bits(key, widths)
                is_range = bits > 31 and int(given.get("end", "-1"), 0) == (1 << bits % 32) - 1
                if is_range or (bits > 64 and given.get("prefix_length") == 0 and int(given["key"], 0)):
                    yield _finding(WIDE_ENTRY, table)


def _written_for_t4p4s(program: Node) -> Iterator[Finding]:
    """BMv2 would send every frame of such a program to port 0."""
    setters = {
        str(step["parameters"][0]["value"][1]): step
        for step in _parser_steps(program) + _steps(program)
        if step["parameters"]
        and step["parameters"][0]["type"] == "field"
        and step["parameters"][0]["value"][0] == "standard_metadata"
    }
    if "egress_port" in setters and not {"egress_spec", "mcast_grp"} & set(setters):
        yield _finding("choosing the port with egress_port instead of egress_spec", setters["egress_port"])
