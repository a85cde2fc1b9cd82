"""A program's entries as its switch takes them, kept so that a relaunch or a rollback needs no source."""

from collections.abc import Sequence
from dataclasses import dataclass

from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import MIB, digest

_MAX_FILE = 64 * MIB


def name_of(lines: Sequence[str]) -> str:
    return digest(sorted(lines))


def _given(name: str, artifact: str) -> str:
    return f"{name}.{artifact}.given"


@dataclass(frozen=True)
class EntryFiles:
    """Each set of entries is a file named by its hash."""

    host: Host
    folder: str

    async def store(self, lines: Sequence[str]) -> str:
        name = name_of(lines)
        await self.host.write(f"{self.folder}/{name}", "".join(f"{line}\n" for line in lines).encode())
        return name

    async def load(self, name: str) -> list[str] | None:
        """None if it is gone or damaged."""
        text = await self.host.read(f"{self.folder}/{name}", limit=_MAX_FILE)
        lines = text.decode(errors="replace").splitlines()
        return lines if name_of(lines) == name else None

    async def store_given(self, name: str, artifact: str, given: bytes) -> None:
        """What the lines were made of, for a client that reads them. It speaks in that artifact's names."""
        await self.host.write(f"{self.folder}/{_given(name, artifact)}", given)

    async def load_given(self, name: str, artifact: str) -> bytes:
        return await self.host.read(f"{self.folder}/{_given(name, artifact)}", limit=_MAX_FILE)

    async def prune(self, *keep: tuple[str, str]) -> None:
        """Each is a name with its artifact."""
        files = (file for name, artifact in keep for file in (name, _given(name, artifact)))
        spared = [word for file in files for word in ("!", "-name", file)]
        await self.host.run("find", self.folder, "-type", "f", *spared, "-delete")
