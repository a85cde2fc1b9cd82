"""What in a compiled program simple_switch would not do as its author meant."""

from collections.abc import Iterator

import orjson

from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.targets.base import SOURCES
from p4fleet_agent.targets.bmv2.program import Node, bare, tables_of
from p4fleet_agent.targets.bmv2.repairs import INITIAL_ENTRIES
from p4fleet_agent.targets.verdict import Finding

ANY_IN_WIDE_RANGE = "an entry with _ for a range key of over 31 bits"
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


def of(text: str, p4info: str = "", entries: str = "") -> tuple[Finding, ...]:
    """From the JSON that p4c-bm2-ss writes, and the P4Info and the entries that it writes for P4Runtime."""
    program = orjson.loads(text)
    cut_short = _ranges_cut_short(program, p4info, entries) if p4info and entries else ()
    return (*_externs(program), *_hashes(program), *_written_for_t4p4s(program), *cut_short)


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


def _ranges_cut_short(program: Node, p4info: str, entries: str) -> Iterator[Finding]:
    """p4c works the end of such a range out in an int. In its entries for P4Runtime, the key is left out."""
    listed = [each["entity"]["tableEntry"] for each in orjson.loads(entries).get("updates", ())]
    tables = {table.name: table for table in read_p4info(p4info).tables} if listed else {}
    for held in tables_of(program):
        rows, table = held.get("entries") or held.get(INITIAL_ENTRIES), tables.get(bare(held["name"]))
        if not rows or not table or len(table.keys) != len(held["key"]):
            continue
        given = [
            {field["fieldId"] for field in each.get("match", ())}
            for each in listed
            if each["tableId"] == table.id
        ]
        for n, key in enumerate(table.keys):
            if key.match == "range" and key.bits > 31:
                ranges = [
                    (int(row["match_key"][n]["start"], 0), int(row["match_key"][n]["end"], 0)) for row in rows
                ]
                if ranges.count(key.anything) < sum(key.id not in each for each in given):
                    yield _finding(ANY_IN_WIDE_RANGE, held)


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
