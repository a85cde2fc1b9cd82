"""A stream on which each line is a model, in JSON."""

from typing import TypeVar

from anyio.abc import ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_api.model import MIB, Model
from p4fleet_api.server import tunnel

M = TypeVar("M", bound=Model)


async def send(stream: ByteSendStream, message: Model) -> None:
    line = message.model_dump_json(exclude_defaults=True).encode() + b"\n"
    for start in range(0, len(line), tunnel.PART):
        await stream.send(line[start : start + tunnel.PART])


async def receive(stream: BufferedByteReceiveStream, model: type[M], most: int = 256 * MIB) -> M:
    return model.model_validate_json(await stream.receive_until(b"\n", most))
