"""What all the connections to one program share."""

import asyncio

from p4fleet_agent.serve.p4runtime.arbitration import Election
from p4fleet_agent.serve.p4runtime.schema import Schema
from p4fleet_agent.state.runtime import Runtime


class Device:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.election = Election()
        self.writing = asyncio.Lock()  # A new primary waits for the last one's write.
        self._schema: Schema | None = None

    async def schema(self) -> Schema:
        """Of the program that runs now."""
        p4info = await self.runtime.p4info()
        if self._schema is None or self._schema.p4info is not p4info:
            self._schema = Schema(p4info)
        return self._schema
