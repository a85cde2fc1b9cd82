"""What our C and the agent need to know of a program, beyond its P4Info."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from calculations import width_of

_V1MODEL_STAGES = ("PARSER", "VERIFY_CHECKSUM", "INGRESS", "EGRESS", "COMPUTE_CHECKSUM", "DEPARSER")


def _nodes_in(path: Path) -> list[dict[str, Any]]:
    """p4c's own tree says what t4p4s's leaves out. There, a node's repeats hold only its id."""
    nodes: dict[Any, Any] = {}

    def in_full(node: dict[str, Any]) -> Any:
        return nodes.setdefault(node["Node_ID"], node) if "Node_ID" in node else node

    json.loads(path.read_bytes(), object_hook=in_full)
    return list(nodes.values())


def _is_egress_port(node: dict[str, Any]) -> bool:
    if node["Node_Type"] == "Slice":
        return _is_egress_port(node["e0"])
    return node.get("member") == "egress_port" and node["expr"]["type"].get("name") == "standard_metadata_t"


def _written_by(node: dict[str, Any]) -> list[dict[str, Any]]:
    if node["Node_Type"] == "AssignmentStatement":
        return [node["left"]]
    if node["Node_Type"] != "MethodCallExpression":
        return []
    parameters = node["method"]["type"].get("parameters", {"parameters": {"vec": []}})["parameters"]["vec"]
    return [
        argument["expression"]
        for argument, parameter in zip(node["arguments"]["vec"], parameters)  # noqa: B905 - Python 3.8.
        if "out" in parameter["direction"].lower()
    ]


def _number(expression: Any) -> int:
    if expression.node_type == "Member":  # Of an enum, or an error.
        return [each.name for each in expression.type.members].index(expression.member)
    return int(expression.value)


def _p4info_name(declaration: Any) -> Any:
    return declaration.canonical_name.lstrip(".")


class Program:
    def __init__(self, hlir: Any, p4c_tree: Path) -> None:
        self._hlir = hlir
        self._nodes = _nodes_in(p4c_tree)

    def header(self) -> str:
        tables = " ".join(f"X({table.name})" for table in self._hlir.tables)
        lines = [f"#define FOR_EACH_TABLE(X) {tables}"]
        assigns_egress_port = any(_is_egress_port(each) for node in self._nodes for each in _written_by(node))
        if self._hlir.news.model == "V1Switch" and not assigns_egress_port:
            lines += ["#define STANDARD_V1MODEL", *self._stages()]
        return "".join(f"{line}\n" for line in lines)

    def _stages(self) -> list[str]:
        hlir, lines = self._hlir, []
        main = hlir.decl_instances.filter("urtype.name", hlir.news.model)[0]
        for index, stage in enumerate(_V1MODEL_STAGES):
            name = main.arguments[index].expression.urtype.name
            if stage == "PARSER":
                function = f"parser_state_{name}_start"
            else:  # t4p4s makes no function for an empty control.
                function = f"control_{name}" if len(hlir.controls.get(name).body.components) else "skip_stage"
            lines.append(f"#define {stage} {function}")
        return lines

    def layout(self) -> str:
        return json.dumps({"tables": [self._table(each) for each in self._hlir.tables if not each.is_hidden]})

    @staticmethod
    def _table(table: Any) -> dict[str, Any]:
        default = table.default_action.expression
        return {
            "name": _p4info_name(table),
            "symbol": table.name,
            "plainKeys": all(
                key.expression.node_type in ("Member", "PathExpression") for key in table.key.keyElements
            ),
            "hasEntries": "entries" in table,
            "actions": {
                _p4info_name(action): {
                    "symbol": action.canonical_name,
                    "params": [[each.name, width_of(each)] for each in action.parameters.parameters],
                }
                for action in table.actions.map("action_object")
            },
            "defaultAction": _p4info_name(default.method.action_ref),
            "defaultParams": [hex(_number(each.expression)) for each in default.arguments],
        }
