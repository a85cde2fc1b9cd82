"""Finds the p4test that t4p4s reads programs with: in p4c's build tree, or as a package installs it."""

from pathlib import PurePosixPath
from typing import NamedTuple

from p4fleet_agent.targets.base import Shell, locate, missing


class P4c(NamedTuple):
    folder: str
    p4test: str
    includes: str
    files: tuple[str, ...]  # All that a sandbox must show of it.

    @staticmethod
    async def find(folder: str | None, shell: Shell) -> "P4c":
        """In `folder`, or without one on the PATH."""
        places = [f"{folder}/build/p4test", f"{folder}/bin/p4test"] if folder else ["p4test"]
        found = await locate(shell, places, on_node=True)
        if not found:
            where = f"in {folder}/build or {folder}/bin" if folder else "on the PATH"
            raise missing(f"there is no p4test {where}; install p4c, or point P4C at a built one")
        p4test = PurePosixPath(next(iter(found.values())))
        top = str(p4test.parents[1])
        if p4test.parent.name == "build":
            return P4c(top, str(p4test), f"{top}/build/p4include", (f"{top}/build", f"{top}/p4include"))
        return P4c(top, str(p4test), f"{top}/share/p4c", (str(p4test), f"{top}/share/p4c"))
