"""What the two agents of a move share: its fields in the status, and the messages on its stream.

The destination asks, and the source answers. departure.py says what may be asked.
"""

import asyncio
from http import HTTPStatus

import orjson
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import MERGE, Api, ApiError
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.model import MIB, Json
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Move
from p4fleet_api.server import tunnel

_MAX_MESSAGE = 512 * MIB


class Messages:
    """Both raise one of tunnel.GONE."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream
        self._buffered = BufferedByteReceiveStream(stream)

    async def send(self, message: Json) -> None:
        text = orjson.dumps(message)
        text = len(text).to_bytes(4) + text
        for start in range(0, len(text), tunnel.PART):
            await self._stream.send(text[start : start + tunnel.PART])

    async def receive(self) -> Json:
        if (length := int.from_bytes(await self._buffered.receive_exactly(4))) > _MAX_MESSAGE:
            raise ConnectionError(f"the state is over {_MAX_MESSAGE // MIB} MiB")
        message: Json = orjson.loads(await self._buffered.receive_exactly(length))
        return message


def is_under_way(move: Move, program: P4Program | None) -> bool:
    latest = program.status.move_under_way if program else None
    return latest is not None and latest.started_at == move.started_at


async def amend(api: Api, programs: Mirror[P4Program], key: Key, move: Move, **fields: object) -> None:
    """Returns once they are written, or that move is over."""
    while (program := programs.get(key)) and is_under_way(move, program):
        patch = {
            "metadata": {"resourceVersion": program.metadata.resource_version},
            "status": {"move": fields},
        }
        try:
            return programs.put(await api.request("PATCH", kinds.PROGRAM.path(*key, "status"), patch, MERGE))
        except ApiError as error:
            await asyncio.sleep(0.01 if error.status == HTTPStatus.CONFLICT else 1)
