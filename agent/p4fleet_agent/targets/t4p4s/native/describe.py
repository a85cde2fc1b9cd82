"""Goes through a program once: finds what t4p4s cannot do, and prepares the repairs of what it can."""

from __future__ import annotations

import json
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from expressions import Expressions
from statements import Statements
from tables import Table
from tree import Node, Tree, Unsupported, arguments, descendants, items, kind, name_of, parameters, place_of

_STAGES = {  # With what each parameter of its block is.
    "PARSER": ["packet", "headers", "meta", "standard"],
    "VERIFY_CHECKSUM": ["headers", "meta"],
    "INGRESS": ["headers", "meta", "standard"],
    "EGRESS": ["headers", "meta", "standard"],
    "COMPUTE_CHECKSUM": ["headers", "meta"],
    "DEPARSER": ["packet", "headers"],
}
_TYPES = {"Type_Stack": "a header stack", "Type_Varbits": "varbit", "Type_HeaderUnion": "a header_union"}
# Known to go wrong in a program that keeps t4p4s's own code.
_UNREPAIRED = {"Slice": "a slice", "AddSat": "|+|", "SubSat": "|-|", "Mask": "&&&", "Range": "a range"}
_UNREPAIRED_NAMES = ("mcast_grp", "hash", "verify_checksum", "verify", "parser_error")


def _is_egress_port(node: Node) -> bool:
    """In the PSA, only where the program names it itself: send_to_port assigns it too."""
    if node.get("member") != "egress_port":
        return False
    is_named = "egress_port" in node.get("Source_Info", {}).get("source_fragment", "")
    struct = node["expr"]["type"].get("name")
    return bool(struct == "standard_metadata_t" or (struct == "psa_ingress_output_metadata_t" and is_named))


def _assigns_egress_port(node: Node) -> bool:
    written = [node["left"]] if kind(node) == "AssignmentStatement" else []
    if kind(node) == "MethodCallExpression" and "parameters" in node["method"]["type"]:
        directions = (each["direction"].lower() for each in parameters(node["method"]["type"]))
        written = [each for each in arguments(node) if "out" in next(directions, "")]
    return any(_is_egress_port(each) for target in written for each in descendants(target))


class Program:
    def __init__(self, tree: Tree) -> None:
        self.written_for_t4p4s = any(map(_assigns_egress_port, tree.nodes))
        self.is_repaired = tree.architecture == "V1Switch" and not self.written_for_t4p4s
        self.findings: list[dict[str, str]] = []
        self.code: dict[int, str] = {}  # For statements and selects, by their id in the tree.
        self.key_functions = ""
        self.extracted_bytes: dict[str, int] = {}
        self.tables = [
            Table(tree, control, each)
            for control in tree.declared.values()
            if kind(control) == "P4Control"
            for each in items(control["controlLocals"])
            if kind(each) == "P4Table"
        ]
        self._tree = tree
        self._variables: dict[str, str] = {}
        self._registers: dict[str, str] = {}
        self._counters: dict[str, str] = {}
        self._symbols: dict[str, str] = {}
        self._uncounted: set[str] = set()  # The counters that t4p4s's own code is left with.
        self._emitted_bytes = 0
        if tree.architecture != "V1Switch":
            self._report(f"the architecture {tree.architecture}", tree.main)
            return
        for block, roles in zip(tree.blocks(), _STAGES.values()):  # noqa: B905 - Python 3.9.
            with self._reporting(block):
                self._check_types(block)
                self._prepare(block, roles)
                if not self.is_repaired:
                    self._check_unrepaired(block)

    def _report(self, what: str, node: Node) -> None:
        self.findings.append({"what": what, "place": place_of(node)})

    @contextmanager
    def _reporting(self, node: Node) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            self._report(str(error), node)
        except (LookupError, TypeError):  # Which must not stop a program that is written for t4p4s.
            traceback.print_exc()
            self._report("a construct that p4fleet cannot read", node)

    def _check_types(self, block: Node) -> None:
        declared = [*items(block["type"]["applyParams"]["parameters"]), *_locals_of(block)]
        for each in declared:
            type_ = (
                self._tree.type_of(each)
                if kind(each) in ("Parameter", "Declaration_Variable", "StructField")
                else each
            )
            if kind(type_) in _TYPES:
                self._report(_TYPES[kind(type_)], each)
            fields = items(type_["fields"]) if "fields" in type_ else []
            if kind(type_) == "Type_Header" and sum(_size(self._tree.type_of(field)) for field in fields) % 8:
                self._report("a header that is no whole number of bytes", each)
            declared += fields

    def _check_unrepaired(self, block: Node) -> None:
        for node in descendants(block):
            if _calls(node, "update_checksum") and node["Node_ID"] not in self.code:
                self._report("this update_checksum in a program that assigns egress_port", node)
            name = node.get("member") or (name_of(node) if kind(node) == "PathExpression" else "")
            if what := _UNREPAIRED.get(kind(node)) or (name if name in _UNREPAIRED_NAMES else ""):
                self._report(f"{what} in a program that assigns egress_port", node)

    def _prepare(self, block: Node, roles: list[str]) -> None:
        expressions = Expressions(self._tree, block, roles, self._variables)
        statements = Statements(expressions, block, self._report)

        def keep(nodes: list[Node]) -> None:
            for node in nodes:
                code = statements.render(node)
                # Of all repairs, only these two are made for a program that is written for t4p4s.
                if self.is_repaired or (_calls(node, "update_checksum") and "variables." not in code):
                    self.code[node["Node_ID"]] = code
                for each in () if self.is_repaired else filter(_counts, descendants(node)):
                    if "variables." in (code := statements.render(each)):
                        self._uncounted.add(name_of(each["methodCall"]["method"]["expr"]))
                    else:
                        self.code[each["Node_ID"]] = code

        for state in items(block["states"]) if "states" in block else ():
            body, onward = items(state["components"]), state.get("selectExpression")
            keep([*body, *([onward] if onward and kind(onward) == "SelectExpression" else [])])
            rejects = any(
                kind(each) == "PathExpression" and name_of(each) == "reject" for each in descendants(onward)
            )
            if rejects and not (
                body and _calls(body[-1], "verify")
            ):  # As in the state that p4c adds for no match.
                self._report("a transition to reject", state)
        keep(items(block["body"]["components"]) if "body" in block else [])
        for local in _locals_of(block):
            if kind(local) == "P4Action":
                expressions.action_parameters = [each["name"] for each in parameters(local)]
                keep(items(local["body"]["components"]))
                expressions.action_parameters = []
        for table in self.tables:
            if any(table.node is each for each in _locals_of(block)):
                with self._reporting(table.node):
                    self.key_functions += table.key_function(expressions)
                    table.check()
                    table.layout(self.is_repaired)
        self._registers |= statements.registers
        self._counters |= statements.counters
        self._symbols |= statements.symbols
        self.extracted_bytes |= statements.extracted_bytes
        self._emitted_bytes += statements.emitted_bytes

    def verdict(self) -> str:
        return json.dumps({"findings": self.findings, "writtenForIt": self.written_for_t4p4s})

    def layout(self, hlir: Any) -> str:
        """A table that cannot be described takes no entries."""
        symbols = {
            action.name: action.canonical_name
            for table in hlir.tables
            for action in table.actions.map("action_object")
        }
        tables = []
        for table in self.tables:
            with self._reporting(table.node):
                if table.needs_entries:
                    tables.append(table.layout(self.is_repaired))
        for action in (action for table in tables for action in table["actions"].values()):
            action["symbol"] = symbols[action["symbol"]]
        kept = {*self._counters, *(self._registers if self.is_repaired else ())} - self._uncounted
        arrays = {name: symbol for name, symbol in self._symbols.items() if symbol in kept}
        headers = [
            {field.name: field.urtype.get_attr("size") or 1 for field in each.fields} for each in hlir.headers
        ]
        return json.dumps(
            {"repaired": self.is_repaired, "tables": tables, "arrays": arrays, "headers": headers}
        )

    def header(self, hlir: Any) -> str:
        lines = [
            "#pragma once",
            f"#define FOR_EACH_TABLE(X) {' '.join(f'X({each.name})' for each in hlir.tables)}",
            f"#define FOR_EACH_COUNTED_TABLE(X) {' '.join(f'X({each.symbol})' for each in self.tables if each.is_counted)}",
            f"#define FOR_EACH_COUNTER(X) {' '.join(f'X({name})' for name in self._counters)}",
            f"#define FOR_EACH_REGISTER(X) {' '.join(f'X({name})' for name in self._registers)}",
        ]
        if self.is_repaired:
            lines += ["#define REPAIRED", f"#define EMITTED_BYTES {self._emitted_bytes}"]
            if any(kind(each) == "Annotation" and each["name"] == "atomic" for each in self._tree.nodes):
                lines.append("#define ATOMIC")
            for stage, block in zip(_STAGES, self._tree.blocks()):  # noqa: B905
                # t4p4s makes no function for an empty control.
                control = (
                    f"control_{block['name']}"
                    if "body" in block and items(block["body"]["components"])
                    else "skip_stage"
                )
                parser = f"parser_state_{block['name']}_start"
                lines.append(f"#define {stage} {parser if 'states' in block else control}")
        structs = {"variables": self._variables, "registers": self._registers, "counters": self._counters}
        for name, members in structs.items():
            lines.append(
                f"struct {name} {{ {''.join(f'{each}; ' for _, each in sorted(members.items()))}char end; }};"
            )
        return "".join(f"{line}\n" for line in lines)


def _locals_of(block: Node) -> list[Node]:
    return items(block.get("controlLocals") or block["parserLocals"])


def _size(type_: Node) -> int:
    return int(type_["size"]) if kind(type_) in ("Type_Bits", "Type_Varbits") else 1


def _counts(statement: Node) -> bool:
    call = statement.get("methodCall", {})
    return call.get("method", {}).get("member") == "count" and bool(arguments(call))


def _calls(statement: Node, function: str) -> bool:
    method = statement.get("methodCall", {}).get("method", {})
    return "path" in method and name_of(method).startswith(function)
