"""The six calls of P4Runtime, for one connection to one program."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import grpc
from finsy.proto import p4r, rpc_code, rpc_status

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.serve.p4runtime import API_VERSION, pipelines, writes
from p4fleet_agent.serve.p4runtime.device import Device
from p4fleet_agent.serve.p4runtime.pipelines import Get, Push
from p4fleet_agent.serve.p4runtime.reads import Reader
from p4fleet_agent.serve.p4runtime.stream import Stream
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server.tasks import uninterrupted

Context = grpc.aio.ServicerContext[Any, Any]
_ENTITIES_A_RESPONSE = 500
_LONGEST_MESSAGE = 2000  # It goes in a trailer, of which clients take 8 KiB.


class Service:
    def __init__(self, device: Device, purpose: Purpose) -> None:
        self._device = device
        self._may_write = purpose in (Purpose.DEPLOY, Purpose.CONTROL)
        self._may_deploy = purpose == Purpose.DEPLOY

    async def Capabilities(
        self, request: p4r.CapabilitiesRequest, context: Context
    ) -> p4r.CapabilitiesResponse:
        return p4r.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    async def StreamChannel(
        self, requests: AsyncIterator[p4r.StreamMessageRequest], context: Context
    ) -> None:
        async with _refusals_as_status(context):
            await Stream(self._device, self._may_write).serve(requests, context.write)

    async def Write(self, request: p4r.WriteRequest, context: Context) -> p4r.WriteResponse:
        async with _refusals_as_status(context), self._as_primary(request):
            if request.atomicity != p4r.WriteRequest.CONTINUE_ON_ERROR:
                raise Refusal(Code.UNIMPLEMENTED, "each update stands alone here; use CONTINUE_ON_ERROR")
            schema = await self._device.schema()
            outcomes = await uninterrupted(writes.write(self._device.runtime, schema, request.updates))
        await _report(context, "update", outcomes)
        return p4r.WriteResponse()

    async def Read(self, request: p4r.ReadRequest, context: Context) -> None:
        async with _refusals_as_status(context):
            reader = Reader(self._device.runtime, await self._device.schema())
        response, outcomes = p4r.ReadResponse(), list[Refusal | None]()
        for wanted in request.entities:
            try:
                async for entity in reader.read(wanted):
                    if len(response.entities) == _ENTITIES_A_RESPONSE:
                        await context.write(response)
                        response = p4r.ReadResponse()
                    response.entities.append(entity)
                outcomes.append(None)
            except Refusal as refusal:
                outcomes.append(refusal.with_traceback(None))
            await asyncio.sleep(0)  # Or many reads that find nothing would hold up the agent.
        await context.write(response)
        await _report(context, "entity", outcomes)

    async def GetForwardingPipelineConfig(
        self, request: Get, context: Context
    ) -> p4r.GetForwardingPipelineConfigResponse:
        async with _refusals_as_status(context):
            config = await pipelines.get(self._device, request)
        return p4r.GetForwardingPipelineConfigResponse(config=config)

    async def SetForwardingPipelineConfig(
        self, request: Push, context: Context
    ) -> p4r.SetForwardingPipelineConfigResponse:
        async with _refusals_as_status(context), self._as_primary(request):
            await uninterrupted(pipelines.push(self._device, request, self._may_deploy))
        return p4r.SetForwardingPipelineConfigResponse()

    @asynccontextmanager
    async def _as_primary(self, request: p4r.WriteRequest | Push) -> AsyncIterator[None]:
        if not self._may_write:
            raise Refusal(
                Code.PERMISSION_DENIED,
                "to write, you need the right to update this program's p4programs/runtime",
            )
        async with self._device.writing:
            self._device.election.check(request)
            yield


@asynccontextmanager
async def _refusals_as_status(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except Refusal as refusal:
        await context.abort(grpc.StatusCode[refusal.code.name], str(refusal)[:_LONGEST_MESSAGE])
    except DeployError as error:
        await context.abort(grpc.StatusCode.UNAVAILABLE, str(error)[:_LONGEST_MESSAGE])


async def _report(context: Context, kind: str, outcomes: Sequence[Refusal | None]) -> None:
    """If any part of a batch failed, ends the call with an outcome for each."""
    failed = [(position, each) for position, each in enumerate(outcomes) if each]
    if not failed:
        return
    position, first = failed[0]
    message = f"{len(failed)} of {len(outcomes)} failed; {kind} {position} with {first.code.name}: {first}"
    status = rpc_status.Status(code=rpc_code.UNKNOWN, message=message[:_LONGEST_MESSAGE])
    for position, each in enumerate(outcomes):
        error = (
            p4r.Error(canonical_code=rpc_code.Code.Value(each.code.name), message=str(each))
            if each
            else p4r.Error()
        )
        status.details.add().Pack(error)
        if position % _ENTITIES_A_RESPONSE == 0:
            await asyncio.sleep(0)
    await context.abort(
        grpc.StatusCode.UNKNOWN, status.message, (("grpc-status-details-bin", status.SerializeToString()),)
    )
