"""Lets work that can trail, such as events, step back while bindings are being written."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Rush:
    def __init__(self, patience_seconds: float) -> None:
        self._patience = patience_seconds  # So that a rush that never ends starves nothing.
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

    async def give_way(self) -> None:
        if self._urgent:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._over.wait(), self._patience)
