"""What all the connections to one program share."""

import asyncio

from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.program.worker import Worker
from p4fleet_agent.serve.p4runtime.arbitration import Election
from p4fleet_agent.serve.p4runtime.schema import Schema


class Device:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.runtime = worker.runtime
        self.election = Election()
        self.writing = asyncio.Lock()  # A new primary waits for the last one's write.
        self._schema: Schema | None = None

    @property
    def has_no_pipeline(self) -> bool:
        return self.worker.waits_for_pipeline

    async def schema(self) -> Schema:
        """Of the program that runs now."""
        if self.has_no_pipeline:
            raise Refusal(Code.FAILED_PRECONDITION, "no forwarding pipeline config is set; push one")
        p4info = await self.runtime.p4info()
        if self._schema is None or self._schema.p4info is not p4info:
            self._schema = Schema(p4info)
        return self._schema
