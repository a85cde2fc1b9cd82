"""Looks into one root: the agent's own file system, the node's, or an unpacked image."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from p4fleet_agent.hosts.sandbox import Root, Sandboxed, beyond_the_system, in_place
from p4fleet_api.model import digest

_LOCATE = 'for name; do if path=$(command -v "$name"); then echo "$name=$path"; fi; done'
_LIBRARIES = r"""ldd "$1" 2>/dev/null | sed -n 's|.* => \(/.*\)/[^/]* (.*|\1|p' """


class _Host(Protocol):
    """Targets use a Shell, and may know no more of hosts than this."""

    async def run(self, *argv: str) -> str: ...
    async def script(self, text: str, *arguments: str, on_node: bool = False) -> str: ...
    async def stamps(self, paths: Sequence[str], on_node: bool = False) -> Sequence[tuple[str, ...]]: ...


@dataclass(frozen=True)
class Shell:
    host: _Host
    root: Root

    async def script(self, text: str, *arguments: str) -> str:
        if not self.root.image:
            return await self.host.script(text, *arguments, on_node=self.root.on_node)
        command = Sandboxed(("sh", "-c", text, "p4fleet", *arguments), root=self.root, tools=in_place("/"))
        return await self.host.run(*command.command_line())

    async def locate(self, names: Sequence[str]) -> dict[str, str]:
        """Where those of these commands are that exist."""
        return dict(line.split("=", 1) for line in (await self.script(_LOCATE, *names)).splitlines())

    async def library_folders(self, program: str) -> tuple[str, ...]:
        """Those with a program's shared libraries that a sandbox does not show by itself."""
        folders = map(posixpath.normpath, (await self.script(_LIBRARIES, program)).splitlines())
        return beyond_the_system(*folders)

    async def fingerprint(self, paths: Sequence[str]) -> str:
        """Of every file at or under these paths, by size and times: reading them would take too long.

        An image never changes, so one file that comes and goes with it stands for all.
        """
        stamps = await self.host.stamps([self.root.record] if self.root.image else paths, self.root.on_node)
        return digest(list(paths), [stamp[:3] for stamp in stamps])
