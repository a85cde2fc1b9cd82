"""The JSON that p4c-bm2-ss writes, and simple_switch runs."""

from collections.abc import Iterator
from typing import Any

from p4fleet_agent.p4.p4info import P4Info
from p4fleet_api.model import digest

Node = dict[str, Any]
MARK = "p4fleet"  # In a program that has been repaired: the fingerprint of what it was.
_POSITIONS = ("source_info", "program", "__meta__")


def bare(name: str) -> str:
    """As the P4Info has it."""
    return name.removeprefix(".")


def tables_of(program: Node) -> Iterator[Node]:
    return (table for pipeline in program["pipelines"] for table in pipeline["tables"])


def header_types(program: Node) -> dict[str, dict[str, int]]:
    """The width of each field, by the header's name."""
    types = {
        each["name"]: {name: bits for name, bits, *_ in each["fields"] if bits != "*"}
        for each in program["header_types"]
    }
    return {each["name"]: types[each["header_type"]] | {"$valid$": 1} for each in program["headers"]}


def key_field(key: Node) -> tuple[str, str]:
    """The header and the field that a table's key reads."""
    header, field = key["target"] if isinstance(key["target"], list) else (key["target"], "$valid$")
    return header, field


def key_bits(key: Node, widths: dict[str, dict[str, int]]) -> int:
    header, field = key_field(key)
    return widths[header][field]


def fingerprint(program: Node, info: P4Info) -> str:
    """The same for two that differ only in source positions. p4c names its own tables and actions after those."""
    if MARK in program:
        return str(program[MARK])
    known = {each.name for table in info.tables for each in (table, *table.actions)}
    made_up = [
        each["name"] for each in (*program["actions"], *tables_of(program)) if bare(each["name"]) not in known
    ]
    numbers = {name: f"#{number}" for number, name in enumerate(made_up)}

    def placeless(part: Any) -> Any:
        if isinstance(part, dict):
            return {
                numbers.get(key, key): placeless(each) for key, each in part.items() if key not in _POSITIONS
            }
        if isinstance(part, list):
            return list(map(placeless, part))
        return numbers.get(part, part) if isinstance(part, str) else part

    return digest(placeless(program))
