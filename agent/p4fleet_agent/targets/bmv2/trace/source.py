"""What a program's JSON says of its source, for the names in the log."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from p4fleet_agent.p4 import notation
from p4fleet_agent.p4.p4info import Field
from p4fleet_agent.targets.base import SOURCES
from p4fleet_agent.targets.bmv2.program import Node, bare, header_types, tables_of

_P4CS_OWN_TABLE = re.compile(r"tbl_\w*|switch_\d+_table")  # It runs plain statements as the actions of such.
_EGRESS_SPEC = {"type": "field", "value": ["standard_metadata", "egress_spec"]}


def place(file: str, line: object) -> str:
    return f"{file.removeprefix(f'{SOURCES}/')}:{line}"


def _place_of(node: Node) -> str | None:
    found = node.get("source_info")
    return place(found["filename"], found["line"]) if found else None


class State(NamedTuple):
    at: str | None
    selects_on: str


class Table(NamedTuple):
    name: str
    at: str | None
    keys: list[Field]
    needs: set[str]  # The headers of its keys that only the parser can make valid.


class Source:
    def __init__(self, program: Node) -> None:
        states = [state for parser in program["parsers"] for state in parser["parse_states"]]
        primitives = [each for action in program["actions"] for each in action["primitives"]]
        in_parser = [
            each
            for state in states
            for op in state["parser_ops"]
            for each in op["parameters"]
            if "op" in each
        ]
        parsed_only = ((each["name"], each["id"]) for each in program["headers"] if not each["metadata"])
        stacked = {
            id
            for kind in ("header_stacks", "header_unions")
            for each in program.get(kind, ())
            for id in each["header_ids"]
        }
        changed = {
            each["value"]
            for primitive in (*primitives, *in_parser)
            if primitive["op"] != "remove_header"
            for each in primitive["parameters"][:1]
            if each["type"] == "header"
        }
        self._parsed_only = {name for name, id in parsed_only if id not in stacked and name not in changed}
        self.headers = {each["id"]: each["name"] for each in program["headers"]}
        self._widths = header_types(program)
        self.states = {
            each["name"]: State(_place_of(each), _selected(each["transition_key"])) for each in states
        }
        self.tables = {
            each["name"]: self._table(each)
            for each in tables_of(program)
            if not _P4CS_OWN_TABLE.fullmatch(each["name"])
            or (each["key"] and each["name"].startswith("tbl_"))
        }
        self.params = {
            each["name"]: [
                Field(name=param["name"], bits=param["bitwidth"]) for param in each["runtime_data"]
            ]
            for each in program["actions"]
        }
        # The statements that choose the port. None stands for any whose place is not known.
        self.choosing = {
            (_place_of(each), each["source_info"]["source_fragment"].strip())
            if "source_info" in each
            else None
            for each in primitives
            if each["op"] in ("mark_to_drop", "drop") or _EGRESS_SPEC in each["parameters"][:1]
        }
        self.has_priorities = any(
            each["parameters"][:1] == [{"type": "field", "value": ["standard_metadata", "priority"]}]
            for each in primitives
        )

    def bytes_of(self, header: str) -> int:
        return sum(self._widths[header].values()) // 8

    def _table(self, table: Node) -> Table:
        keys, needs = [], set()
        for key in table["key"]:
            header, field = key["target"] if isinstance(key["target"], list) else (key["target"], "$valid$")
            name, bits = key.get("name") or f"{header}.{field}", self._widths[header].get(field, 0)
            keys.append(Field(name=name, bits=bits, match=key["match_type"]))
            needs |= {header} & self._parsed_only if field != "$valid$" else set()
        return Table(bare(table["name"]), _place_of(table), keys, needs)


def _selected(key: list[Node]) -> str:
    return ", ".join(
        ".".join(each["value"]).removeprefix("scalars.") if each["type"].endswith("field") else each["type"]
        for each in key
    )


def named(fields: Iterable[Field], digits: Iterable[str]) -> dict[str, int | str]:
    return {
        each.name: notation.value_of(int(value, 16), each)
        for each, value in zip(fields, digits, strict=False)
    }
