"""`p4fleet write`: simple_switch_CLI's commands, from a file, a pipe or a prompt. The agent carries them out."""

import asyncio
import os
import sys
import termios
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_agent.p4.text import text_of
from p4fleet_agent.wire import lines
from p4fleet_agent.wire.commands import MAX_COMMAND, MAX_COMMANDS, Commands, Outcomes
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.cluster import Cluster
from p4fleet_cli.streams.opening import open_stream
from p4fleet_cli.terminal import Failure, progress

T = TypeVar("T")


async def write(cluster: Cluster, name: str, path: Path | None, direct: bool) -> None:
    """A command that fails stops no other, as in simple_switch_CLI."""
    is_file = path is not None and str(path) != "-"
    prompts = not is_file and sys.stdin.isatty()
    batches = _in_batches(_listed(path)) if path and is_file else _typed(name) if prompts else _piped()
    with _line_editing() if prompts else nullcontext():
        async with open_stream(cluster, name, Purpose.WRITE, direct) as stream:
            session = _Session(stream, None if prompts else str(path) if is_file else "stdin")
            try:
                await until_first_ends(session.carry_out(batches), session.listen())
            except tunnel.GONE:
                raise Failure(
                    f"{name} has moved, or its agent is gone; commands after line {session.done} may not be carried out"
                ) from None
    if session.failures and not prompts:
        raise Failure(f"Commands that failed: {session.failures}. Any others were carried out.")


class _Session:
    def __init__(self, stream: ByteStream, file: str | None) -> None:
        self.done = self.failures = 0
        self._stream, self._file = stream, file
        self._answers = asyncio.Queue[Outcomes]()

    async def listen(self) -> None:
        """Also while the user thinks, or the agent's pings would get no answer."""
        answers = BufferedByteReceiveStream(self._stream)
        while True:
            self._answers.put_nowait(await lines.receive(answers, Outcomes))

    async def carry_out(self, batches: AsyncIterator[list[str]]) -> None:
        async for batch in batches:
            await lines.send(self._stream, Commands(lines=_checked(batch, self.done)))
            for outcome in (await self._answers.get()).outcomes:
                self.done += 1
                if outcome.error:
                    self.failures += 1
                    place = f"{self._file}:{self.done}: " if self._file else ""
                    progress.print(place + outcome.error, style="red")
                elif outcome.said:
                    print(outcome.said, flush=True)


def _listed(path: Path) -> list[str]:
    text = text_of(path.read_bytes())
    if text.lstrip().startswith(("{", "- ", "[")):
        raise Failure(f"{path} holds no commands; give entries in JSON or YAML to `p4fleet run --entries`")
    return _checked(text.split("\n"), 0)


def _checked(commands: list[str], before: int) -> list[str]:
    for number, line in enumerate(commands, before + 1):
        if "\0" in line or len(line) > MAX_COMMAND:
            raise Failure(f"line {number} is no command: it is far too long, or not UTF-8 text")
    return commands


async def _in_batches(commands: list[str]) -> AsyncIterator[list[str]]:
    for first in range(0, len(commands), MAX_COMMANDS):
        yield commands[first : first + MAX_COMMANDS]


async def _piped() -> AsyncIterator[list[str]]:
    """As they come, since a script may wait for the answer to one line before it gives the next."""
    rest, more = b"", b"\n"
    while more:
        more = await _in_daemon(lambda: os.read(0, 1 << 16))
        *whole, rest = (rest + (more or b"\n")).split(b"\n")
        whole += [rest] if len(rest) > 4 * MAX_COMMAND else []  # It is refused, rather than read to its end.
        async for batch in _in_batches([line for each in whole for line in text_of(each).split("\n")[:-1]]):
            yield batch


async def _typed(name: str) -> AsyncIterator[list[str]]:
    progress.print("`help` lists the commands, and Ctrl-D ends.")
    try:
        while (line := await _in_daemon(lambda: input(f"{name}> "))).strip() not in ("exit", "quit"):
            yield [line]
    except EOFError:
        print()


async def _in_daemon(job: Callable[[], T]) -> T:
    """With asyncio.to_thread, Ctrl-C would wait for the next line of input."""
    result = Future[T]()

    def run() -> None:
        try:
            result.set_result(job())
        except Exception as error:
            result.set_exception(error)

    result.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


@contextmanager
def _line_editing() -> Iterator[None]:
    """With it, Ctrl-C would leave the terminal without an echo."""
    with suppress(ImportError):
        import_module("readline")
    modes = termios.tcgetattr(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSANOW, modes)
