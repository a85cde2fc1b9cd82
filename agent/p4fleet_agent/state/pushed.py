"""A pipeline that a client has pushed to BMv2. It runs in the place of the manifest's source."""

from collections.abc import Callable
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
    def __init__(self, host: Host, path: str, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._text: str | None = None
        self._host = host
        self._path = path

    async def text(self) -> str:
        if self._text is None:
            self._text = (await self._host.read(self._path, limit=64 * MIB)).decode(errors="replace")
        return self._text

    async def load(self) -> Pushed | None:
        try:
            return Pushed.model_validate_json(await self.text())
        except ValidationError:
            return None

    async def store(self, pushed: Pushed | None) -> None:
        text = pushed.model_dump_json() if pushed else ""
        await self._host.write(self._path, text.encode(), sync=True)
        self._text = text
        self._on_change()
