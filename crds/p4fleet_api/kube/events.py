"""Kubernetes events, written behind the work that they describe."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.model import micro_time, now
from p4fleet_api.server.precedence import Precedence

log = logging.getLogger(__name__)
_BACKLOG = 50_000
_WRITERS = 4
_MAX_MESSAGE = 1024  # The API server's limit, in bytes.


class Subject(NamedTuple):
    kind: kinds.Kind
    namespace: str
    name: str
    uid: str


class Events:
    def __init__(self, api: Api, component: str, instance: str, after: Precedence) -> None:
        self._after = after
        self._api = api
        self._component = component
        self._instance = instance
        self._backlog: asyncio.Queue[tuple[Subject, str, str, str, datetime]] = asyncio.Queue(_BACKLOG)

    def emit(self, subject: Subject, reason: str, message: str, warning: bool = False) -> None:
        """Never waits: past a full backlog, events are dropped."""
        with suppress(asyncio.QueueFull):
            self._backlog.put_nowait((subject, "Warning" if warning else "Normal", reason, message, now()))

    async def run(self) -> None:
        await asyncio.gather(*(self._write() for _ in range(_WRITERS)))

    async def _write(self) -> None:
        while True:
            subject, level, reason, message, at = await self._backlog.get()
            await self._after.give_way()
            event = {
                "metadata": {"name": f"{subject.name[:230].rstrip('.-')}.{time.time_ns():x}"},
                "involvedObject": {
                    "apiVersion": subject.kind.api_version,
                    "kind": subject.kind.name,
                    "namespace": subject.namespace,
                    "name": subject.name,
                    "uid": subject.uid,
                },
                "type": level,
                "reason": reason,
                "action": {"Scheduled": "Binding", "FailedScheduling": "Scheduling"}.get(reason, reason),
                "message": message.encode()[:_MAX_MESSAGE].decode(errors="ignore"),
                "eventTime": micro_time(at),
                "lastTimestamp": f"{at:%Y-%m-%dT%H:%M:%SZ}",
                "source": {"component": self._component},
                "reportingComponent": self._component,
                "reportingInstance": self._instance[:128],
            }
            try:
                await self._api.create(kinds.EVENT, subject.namespace or "default", event)
            except ApiError as error:
                log.info("dropped event %s for %s: %s", reason, subject.name, error)
