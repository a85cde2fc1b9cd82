"""The blocks of v1model and of the PSA, and how a program chooses its port."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tree import Node, Tree, arguments, kind, parameters


class Architecture(NamedTuple):
    pipeline: str  # The C file that runs the blocks.
    stages: dict[str, str]  # For each block, the variable of the frame that each of its parameters is.


V1MODEL = Architecture(
    "v1model.c",
    {
        "parser": "packet headers meta standard",
        "verify_checksum": "headers meta",
        "ingress": "headers meta standard",
        "egress": "headers meta standard",
        "compute_checksum": "headers meta",
        "deparser": "packet headers",
    },
)
PSA = Architecture(
    "psa.c",
    {
        "ingress_parser": "packet headers meta ingress_parser_input resubmitted recirculated",
        "ingress": "headers meta ingress_input ingress_output",
        "ingress_deparser": "packet cloned_i2e resubmitted bridged headers meta ingress_output",
        "egress_parser": "packet egress_headers egress_meta egress_parser_input bridged cloned_i2e cloned_e2e",
        "egress": "egress_headers egress_meta egress_input egress_output",
        "egress_deparser": "packet cloned_e2e recirculated egress_headers egress_meta egress_output "
        "egress_deparser_input",
    },
)
BY_PACKAGE = {"V1Switch": V1MODEL, "PSA_Switch": PSA}
STANDARD = "standard_metadata_t"
_PSA_OUTPUT = "psa_ingress_output_metadata_t"
_PSA_METADATA = (
    *("ingress_parser_input", "ingress_input", "ingress_output"),
    *("egress_parser_input", "egress_input", "egress_output", "egress_deparser_input"),
)
METADATA = (STANDARD, *(f"psa_{each}_metadata_t" for each in _PSA_METADATA))


def copies_metadata(tree: Tree, assignment: Node) -> bool:
    """Whether it only hands a field of the architecture's on, as p4c does for each when the struct is an argument."""
    sides = assignment["left"], assignment["right"]
    if any(kind(each) != "Member" for each in sides) or sides[0]["member"] != sides[1]["member"]:
        return False
    target, source = (tree.type_of(each["expr"]).get("name") for each in sides)
    return target == source and target in METADATA


def _writes(tree: Tree, struct: str, field: str) -> Iterator[tuple[Node, Node]]:
    """Each place where that field is written, with what is assigned, or else the call that writes it."""
    for node in tree.nodes:
        written = (
            [node["left"]] if kind(node) == "AssignmentStatement" and not copies_metadata(tree, node) else []
        )
        if kind(node) == "MethodCallExpression" and "parameters" in node["method"]["type"]:
            directions = (each["direction"].lower() for each in parameters(node["method"]["type"]))
            written = [each for each in arguments(node) if "out" in next(directions, "")]
        for target in (each["e0"] if kind(each) == "Slice" else each for each in written):
            if target.get("member") == field and tree.type_of(target["expr"]).get("name") == struct:
                yield target, node.get("right", node)


def chooses_by_egress_port(tree: Tree) -> bool:
    """In the PSA, only where the program never clears `drop`, as send_to_port would."""
    if any(_writes(tree, STANDARD, "egress_port")):
        return True
    only_drops = all(value.get("value") is True for _, value in _writes(tree, _PSA_OUTPUT, "drop"))
    return only_drops and any(_writes(tree, _PSA_OUTPUT, "egress_port"))


def psa_copies(tree: Tree) -> Iterator[tuple[str, Node]]:
    """Where a PSA program may ask for a clone or a resubmit."""
    asked = (_PSA_OUTPUT, "clone"), (_PSA_OUTPUT, "resubmit"), ("psa_egress_output_metadata_t", "clone")
    for struct, field in asked:
        for target, value in _writes(tree, struct, field):
            if value.get("value") is not False:
                yield f"{field} in the PSA", target
