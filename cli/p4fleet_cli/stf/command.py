"""`p4fleet test`"""

from pathlib import Path

from p4fleet_cli.stf import runner, script
from p4fleet_cli.stf.runner import Result
from p4fleet_cli.terminal import Failure, out

_COLOURS = {Result.RIGHT: "green", Result.WRONG: "red", Result.REFUSED: "yellow"}


async def run_test(source: Path, stf: Path, command: str | None, folder: Path) -> Result:
    """Raises Failure if the test could not run."""
    test = runner.Test.of(source, script.read(stf))
    async with runner.local_cluster(folder) as local:
        outcome = await runner.run(local, test, command)
    if outcome.result is Result.NOT_RUN:
        raise Failure(outcome.details)
    if outcome.result is Result.WRONG:
        out.print(outcome.details, soft_wrap=True)
    summary = "" if outcome.result is Result.WRONG else f": {outcome.details}"
    out.print(f"{outcome.result.name.lower()}{summary}", style=_COLOURS[outcome.result], soft_wrap=True)
    return outcome.result
