"""Hands table entries to a switch, through files that it watches; native/entries.h has the protocol."""

import asyncio
import re
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.processes import Process
from p4fleet_api.model import MIB, digest
from p4fleet_api.resources.conditions import Reason

_MAX_FILE = 64 * MIB
_APPLY_SECONDS = 30


class EntriesRefused(DeployError):
    """The switch runs on, with the entries that it had."""

    def __init__(self, message: str) -> None:
        super().__init__(Reason.INVALID_ENTRY, message)


@dataclass(frozen=True)
class EntryFiles:
    """Each set of entries is a file named by its hash, so the last good one can be gone back to."""

    host: Host
    folder: str

    async def store(self, lines: Sequence[str]) -> str:
        name = digest(lines)
        await self.host.write(f"{self.folder}/{name}", "".join(f"{line}\n" for line in lines).encode())
        return name

    async def load(self, name: str) -> list[str] | None:
        """None if it is gone or damaged."""
        lines = (
            (await self.host.read(f"{self.folder}/{name}", limit=_MAX_FILE))
            .decode(errors="replace")
            .splitlines()
        )
        return lines if digest(lines) == name else None

    async def current(self) -> str | None:
        found = re.fullmatch(rb"([0-9a-f]{32}) \w+", await self.host.read(f"{self.folder}/current"))
        return found[1].decode() if found else None

    async def make_current(self, name: str) -> str:
        ticket = uuid.uuid4().hex
        await self.host.write(f"{self.folder}/current", f"{name} {ticket}".encode())
        return ticket

    async def apply(self, name: str, switch: Process, log: str) -> None:
        """Returns early if the switch ends, which its supervisor will notice."""
        answer = re.compile(
            f"p4fleet: entries {await self.make_current(name)} (applied|refused: .*)\n".encode()
        )
        deadline = time.monotonic() + _APPLY_SECONDS
        while await switch.is_alive():
            if found := answer.search(await self.host.read(log, -MIB)):
                if found[1] != b"applied":
                    raise EntriesRefused(f"the switch {found[1].decode(errors='replace')}")
                return
            if time.monotonic() > deadline:
                raise DeployError(
                    Reason.START_TIMEOUT, f"the switch did not take its entries within {_APPLY_SECONDS} s"
                )
            await asyncio.sleep(self.host.poll_seconds)

    async def prune(self, *keep: str) -> None:
        spared = [word for name in ("current", *keep) for word in ("!", "-name", name)]
        await self.host.run("find", self.folder, "-type", "f", *spared, "-delete")
