"""The machine that the agent runs on."""

import asyncio
import os
import signal
import socket
import stat
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import (
    ANSWER_SECONDS,
    MAX_ANSWER,
    MAX_READ,
    NOT_CONTENT,
    FileStamp,
    Host,
    Result,
)
from p4fleet_api.server import syscalls
from p4fleet_api.server.tasks import ends_within, uninterrupted, until_first_ends

_COMMAND_SECONDS = 30


def renice(leader: int, nice: int) -> bool:
    try:
        os.setpriority(os.PRIO_PGRP, leader, nice)
        Path(f"/proc/{leader}/autogroup").write_text(str(nice))
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


def _stamps_under(path: str, above: tuple[tuple[int, int], ...] = ()) -> Iterator[FileStamp]:
    with suppress(OSError):
        found = os.stat(path)  # noqa: PTH116 - pathlib would triple the time, which every deploy waits for.
        if stat.S_ISREG(found.st_mode):
            yield FileStamp(path, str(found.st_size), str(found.st_mtime_ns), str(found.st_ctime_ns))
        elif (folder := (found.st_dev, found.st_ino)) not in above:  # A link may lead back up.
            for name in os.listdir(path):  # noqa: PTH208
                if name not in NOT_CONTENT:
                    yield from _stamps_under(f"{path}/{name}", (*above, folder))


def _write(path: Path, data: bytes, append: bool, sync: bool) -> None:
    target = path if append else path.with_name(f"{path.name}.new")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("ab" if append else "wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fdatasync(file.fileno())
    if not append:
        target.replace(path)
        for folder in path.parents[:2] if sync else ():  # Its own folder may be new too.
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)


class LocalHost(Host):
    poll_seconds = 0.002

    def __init__(
        self,
        path: str,
        addresses: Sequence[str] = (),
        in_pod: bool = False,
        network_namespace: str | None = None,
    ) -> None:
        self.leaves_cgroup = self._in_pod = in_pod
        self._environment = {"PATH": path, "LANG": "C.UTF-8", "HOME": str(Path.home())}
        self._addresses = set(addresses)
        self._network_namespace = network_namespace

    def entering(self, argv: Sequence[str], on_node: bool = False, network: bool = False) -> list[str]:
        namespaces = ["--target=1", "--mount", "--cgroup"] if on_node and self._in_pod else []
        namespaces += [f"--net={self._network_namespace}"] if network and self._network_namespace else []
        return ["nsenter", *namespaces, *argv] if namespaces else list(argv)

    async def _spawn(self, argv: Sequence[str], has_input: bool) -> asyncio.subprocess.Process:
        try:
            return await asyncio.create_subprocess_exec(
                *argv,
                stdin=PIPE if has_input else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                env=self._environment,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise HostError(f"cannot run {argv[0]}: {error.strerror}") from None

    async def execute(self, argv: Sequence[str], stdin: bytes = b"") -> Result:
        spawn = asyncio.create_task(self._spawn(argv, bool(stdin)))
        try:
            process = await uninterrupted(spawn)  # Cancelled, asyncio would wait for the command's children.
        except asyncio.CancelledError:
            if not spawn.exception():
                with suppress(ProcessLookupError):
                    os.killpg(spawn.result().pid, signal.SIGKILL)
            raise
        exchange = asyncio.create_task(process.communicate(stdin or None))
        try:
            if not (await asyncio.wait([exchange], timeout=_COMMAND_SECONDS))[0]:
                raise HostError(f"{argv[0]} did not end within {_COMMAND_SECONDS} s")
        finally:
            if not exchange.done():  # End its children too, or they would write on behind our back.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await uninterrupted(ends_within(1, exchange))
        output, errors = exchange.result()
        return Result(await process.wait(), output, errors.decode(errors="replace"))

    async def converse(
        self, argv: Sequence[str], said: asyncio.Queue[bytes], heard: Callable[[bytes], None]
    ) -> str:
        process = await self._spawn(argv, has_input=True)

        async def speak() -> None:
            while process.stdin:
                process.stdin.write(await said.get())

        async def listen() -> None:
            while process.stdout and (part := await process.stdout.read(1 << 16)):
                heard(part)

        try:
            await until_first_ends(speak(), listen())
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            _, errors = await uninterrupted(process.communicate())
        return errors.decode(errors="replace")

    async def read(self, path: str, offset: int = 0, limit: int = MAX_READ) -> bytes:
        try:
            with Path(path).open("rb") as file:
                file.seek(offset if offset >= 0 else max(os.fstat(file.fileno()).st_size + offset, 0))
                return file.read(limit)
        except (FileNotFoundError, ProcessLookupError, NotADirectoryError, IsADirectoryError):
            return b""
        except OSError as error:
            raise HostError(str(error)) from None

    async def write(self, path: str, data: bytes, append: bool = False, sync: bool = False) -> None:
        job = partial(_write, Path(path), data, append, sync)
        try:
            await uninterrupted(asyncio.to_thread(job)) if sync else job()
        except OSError as error:
            raise HostError(str(error)) from None

    async def move(self, path: str, target: str) -> None:
        try:
            Path(path).replace(target)
        except OSError as error:
            raise HostError(str(error)) from None

    async def stamps(self, paths: Sequence[str], on_node: bool = False) -> list[FileStamp]:
        if on_node and self._in_pod:
            return await super().stamps(paths, on_node)
        return sorted(stamp for path in paths for stamp in _stamps_under(path))

    async def ask_socket(
        self, path: str, request: bytes, seconds: float = ANSWER_SECONDS, files: Sequence[str] = ()
    ) -> bytes:
        loop, answer = asyncio.get_running_loop(), bytearray()
        with suppress(OSError), ExitStack() as stack:  # A timeout is an OSError too.
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            stack.callback(os.close, handle)
            connection = stack.enter_context(
                socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            )
            connection.connect(f"/proc/self/fd/{handle}")
            if descriptors := [stack.enter_context(Path(each).open("rb", 0)).fileno() for each in files]:
                request = request[socket.send_fds(connection, [request], descriptors) :]
            async with asyncio.timeout(seconds):
                if request:
                    await loop.sock_sendall(connection, request)
                while len(answer) < MAX_ANSWER and (part := await loop.sock_recv(connection, 1 << 16)):
                    answer += part
        return bytes(answer)

    async def own_addresses(self) -> set[str]:
        return self._addresses

    async def renice(self, leader: int, nice: int) -> bool:
        return renice(leader, nice)  # With no command to start, which would queue behind the very switch.

    async def until_gone(
        self, pid: int, is_alive: Callable[[], Awaitable[bool]], longest_pause: float
    ) -> None:
        try:
            handle = syscalls.pidfd_open(pid)
        except ProcessLookupError:
            return
        loop, gone = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(handle, gone.set)
        try:
            if await is_alive():  # The handle may be of a later process with the same id.
                await gone.wait()
        finally:
            loop.remove_reader(handle)
            os.close(handle)
