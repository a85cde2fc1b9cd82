"""`make conformance`: runs a folder of packet tests on every switch at hand, and counts the results."""

import asyncio
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated

import typer

from p4fleet_agent.p4.text import without_comments
from p4fleet_cli import manifests
from p4fleet_cli.local.commands import DEFAULT_DIR, Dir
from p4fleet_cli.stf import runner, script
from p4fleet_cli.stf.runner import Outcome, Result
from p4fleet_cli.stf.script import CannotRun
from p4fleet_cli.terminal import Failure, out

# By compiler, its options for each kind of program that it is meant for.
SWITCHES = {
    "p4c-bm2-ss": {"v1model": "", "P4-14": "--std p4-14"},
    "t4p4s.sh": {"v1model": "model=v1model", "P4-14": "model=v1model vsn=14", "psa": "model=psa"},
    "p4c-dpdk": {"psa": "--arch psa", "pna": "--arch pna"},
}
_INCLUDE = re.compile(r"""^\s*#\s*include\s*["<](?:[^">\n]*/)?(v1model|psa|pna)\.p4[">]""", re.MULTILINE)
_P4_14 = re.compile(r"\bparser\s+start\s*\{")
_OWN_EXTERN = re.compile(r"^\s*extern\s+(?:[\w<>]+\s+)?(\w+)", re.MULTILINE)
_FUZZED = "gauntlet_*"


def kind_of(text: str) -> str | None:
    """None for an architecture that none of our switches has, such as eBPF's."""
    if included := _INCLUDE.search(text):
        return included[1]
    return "P4-14" if _P4_14.search(text) else None


def _load(stf: Path, text: str) -> runner.Test:
    if declared := _OWN_EXTERN.search(text):
        raise CannotRun(f"it needs a plugin for its extern {declared[1]}")
    return runner.Test.of(stf.with_suffix(".p4"), script.read(stf))


def _programs(folder: Path, patterns: Sequence[str]) -> Iterator[tuple[Path, str, str]]:
    """Each STF file that has a program beside it, with that program's kind and text."""
    for stf in sorted(folder.glob("*.stf")):
        chosen = not fnmatch(stf.stem, _FUZZED) and any(fnmatch(stf.stem, each) for each in patterns)
        if chosen and stf.with_suffix(".p4").is_file():
            text = without_comments("\n".join(manifests.gather(stf.with_suffix(".p4")).values()))
            if kind := kind_of(text):
                yield stf, kind, text


async def _at_hand(local: runner.LocalCluster, wanted: Sequence[str]) -> list[str]:
    nodes = await local.nodes()
    present = [name for name in SWITCHES if any(name in node.compilers for node in nodes)]
    for name in wanted or SWITCHES:
        if name not in present:
            lack = next(
                (node.missing_compilers[name] for node in nodes if name in node.missing_compilers), ""
            )
            if wanted:
                raise Failure(f"{name} is not at hand: {lack or 'choose among ' + ', '.join(present)}")
            out.print(f"{name} is not at hand: {lack}")
    return list(wanted or present)


async def _run_all(folder: Path, wanted: Sequence[str], patterns: Sequence[str], cluster: Path) -> bool:
    programs = list(_programs(folder, patterns))
    if not programs:
        raise Failure(f"{folder} has no NAME.stf with a NAME.p4 beside it that matches {' '.join(patterns)}")
    tally: dict[str, dict[Result, list[str]]] = defaultdict(lambda: defaultdict(list))
    left_out: dict[str, str] = {}
    async with runner.local_cluster(cluster) as local:
        for compiler in await _at_hand(local, wanted):
            for stf, kind, text in programs:
                if kind not in SWITCHES[compiler]:
                    continue
                try:
                    command = f"{compiler} {SWITCHES[compiler][kind]}"
                    outcome = await runner.run(local, _load(stf, text), command)
                except CannotRun as error:
                    left_out[stf.stem] = str(error)
                    continue
                except Failure as error:
                    outcome = Outcome(Result.WRONG, str(error))
                result = Result.WRONG if outcome.result is Result.NOT_RUN else outcome.result
                tally[f"{compiler}, {kind}"][result].append(stf.stem)
                out.print(f"{compiler} {stf.stem}: {result.name.lower()}")
                if result is not Result.RIGHT:
                    out.print(textwrap.indent(outcome.details, "    "), soft_wrap=True)
    _summarize(tally, left_out)
    return not any(results[Result.WRONG] for results in tally.values())


def _summarize(tally: dict[str, dict[Result, list[str]]], left_out: dict[str, str]) -> None:
    if left_out:
        out.print(f"\n{len(left_out)} cannot run, and are not counted:", style="bold")
    for name, why in left_out.items():
        out.print(f"  {name}: {why}", soft_wrap=True)
    for title, results in tally.items():
        right, refused, wrong = (results[each] for each in (Result.RIGHT, Result.REFUSED, Result.WRONG))
        out.print(f"\n{title}: {len(right)} right, {len(refused)} refused, {len(wrong)} wrong", style="bold")
        for label, names in (("refused", refused), ("wrong", wrong)):
            if names:
                out.print(f"  {label}: {' '.join(names)}", soft_wrap=True)


def main(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Of NAME.p4 and NAME.stf.")],
    switches: Annotated[str, typer.Option(help="Compilers' names. Default: all at hand.")] = "",
    tests: Annotated[str, typer.Option(help="Names, with * for anything. Default: all.")] = "",
    cluster: Dir = DEFAULT_DIR,
) -> None:
    """Exits 1 if any test is wrong."""
    wanted, patterns = (each.replace(",", " ").split() for each in (switches, tests or "*"))
    try:
        raise typer.Exit(0 if asyncio.run(_run_all(folder, wanted, patterns, cluster)) else 1)
    except Failure as error:
        raise typer.BadParameter(str(error)) from None


if __name__ == "__main__":
    typer.run(main)
