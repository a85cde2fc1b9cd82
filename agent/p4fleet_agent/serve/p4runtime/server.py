"""Serves P4Runtime on one stream.

Each stream gets a server of its own. It knows one program and one client's rights, and no message has to prove either.
"""

import grpc
from anyio.abc import ByteStream
from finsy.proto import p4r_grpc

from p4fleet_agent.serve.p4runtime.device import Device
from p4fleet_agent.serve.p4runtime.service import Service
from p4fleet_api.resources.request import Purpose
from p4fleet_api.server import tunnel
from p4fleet_api.server.grpc_stream import serve_on

MAX_MESSAGE = 16 << 20
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE,
    "grpc.max_concurrent_streams": 16,  # A client's further calls wait on its side.
    # A client that is frozen behind a live `p4fleet connect` must not stay the primary.
    "grpc.keepalive_time_ms": 1000 * tunnel.PING_SECONDS,
    "grpc.keepalive_timeout_ms": 2000 * tunnel.PING_SECONDS,
    "grpc.http2.ping_timeout_ms": 2000 * tunnel.PING_SECONDS,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.max_ping_strikes": 0,  # A client may ping as it likes.
}


async def serve(device: Device, purpose: Purpose, stream: ByteStream) -> None:
    server = grpc.aio.server(options=list(_OPTIONS.items()))
    p4r_grpc.add_P4RuntimeServicer_to_server(Service(device, purpose), server)  # type: ignore[arg-type]
    await serve_on(stream, server)
