"""A computation in a process of its own."""

import asyncio
import os
import time
from functools import partial

import psutil
import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts import child
from p4fleet_agent.p4.formats import read_entries
from p4fleet_api.resources.conditions import Reason


def test_it_gives_a_result_or_a_refusal_and_has_a_limit_on_memory():
    async def main():
        assert await child.run(os.getppid) == os.getpid()
        with pytest.raises(DeployError, match="f:1: p4fleet cannot apply") as refusal:
            await child.run(partial(read_entries, "f", "nonsense"))
        assert refusal.value.reason == Reason.INVALID_ENTRY
        with pytest.raises(child.TooMuch, match="2048 MiB"):
            await child.run(partial(bytes, 4 << 30))

    asyncio.run(main())


def test_cancelling_ends_the_process():
    def children():
        return [each for each in psutil.Process().children() if child.__name__ in each.cmdline()]

    async def main():
        task = asyncio.create_task(child.run(partial(time.sleep, 600)))
        while not (started := children()):
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        assert not started[0].is_running()

    asyncio.run(main())
