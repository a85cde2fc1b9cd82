"""Lets some writes to the API server step back while more urgent ones are under way."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from p4fleet_api.tasks import ends_within


class Rush:
    def __init__(self) -> None:
        self._urgent = 0
        self._over = asyncio.Event()
        self._over.set()

    @contextmanager
    def urgent(self) -> Iterator[None]:
        self._urgent += 1
        self._over.clear()
        try:
            yield
        finally:
            self._urgent -= 1
            if not self._urgent:
                self._over.set()

    async def give_way(self, patience_seconds: float) -> None:
        """Not for ever, so that a rush that never ends starves nothing."""
        if self._urgent:
            await ends_within(patience_seconds, self._over.wait())
