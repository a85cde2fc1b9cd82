"""The cookie of the pipeline that a client has pushed."""

from collections.abc import Callable

from pydantic import ValidationError

from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import Json, Model, digest


class _Stored(Model):
    version: int = 1
    p4info: str  # The hash of its outline.
    cookie: int | None


class Cookie:
    """It is stored, or a client would take a restarted agent for an empty switch, and clear it."""

    def __init__(self, host: Host, path: str, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._host = host
        self._path = path

    async def get(self, running: Json) -> int | None:
        """None once the program has another P4Info than the cookie came with."""
        try:
            stored = _Stored.model_validate_json(await self._host.read(self._path))
        except ValidationError:
            return None
        return stored.cookie if stored.p4info == digest(running) else None

    async def set(self, running: Json, cookie: int | None) -> None:
        await self.restore(_Stored(p4info=digest(running), cookie=cookie).model_dump_json())

    async def text(self) -> str:
        return (await self._host.read(self._path)).decode(errors="replace")

    async def restore(self, text: str) -> None:
        await self._host.write(self._path, text.encode(), sync=True)
        self._on_change()

    async def forget(self) -> None:
        """So that a controller that goes by it pushes its pipeline, and its entries, again."""
        await self.set({}, None)
