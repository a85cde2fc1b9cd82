"""Runs a gRPC server for one stream. gRPC can only listen, so it gets a Unix socket that only we can reach."""

import logging
import socket
from tempfile import TemporaryDirectory

import grpc
from anyio.abc import ByteStream, SocketStream

from p4fleet_api.server import tunnel
from p4fleet_api.server.tasks import uninterrupted

# That is how gRPC fails to send to a client that has just left, and it would log a traceback.
logging.getLogger("grpc._cython.cygrpc").addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], grpc.aio.InternalError))
)


async def _connect(path: str) -> ByteStream:
    """A stream of anyio.connect_unix raises in the event loop if it is cancelled just as data comes."""
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    connection.connect(path)
    return await SocketStream.from_socket(connection)


async def serve_on(stream: ByteStream, server: grpc.aio.Server) -> None:
    with TemporaryDirectory(prefix="p4fleet-") as folder:
        server.add_insecure_port(f"unix:{folder}/grpc")
        try:
            await uninterrupted(server.start())
            async with await _connect(f"{folder}/grpc") as inner:
                await tunnel.join(stream, inner)
        finally:
            await uninterrupted(server.stop(grace=None))
