"""A pipeline that a client has pushed to BMv2. It runs in the place of the manifest's source."""

from typing import Literal

from pydantic import ValidationError

from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import MIB, Model


class Pushed(Model):
    version: Literal[1] = 1
    program: str  # The JSON.
    p4info: str
    over: str = ""  # The hash of the manifest that it stands in for. It ends with that.


class PushedFile:
    def __init__(self, host: Host, path: str) -> None:
        self._host = host
        self._path = path

    async def load(self) -> Pushed | None:
        try:
            return Pushed.model_validate_json(await self._host.read(self._path, limit=64 * MIB))
        except ValidationError:
            return None

    async def store(self, pushed: Pushed | None) -> None:
        await self._host.write(self._path, pushed.model_dump_json().encode() if pushed else b"", sync=True)
