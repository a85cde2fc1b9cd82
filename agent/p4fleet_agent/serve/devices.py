"""Each program's P4Runtime device. An agent that never sees a client never pays for loading gRPC."""

import asyncio
import os
from importlib import import_module
from typing import TYPE_CHECKING

from anyio.abc import ByteStream

from p4fleet_agent.program.worker import Worker
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server.tasks import until_first_ends

if TYPE_CHECKING:
    from p4fleet_agent.serve.p4runtime.device import Device


class Devices:
    def __init__(self) -> None:
        self._by_uid: dict[str, Device] = {}

    async def serve(self, worker: Worker, purpose: Purpose, stream: ByteStream) -> None:
        os.environ["GRPC_ENABLE_FORK_SUPPORT"] = (
            "0"  # Or gRPC would stop its threads for each command that we run.
        )
        await asyncio.to_thread(import_module, "p4fleet_agent.serve.p4runtime.server")
        from p4fleet_agent.serve.p4runtime import server
        from p4fleet_agent.serve.p4runtime.device import Device

        uid = worker.program.metadata.uid
        if uid not in self._by_uid or self._by_uid[uid].worker is not worker:
            self._by_uid[uid] = Device(worker)
        await until_first_ends(server.serve(self._by_uid[uid], purpose, stream), worker.runtime.until_lost())

    def forget(self, uid: str) -> None:
        self._by_uid.pop(uid, None)
