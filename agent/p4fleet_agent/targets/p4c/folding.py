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
        return f"a probe found {'no fault' if self.is_sound else f'that it miscomputes {WHAT}'}"


def findings(unfolded: str, propagates: bool = False) -> Iterator[Finding]:
    """The text is empty for a program that has no `++` or nothing signed, and no tree if p4c could make none.

    In a compiler that propagates copies, any variable may become a constant.
    """
    try:
        nodes = Program(unfolded).nodes if unfolded else []
    except (ValueError, RecursionError):
        yield Finding(what=f"{WHAT}, which cannot be ruled out here")
        return
    constants = {each.name for each in nodes if each.kind == "Declaration_Constant"}
    for node in nodes:
        if node.kind == "Concat":
            type = node["right"]["type"]
            is_unsigned = type.kind == "Type_Bits" and not type.number("isSigned")
            if not is_unsigned and (propagates or _may_be_constant(node, constants)):
                yield Finding(what=WHAT, place=node.place)


def _may_be_constant(node: Node, constants: set[str]) -> bool:
    """Also by what p4c knows of algebra, as that x * 0 and x - x are 0."""

    def may(*names: str) -> list[bool]:
        return [_may_be_constant(node[each], constants) for each in names]

    match node.kind:
        case "PathExpression":
            return node.name in constants
        case "Member" | "Cast" | "Neg" | "Cmpl":
            return all(may("expr"))
        case "Slice":
            return node["e0"].kind not in ("PathExpression", "Member") or all(may("e0"))
        case "Add" | "AddSat" | "Concat":
            return all(may("left", "right"))
        case "Mul" | "Shl" | "Shr":
            return any(may("left", "right"))
        case "Mux":
            return any(may("e1", "e2"))
    return True
