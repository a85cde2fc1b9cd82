"""Waits for a local cluster's agents to replace their spares, so that this work falls into no system's run."""

import asyncio

import aiohttp

from p4fleet_api.server.tasks import ends_within
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import Failure

_NONE_MISSING = 'p4fleet_spares{state="missing"} 0.0'
_PATIENCE_SECONDS = 120
_LOOK_SECONDS = 0.1


async def until_replaced(folder: Folder) -> None:
    async def wait_for(session: aiohttp.ClientSession, url: str) -> None:
        while _NONE_MISSING not in await (await session.get(f"{url}/metrics")).text():
            await asyncio.sleep(_LOOK_SECONDS)

    state = folder.load()
    async with aiohttp.ClientSession() as session:
        for node in state.nodes:
            agent = state.components[f"agent/{node}"]
            if agent.running and not await ends_within(_PATIENCE_SECONDS, wait_for(session, str(agent.url))):
                raise Failure(f"{node} did not start its spares; see {folder.log(f'agent/{node}')}")
