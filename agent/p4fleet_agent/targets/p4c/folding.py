"""A fault of older p4c's: where both sides of `++` are constants and the right one is negative, the result is one too small.

The pass cannot be left out, and its result shows nothing of it. So a probe examines each installed p4c, and for one
that has the fault, native/passes.sh also writes the program's tree as it is without that pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets.p4c.ir import Node, Program
from p4fleet_agent.targets.verdict import Finding

UNFOLDED = "unfolded.json"
WHAT = "++ of constants of which the second is signed"
ADVICE = "cast that side to bit<N>"
_PROBE = """
ulimit -c 0 # A back end may crash on this package.
folder=$(mktemp -d) && cd "$folder" || exit 0
echo 'control C(out bit<16> x) { apply { x = 8w1 ++ -8s1; } } control T(out bit<16> x); package P(T t); P(C()) main;' >p.p4
"$1" --arch psa --nocpp p.p4 --top4 FrontEndLast --dump . >/dev/null 2>&1
cat ./*FrontEndLast* 2>/dev/null
rm -rf "$folder"
"""
_DECLARATIONS = ("StructField", "Parameter", "Declaration_Variable", "Declaration_Constant", "SerEnumMember")
_RIGHT = "x = 16w511;"
_examined: dict[str, bool] = {}  # By a compiler's fingerprint.


@dataclass(frozen=True)
class Folding:
    """Of one installed compiler."""

    is_sound: bool

    @classmethod
    async def probe(cls, shell: Shell, p4c: str) -> Self:
        key = await shell.fingerprint([p4c])
        if key not in _examined:
            _examined[key] = _RIGHT in await shell.script(_PROBE, p4c)
        return cls(_examined[key])

    @property
    def environment(self) -> dict[str, str]:
        return {} if self.is_sound else {"FOLDS_WRONGLY": "1"}

    def __str__(self) -> str:
        return "it computes ++ rightly" if self.is_sound else f"it miscomputes {WHAT}"


def findings(unfolded: str, propagates: bool = False) -> Iterator[Finding]:
    """The text is empty for a program that has no `++` or nothing signed, and no tree if p4c could make none.

    In a compiler that propagates copies, whatever is assigned may become a constant.
    """
    try:
        program = Program(unfolded) if unfolded else None
    except (ValueError, RecursionError):
        yield Finding(what=f"{WHAT}, which cannot be ruled out here")
        return
    if program is None:
        return
    nodes = program.nodes
    constants = {each.name for each in nodes if each.kind == "Declaration_Constant"}
    constants |= _assigned(nodes) if propagates else set()
    declared = (each for each in nodes if each.kind in _DECLARATIONS and not each.is_from_architecture)
    signed = {each.name for each in declared if not _is_unsigned(each["type"], program)}
    for node in (each for each in nodes if each.kind == "Concat"):
        if _may_be_signed(node["right"], signed, program) and _may_be_constant(node, constants):
            yield Finding(what=WHAT, place=node.place)


def _assigned(nodes: list[Node]) -> set[str]:
    """The names of variables, of parameters that are numbers, and of fields that may be written other than by an extract."""
    targets = [each["left"] for each in nodes if each.kind == "AssignmentStatement"]
    calls = (each for each in nodes if each.kind == "MethodCallExpression")
    targets += (
        given for each in calls if each["method"].name not in ("extract", "emit") for given in each.arguments
    )
    targets += (each for each in nodes if each.kind == "Declaration_Variable")
    targets += (given for each in nodes if each.kind == "P4Action" for given in each.parameters)
    targets += (given for each in nodes if each.kind == "Function" for given in each["type"].parameters)
    targets += (each for each in nodes if each.kind == "Parameter" and each["type"].kind == "Type_Bits")
    return {(each["e0"] or each["left"] or each).name for each in targets}


def _is_unsigned(type: Node, program: Program) -> bool:
    while type.kind in ("Type_Name", "Type_Typedef"):
        type = program.declared.get(type.name, Node({})) if type.kind == "Type_Name" else type["type"]
    return type.kind == "Type_Bits" and not type.number("isSigned")


def _may_be_signed(node: Node, signed: set[str], program: Program) -> bool:
    """Most expressions have no type in this tree, so a name counts as signed if any declaration of it may be."""
    if node.kind == "Slice" or _is_unsigned(node["destType"] or node["type"], program):
        return False
    if node.kind in ("Member", "PathExpression"):
        return node.name in signed
    first = node["left"] or node["expr"] or node["e1"]
    return (
        node.kind == "Cast" or not first or first.kind == "Constant" or _may_be_signed(first, signed, program)
    )


def _may_be_constant(node: Node, constants: set[str]) -> bool:
    """Also by what p4c knows of algebra, as that x * 0 and x - x are 0."""

    def may(*names: str) -> list[bool]:
        return [_may_be_constant(node[each], constants) for each in names]

    match node.kind:
        case "PathExpression":
            return node.name in constants
        case "Member" | "Cast" | "Neg" | "Cmpl":
            return node.name in constants or all(may("expr"))
        case "Slice":
            return node["e0"].kind not in ("PathExpression", "Member") or all(may("e0"))
        case "Add" | "AddSat" | "Concat":
            return all(may("left", "right"))
        case "Mul" | "Shl" | "Shr":
            return any(may("left", "right"))
        case "Mux":
            return any(may("e1", "e2"))
    return True
