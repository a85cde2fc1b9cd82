"""`p4fleet test`"""

from pathlib import Path

from p4fleet_api.resources.command import CompilerCommand
from p4fleet_cli import manifests
from p4fleet_cli.choice import commands_for
from p4fleet_cli.stf import runner, script
from p4fleet_cli.stf.runner import Result
from p4fleet_cli.terminal import Failure, out, progress

_COLOURS = {Result.RIGHT: "green", Result.WRONG: "red", Result.REFUSED: "yellow"}


async def _commands(local: runner.LocalCluster, source: Path, given: str | None) -> list[str]:
    """Those that `p4fleet run` would try, in its order."""
    choices = commands_for(source, manifests.gather(source), given)
    if len(choices) == 1:
        return choices
    at_hand = {name for node in await local.nodes() for name in node.compilers}
    usable = [each for each in choices if CompilerCommand.parse(each).compiler in at_hand] or choices[:1]
    if usable[0] != choices[0]:
        progress.print(f"Taking {usable[0]}, as no node has {CompilerCommand.parse(choices[0]).compiler}.")
    return usable


async def run_test(source: Path, stf: Path, command: str | None, folder: Path) -> Result:
    """Raises Failure if the test could not run."""
    test = runner.Test.of(source, script.read(stf))
    async with runner.local_cluster(folder) as local:
        choices = await _commands(local, source, command)
        for choice in choices:
            outcome = await runner.run(local, test, choice)
            if outcome.result is not Result.REFUSED or choice == choices[-1]:
                break
            progress.print(f"{outcome.details}\nTaking {choices[-1]} instead.")
    if outcome.result is Result.NOT_RUN:
        raise Failure(outcome.details)
    if outcome.result is Result.WRONG:
        out.print(outcome.details, soft_wrap=True)
    summary = "" if outcome.result is Result.WRONG else f": {outcome.details}"
    out.print(f"{outcome.result.name.lower()}{summary}", style=_COLOURS[outcome.result], soft_wrap=True)
    return outcome.result
