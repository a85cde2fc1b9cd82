"""What the agent needs of a machine: a POSIX shell, coreutils, util-linux, iproute2 and, over SSH, Perl."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from p4fleet_agent.errors import HostError

MAX_READ = 8 << 20
MAX_ANSWER = 64 << 20
ANSWER_SECONDS = 12


class Result(NamedTuple):
    code: int
    output: bytes
    errors: str


class Host(ABC):
    """Every method may raise HostError. `on_node` matters only to an agent in a pod, where it
    means the node's own file system rather than the container's."""

    poll_seconds: float  # How often it is worth looking at a file that is about to change.
    leaves_cgroup: bool  # Whether what we start dies with our cgroup unless it moves out.

    @abstractmethod
    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result: ...

    @abstractmethod
    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ) -> bytes:
        """A negative offset counts from the end. A file that is not there is empty."""

    @abstractmethod
    async def write(self, path: str, data: bytes, append: bool = False) -> None:
        """Makes the folders above it. Unless appending, replaces the file in one step."""

    @abstractmethod
    async def ask_socket(self, path: str, request: bytes, seconds: float = ANSWER_SECONDS) -> bytes:
        """All that a Unix socket answers; nothing if nobody listens, or it takes over `seconds`.

        The path is in a sandbox, which could put a link to one of the host's sockets there. None is followed.
        """

    @abstractmethod
    async def own_addresses(self) -> set[str]:
        """Addresses by which the machine is managed."""

    def entering(self, argv: Sequence[str], on_node: bool = False, network: bool = False) -> list[str]:
        """The command, made to run in the node's file system or among its ports."""
        return list(argv)

    async def run(self, *argv: str, on_node: bool = False, network: bool = False) -> str:
        result = await self.execute(self.entering(argv, on_node, network))
        if result.code:
            raise HostError(result.errors.strip() or f"{argv[0]} exited with {result.code}")
        return result.output.decode(errors="replace")

    async def script(self, text: str, *arguments: str, on_node: bool = False) -> str:
        """Runs a fixed script of ours. Whatever varies goes in as "$1", "$2", ..."""
        return await self.run("sh", "-c", text, "p4fleet", *arguments, on_node=on_node)

    async def renice(self, leader: int, nice: int) -> None:
        """All of a session. Where the kernel groups by session, its processes' own values count only within it."""
        await self.script(
            'renice -n "$2" -g "$1"; echo "$2" >"/proc/$1/autogroup"; true', str(leader), str(nice)
        )

    async def until_gone(
        self, pid: int, is_alive: Callable[[], Awaitable[bool]], longest_pause: float
    ) -> None:
        delay = self.poll_seconds
        while await is_alive():
            await asyncio.sleep(delay)
            delay = min(delay * 1.2, longest_pause)

    def close(self) -> None:  # noqa: B027 - Most hosts hold nothing.
        pass
