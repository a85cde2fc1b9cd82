"""What the agent needs of a machine: a POSIX shell, coreutils, util-linux, iproute2 and Perl."""

import asyncio
import io
import tarfile
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from p4fleet_agent.errors import HostError

MAX_READ = 8 << 20
MAX_ANSWER = 64 << 20
ANSWER_SECONDS = 12
NOT_CONTENT = (".git", "__pycache__")


class Result(NamedTuple):
    code: int
    output: bytes
    errors: str


class FileStamp(NamedTuple):
    path: str
    size: str
    modified: str
    changed: str  # Unlike `modified`, nobody can set it back, and a copy has another.


class Host(ABC):
    """Every method may raise HostError. `on_node` matters only to an agent in a pod, where it
    means the node's own file system rather than the container's."""

    poll_seconds: float  # How often it is worth looking at a file that is about to change.
    leaves_cgroup: bool  # Whether what we start dies with our cgroup unless it moves out.

    @abstractmethod
    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result: ...

    @abstractmethod
    async def converse(
        self, argv: Sequence[str], said: asyncio.Queue[bytes], heard: Callable[[bytes], None]
    ) -> str:
        """Runs a command for as long as it likes, and passes on its input and output. Returns its errors.

        The command must end when its input does.
        """

    @abstractmethod
    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ) -> bytes:
        """A negative offset counts from the end. A file that is not there is empty."""

    @abstractmethod
    async def write(self, path: str, data: bytes, append: bool = False, sync: bool = False) -> None:
        """Makes the folders above it. Unless appending, replaces the file in one step.

        With `sync`, it returns only once a loss of power could not undo it.
        """

    @abstractmethod
    async def move(self, path: str, target: str) -> None:
        """Renames a file, within one file system."""

    @abstractmethod
    async def ask_socket(
        self, path: str, request: bytes, seconds: float = ANSWER_SECONDS, files: Sequence[str] = ()
    ) -> bytes:
        """All that a Unix socket answers; nothing if nobody listens, or it takes over `seconds`.

        A descriptor for reading each of the `files` goes along with the request.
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

    async def stamps(self, paths: Sequence[str], on_node: bool = False) -> list[FileStamp]:
        """Of every file at or under these paths, sorted. Links are followed."""
        skipped = [word for name in NOT_CONTENT for word in ("-name", name, "-prune", "-o")]
        find = ["-L", *paths, *skipped, "-type", "f", "-printf", r"%p %s %T@ %C@\0"]
        found = await self.script('find "$@" 2>/dev/null; true', *find, on_node=on_node)
        return sorted(FileStamp(*line.rsplit(" ", 3)) for line in found.split("\0")[:-1])

    async def unpack(self, files: Mapping[str, bytes], workdir: str, *folders: str) -> None:
        """Makes these folders, and writes the files into the first."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)  # With a fixed time, as a precompiled header demands.
                member.size, member.mode, member.mtime = len(content), 0o755, 1_000_000_000
                tar.addfile(member, io.BytesIO(content))
        script = 'umask 077 && mkdir -p "$@" && touch "$@" && tar -xC "$1" --no-same-owner'
        result = await self.execute(["sh", "-c", script, "p4fleet", workdir, *folders], archive.getvalue())
        if result.code:
            raise HostError(result.errors.strip())

    async def renice(self, leader: int, nice: int) -> bool:
        """All of a session. Where the kernel groups by session, its processes' own values count only within it.

        False if it must be tried again: the kernel lets an ordinary user change ten such groups a second.
        """
        await self.script(
            'renice -n "$2" -g "$1"; echo "$2" >"/proc/$1/autogroup"; true', str(leader), str(nice)
        )
        return True

    async def until_gone(
        self, pid: int, is_alive: Callable[[], Awaitable[bool]], longest_pause: float
    ) -> None:
        delay = self.poll_seconds
        while await is_alive():
            await asyncio.sleep(delay)
            delay = min(delay * 1.2, longest_pause)

    def close(self) -> None:  # noqa: B027 - Most hosts hold nothing.
        pass
