import asyncio
import os

import psutil

from p4fleet_agent.hosts.local import LocalHost
from tests.e2e.waiting import until


def test_a_cancelled_command_takes_its_children_with_it(tmp_path):
    async def scenario():
        host, note = LocalHost(os.environ["PATH"]), tmp_path / "child"
        command = asyncio.create_task(host.script('sleep 600 & echo $! >"$1"; wait', str(note)))
        while not await host.read(str(note)):
            await asyncio.sleep(0.01)
        child = psutil.Process(int(note.read_text()))
        command.cancel()
        await asyncio.wait([command])
        return child

    child = asyncio.run(scenario())
    until(
        lambda: (
            child not in [each for each in psutil.process_iter(["status"]) if each.info["status"] != "zombie"]
        )
    )
