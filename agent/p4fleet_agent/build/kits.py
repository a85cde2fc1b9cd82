"""Builds p4fleet's own native code once for a machine. No program has a part in it, so all namespaces share it."""

import asyncio
from collections import defaultdict
from dataclasses import replace

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.targets import native
from p4fleet_agent.targets.base import OUTPUT, TOOLS
from p4fleet_api.model import digest


class Kits:
    def __init__(self, host: Host, folder: str) -> None:
        self._host = host
        self._folder = folder
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def built(self, build: Sandboxed, fingerprint: str = "") -> str:
        """The folder with what it has left in OUTPUT. It runs again for another fingerprint."""
        host, folder = self._host, f"{self._folder}/{digest(build.command_line(), fingerprint)[:12]}"
        output = f"{folder}/built"
        async with self._locks[folder]:
            if not await host.read(f"{folder}/whole"):
                tools = {f"tools/{name}": text for name, text in native.files().items()}
                await host.unpack(tools, folder, output)
                build = replace(build, readable={TOOLS: f"{folder}/tools"}, writable={OUTPUT: output})
                await host.run(*build.command_line(), on_node=build.root.on_node)
                await host.write(f"{folder}/whole", b"\n")
        return output
