"""Leader election on a Lease.

The client library's own lets a hung request outlast the lease, and cannot campaign a second time.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.model import Json, micro_time
from p4fleet_api.names import LEADER_LEASE
from p4fleet_api.server.tasks import until_first_ends

log = logging.getLogger(__name__)
_TRIES_PER_TERM = 5
_TRUSTED_SHARE = 2 / 3  # Of the lease's duration. The rest is for requests that are under way.


class Leadership:
    def __init__(self, api: Api, namespace: str, identity: str, duration: int) -> None:
        self._api = api
        self._namespace = namespace
        self._identity = identity
        self._duration = duration
        self._valid_until = 0.0
        self._seen = ("", 0.0)  # The Lease's resourceVersion, and when we first saw that.

    @property
    def held(self) -> bool:
        return time.monotonic() < self._valid_until

    def check(self) -> None:
        """Call right before a binding: a process that was frozen may wake with a successor in office."""
        if not self.held:
            raise ApiError(0, "no longer the leader")

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        try:
            while True:
                while not await self._claim():
                    await asyncio.sleep(self._duration / _TRIES_PER_TERM)
                log.info("leading as %s", self._identity)
                await until_first_ends(lead(), self._renew())
                log.warning("no longer the leader")
        finally:
            if self.held:
                await self._claim(resign=True)

    async def _renew(self) -> None:
        while self.held:
            await asyncio.sleep(self._duration / _TRIES_PER_TERM)
            if self.held:
                await self._claim()

    async def _claim(self, resign: bool = False) -> bool:
        started = time.monotonic()
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2 * self._duration / _TRIES_PER_TERM):
                lease = await self._api.find(kinds.LEASE, self._namespace, LEADER_LEASE)
                if lease and not self._may_take(lease):
                    self._valid_until = 0
                    return False
                spec = {
                    "holderIdentity": "" if resign else self._identity,
                    "leaseDurationSeconds": self._duration,
                    "renewTime": micro_time(),
                }
                if lease:
                    await self._api.request(
                        "PUT", kinds.LEASE.path(self._namespace, LEADER_LEASE), lease | {"spec": spec}
                    )
                else:
                    await self._api.create(
                        kinds.LEASE, self._namespace, {"metadata": {"name": LEADER_LEASE}, "spec": spec}
                    )
                self._valid_until = 0 if resign else started + self._duration * _TRUSTED_SHARE
        return self.held

    def _may_take(self, lease: Json) -> bool:
        if self._seen[0] != lease["metadata"]["resourceVersion"]:
            self._seen = (lease["metadata"]["resourceVersion"], time.monotonic())
        expired = time.monotonic() - self._seen[1] > lease["spec"].get("leaseDurationSeconds", self._duration)
        return bool(expired or lease["spec"].get("holderIdentity", "") in ("", self._identity))
