"""Writes that no binding waits for, such as a refusal or a reservation pod."""

import asyncio
from collections.abc import Awaitable, Callable

from p4fleet_api.kube.events import Subject
from p4fleet_api.server.workers import Workers
from p4fleet_controller.context import Context

Write = Callable[[], Awaitable[object]]
_IN_FLIGHT = 8


class DeferredWrites:
    """Holds the one write that is due for each subject, and makes it behind the bindings.

    Whoever sees the subject change drops its write, and puts what is due then. One that fails is retried.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._due: dict[Subject, Write] = {}
        self._lane = asyncio.Semaphore(_IN_FLIGHT)
        self._workers = Workers(self._make)

    def put(self, subject: Subject, write: Write) -> None:
        self._due[subject] = write
        self._workers.poke(subject)

    def drop(self, subject: Subject) -> None:
        self._due.pop(subject, None)

    async def run(self) -> None:
        try:
            await self._workers.run(lambda: list(self._due))
        finally:
            self._due.clear()

    async def _make(self, subject: Subject) -> None:
        async with self._lane:
            if subject in self._due:
                await self._context.bindings_first.give_way()
            if write := self._due.get(subject):
                self._context.leadership.check()
                await write()
                if self._due.get(subject) is write:
                    self.drop(subject)
