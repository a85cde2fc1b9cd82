"""Tells a P4Runtime client why it has no stream, in the only way that gRPC shows: as the status of its calls."""

from typing import Any

import grpc
from anyio.abc import ByteStream

from p4fleet_api.server.grpc_stream import serve_on
from p4fleet_api.server.tasks import ends_within

_SECONDS = 2  # The client then connects again, and may find room.


class _Refusing(grpc.GenericRpcHandler):
    def __init__(self, why: str) -> None:
        self._why = why

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        async def refuse(requests: object, context: grpc.aio.ServicerContext[Any, Any]) -> None:
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, self._why)

        return grpc.stream_stream_rpc_method_handler(refuse)


async def turn_away(client: ByteStream, why: str) -> None:
    await ends_within(_SECONDS, serve_on(client, grpc.aio.server(handlers=[_Refusing(why)])))
