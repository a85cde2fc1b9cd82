"""Changes p4c's JSON where simple_switch would not do what the program says, or let a client do what P4Runtime says."""

import re
from collections import defaultdict
from collections.abc import Sequence

import orjson

from p4fleet_agent.p4.p4info import P4Info, Table
from p4fleet_agent.targets.bmv2 import keysets, wide_registers
from p4fleet_agent.targets.bmv2.lines import NOTHING, reversed_priority
from p4fleet_agent.targets.bmv2.program import (
    MARK,
    Node,
    bare,
    fingerprint,
    header_types,
    key_bits,
    tables_of,
)

INITIAL_ENTRIES = "initial_entries"  # In a table: those that the agent adds, as they may change.


def repaired(text: str, info: P4Info, entries_text: str, states: str = "") -> str:
    """`entries_text` is what p4c writes for --p4runtime-entries-files, if it is at hand."""
    program: Node = orjson.loads(text)
    if MARK in program:
        return text
    program[MARK] = fingerprint(program, info)
    listed = defaultdict[int, list[Node]](list)
    for update in orjson.loads(entries_text or "{}").get("updates", ()):
        listed[update["entity"]["tableEntry"]["tableId"]].append(update["entity"]["tableEntry"])
    described = {table.name: table for table in info.tables}
    widths = header_types(program)
    for held in tables_of(program):
        table, entries = described.get(bare(held["name"])), held.get("entries", [])
        bits = [key_bits(each, widths) for each in held["key"]]
        if table and len(listed[table.id]) == len(entries):
            keysets.restore_wide_keys(entries, bits, table, listed[table.id])
        keysets.replace_odd_prefixes(held, bits)
        if table and entries:
            _repair_entries(held, table, listed[table.id])
    keysets.repair_selects(program)
    _allow_empty_groups(program)
    _place_states(program, states)
    wide_registers.split(program)
    return orjson.dumps(program).decode()


def _repair_entries(held: Node, table: Table, listed: Sequence[Node]) -> None:
    """They get P4Runtime's priorities, in the order in which they win on BMv2. It makes any that it loads const."""
    entries = held["entries"]
    listed = listed if len(listed) == len(entries) else [{"priority": n} for n in range(len(entries), 0, -1)]
    for entry, message in zip(entries, listed, strict=True):
        entry["const"] = message.get("isConst", False)
    if table.has_priorities:
        priorities = sorted((each.get("priority", 0) for each in listed), reverse=True)
        for entry, priority in zip(
            sorted(entries, key=lambda each: each["priority"]), priorities, strict=True
        ):
            entry["priority"] = reversed_priority(priority)
    if not table.fixed_entries:
        held[INITIAL_ENTRIES], held["max_size"] = held.pop("entries"), max(table.size, held["max_size"])


def _place_states(program: Node, found: str) -> None:
    """For traces. p4c gives a parser's states no position, so each gets the line that alone declares its name."""
    places = defaultdict[str, list[Node]](list)
    for file, line, name in re.findall(r"^\./(.*?):(\d+):.*\s(\w+)$", found, re.MULTILINE):
        places[name].append({"filename": file, "line": int(line), "column": 0, "source_fragment": name})
    for state in (each for parser in program["parsers"] for each in parser["parse_states"]):
        if len(places[state["name"]]) == 1:
            state.setdefault("source_info", places[state["name"]][0])


def _allow_empty_groups(program: Node) -> None:
    """simple_switch divides by a group's size. So an empty one gets a member with an action that does nothing."""
    number = 1 + max((each["id"] for each in program["actions"]), default=0)
    program["actions"].append({"name": NOTHING, "id": number, "runtime_data": [], "primitives": []})
    for table in tables_of(program):
        if table["type"] == "indirect_ws":
            table["actions"].append(NOTHING)
            table["action_ids"].append(number)
            if "__HIT__" not in table["next_tables"]:
                table["next_tables"][NOTHING] = table["base_default_next"]
