"""Runs a reconcile function per key: one at a time for a key, again if poked meanwhile."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from http import HTTPStatus
from typing import Generic, TypeVar

from p4fleet_api.kube.client import ApiError

log = logging.getLogger(__name__)
K = TypeVar("K", bound=Hashable)
_FIRST_RETRY, _OUTAGE_RETRY, _LAST_RETRY = 0.02, 2.0, 30.0


class Workers(Generic[K]):
    """A reconcile that raises is tried again with back-off. Pokes count only while `run` runs."""

    def __init__(self, reconcile: Callable[[K], Awaitable[None]]) -> None:
        self._reconcile = reconcile
        self._group: asyncio.TaskGroup | None = None
        self._busy: set[K] = set()
        self._poked: set[K] = set()
        self._retries: dict[K, tuple[float, asyncio.TimerHandle]] = {}

    def poke(self, key: K) -> None:
        if self._group is None:
            return
        self._poked.add(key)
        if key not in self._busy:
            self._busy.add(key)
            self._group.create_task(self._work(key))

    def poke_if_busy(self, key: K) -> None:
        if key in self._busy:
            self.poke(key)

    async def run(self, keys: Callable[[], list[K]]) -> None:
        async with asyncio.TaskGroup() as self._group:
            try:
                for key in keys():
                    self.poke(key)
                await asyncio.Future()
            finally:
                self._group = None
                self._busy.clear()
                self._poked.clear()
                self._retries.clear()

    async def _work(self, key: K) -> None:
        while key in self._poked:
            self._poked.discard(key)
            delay, timer = self._retries.pop(key, (_FIRST_RETRY, None))
            if timer:
                timer.cancel()
            try:
                await self._reconcile(key)
            except Exception as error:
                if not isinstance(error, ApiError):
                    log.exception("reconciling %s", key)
                elif error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    log.warning("reconciling %s: %s", key, error)
                passing = isinstance(error, ApiError) and not error.refused
                timer = asyncio.get_running_loop().call_later(delay, self.poke, key)
                self._retries[key] = (min(delay * 2, _OUTAGE_RETRY if passing else _LAST_RETRY), timer)
        self._busy.discard(key)
