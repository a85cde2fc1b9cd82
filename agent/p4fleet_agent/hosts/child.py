"""Runs a long computation in a process of its own.

In a thread it would hold Python's lock against every other program, could not be cancelled, and would leave the
agent large.
"""

import asyncio
import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable
from subprocess import PIPE
from typing import TypeVar

from p4fleet_agent.errors import DeployError
from p4fleet_api.model import MIB
from p4fleet_api.server.tasks import uninterrupted

T = TypeVar("T")
_MAX_BYTES = 2048 * MIB
_MAX_SECONDS = 300
_one_at_a_time = asyncio.Lock()


class TooMuch(Exception):
    """Its message names the limit."""


async def run(function: Callable[[], T]) -> T:
    """The function and its result must be fit for pickle. A DeployError is passed on."""
    async with _one_at_a_time:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, limit=MIB
        )
        try:
            answer, _ = await child.communicate(pickle.dumps(function))
        finally:
            if child.returncode is None:
                child.kill()
                await uninterrupted(child.communicate())
    if child.returncode == -signal.SIGXCPU:
        raise TooMuch(f"{_MAX_SECONDS} s")
    if child.returncode:
        raise RuntimeError(f"its child process ended with {child.returncode}")
    result: T
    match pickle.loads(answer):
        case "failed", reason, message:
            raise DeployError(reason, message)
        case "done", result:
            return result
    raise TooMuch(f"{_MAX_BYTES // MIB} MiB of memory")


def _answer() -> tuple[object, ...]:
    try:
        return "done", pickle.load(sys.stdin.buffer)()
    except DeployError as error:
        return "failed", error.reason, str(error)
    except MemoryError:
        return ("out of memory",)


if __name__ == "__main__":
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_SECONDS, _MAX_SECONDS + 1))
    pickle.dump(_answer(), sys.stdout.buffer)
