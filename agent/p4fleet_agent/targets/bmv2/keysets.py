"""Repairs the entries and the cases of a select that would match other values than the program says."""

from collections.abc import Sequence

from p4fleet_agent.p4.p4info import Table
from p4fleet_agent.targets.bmv2.lines import reversed_priority
from p4fleet_agent.targets.bmv2.program import Node


def _hex(value: int, bits: int) -> str:
    return f"0x{(value % (1 << bits)).to_bytes((bits + 7) // 8).hex()}"


def restore_wide_keys(entries: list[Node], widths: list[int], table: Table, listed: Sequence[Node]) -> None:
    """p4c works out the end of `_` in 32 bits, and a prefix in 64. Its entries for P4Runtime are right."""
    for entry, message in zip(entries, listed, strict=True):
        given = {each["fieldId"]: each for each in message.get("match", ())}
        for key, bits, held in zip(table.keys, widths, entry["match_key"], strict=True):
            if key.match == "range" and key.id not in given:
                held["end"] = _hex(-1, bits)
            elif key.match == "lpm" and key.id in given:
                held["prefix_length"] = given[key.id]["lpm"].get("prefixLen", 0)


def replace_odd_prefixes(table: Node, widths: list[int]) -> None:
    """simple_switch counts a prefix from the top of a key's whole bytes, so a key of another width becomes ternary."""
    for place, (key, bits) in enumerate(zip(table["key"], widths, strict=True)):
        if key["match_type"] != "lpm" or not bits % 8:
            continue
        key["match_type"] = "ternary"
        for entry in table.get("entries", ()):
            held = entry["match_key"][place]
            length = held.pop("prefix_length")
            held |= {"match_type": "ternary", "mask": _hex(-1 << bits - length, bits)}
            if table["match_type"] == "lpm":
                entry["priority"] = reversed_priority(length)
        if table["match_type"] == "lpm":
            table["match_type"] = "ternary"


def repair_selects(program: Node) -> None:
    """p4c makes a default of any case that matches all, and simple_switch tries a default last."""
    fields = _fields(program)
    for state in (state for parser in program["parsers"] for state in parser["parse_states"]):
        cases = state["transitions"]
        is_default = [each.get("type") == "default" or each["value"] == "default" for each in cases]
        if any(is_default):
            del cases[is_default.index(True) + 1 :]
        key = [
            (each["value"][1], False) if each["type"] == "lookahead" else fields.get(tuple(each["value"]))
            for each in state["transition_key"]
        ]
        if (known := [each for each in key if each]) == key and any(is_signed for _, is_signed in known):
            for case in (each for each in cases if each.get("type") == "hexstr"):
                case["value"] = _without_signs(case["value"], known)
                if str(case["mask"]).startswith("-"):
                    case["mask"] = _without_signs(case["mask"], known)


def _fields(program: Node) -> dict[tuple[str, ...], tuple[int, bool]]:
    """The width of each field of a header or a stack, and whether it is signed."""
    types: Node = {each["name"]: [*each["fields"], ["$valid$", 1]] for each in program["header_types"]}
    return {
        (header["name"], name): (bits, any(is_signed))
        for header in (*program["headers"], *program.get("header_stacks", ()))
        for name, bits, *is_signed in types[header["header_type"]]
    }


def _without_signs(text: str, key: list[tuple[int, bool]]) -> str:
    """p4c adds the parts of a case up, each at its place, and so a negative one borrows from those before it."""
    rest, parts = int(text, 0), ""
    for bits, is_signed in reversed(key):
        room = 1 << bits + -bits % 8
        part = rest % room
        part -= room * (is_signed and part >= room // 2)
        rest, parts = (rest - part) // room, _hex(part, bits).removeprefix("0x") + parts
    return f"0x{parts}"
