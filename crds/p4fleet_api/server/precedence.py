"""Lets some writes to the API server step back while more urgent ones are under way."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_api.server.tasks import ends_within


class Precedence:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds  # So that urgent work that never ends starves nothing.
        self._urgent = 0
        self._over = asyncio.Event()
        self._over.set()

    @contextmanager
    def urgent(self, and_for_seconds: float = 0) -> Iterator[None]:
        self._urgent += 1
        self._over.clear()
        try:
            yield
        finally:
            if and_for_seconds:
                asyncio.get_running_loop().call_later(and_for_seconds, self._end)
            else:
                self._end()

    def _end(self) -> None:
        self._urgent -= 1
        if not self._urgent:
            self._over.set()

    async def give_way(self) -> None:
        if self._urgent:
            await ends_within(self._patience, self._over.wait())
