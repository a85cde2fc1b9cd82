"""A local copy of the objects of one kind."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.kinds import Kind
from p4fleet_api.model import Json

log = logging.getLogger(__name__)
T = TypeVar("T")
_MAX_TOMBSTONES = 1024


class Key(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, raw: Json) -> "Key":
        return cls(raw["metadata"].get("namespace", ""), raw["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")


class _Entry(NamedTuple, Generic[T]):
    version: int
    uid: str
    value: T


class Mirror(Generic[T]):
    """Objects arrive from watches, listings and the replies to our own writes, in any order.

    The highest resourceVersion wins, so the copy never goes back in time. Listeners get the key and
    the old and new value, with None for "not there". A new object of an old name is a deletion first.
    """

    def __init__(
        self, api: Api, kind: Kind, parse: Callable[[Json], T], namespace: str = "", **selectors: str
    ) -> None:
        self.kind = kind
        self.selectors = selectors
        self.synced = asyncio.Event()
        self.listeners: list[Callable[[Key, T | None, T | None], None]] = []
        self._api = api
        self._parse = parse
        self._namespace = namespace
        self._entries: dict[Key, _Entry[T]] = {}
        self._tombstones: dict[Key, int] = {}
        self._expected: dict[Key, asyncio.Event] = {}
        self._listed = 0
        self.listed_at = 0.0

    def get(self, key: Key) -> T | None:
        entry = self._entries.get(key)
        return entry.value if entry else None

    def items(self) -> Iterator[tuple[Key, T]]:
        return ((key, entry.value) for key, entry in list(self._entries.items()))

    @contextmanager
    def expecting(self, key: Key) -> Iterator[asyncio.Event]:
        """Set when a newer state of that object arrives. For one caller at a time."""
        self._expected[key] = arrived = asyncio.Event()
        try:
            yield arrived
        finally:
            self._expected.pop(key, None)

    def put(self, raw: Json) -> None:
        key, version, uid = Key.of(raw), int(raw["metadata"]["resourceVersion"]), raw["metadata"]["uid"]
        old = self._entries.get(key)
        if version <= (old.version if old else max(self._listed, self._tombstones.get(key, 0))):
            return
        try:
            value = self._parse(raw)
        except (ValueError, KeyError):
            log.exception("skipping %s %s, which cannot be read", self.kind.name, key)
            return
        if old and old.uid != uid:
            self._drop(key, old.version)
            old = None
        self._entries[key] = _Entry(version, uid, value)
        if arrived := self._expected.get(key):
            arrived.set()
        for listener in self.listeners:
            listener(key, old.value if old else None, value)

    def remove(self, raw: Json) -> None:
        self._drop(Key.of(raw), int(raw["metadata"]["resourceVersion"]))

    def _drop(self, key: Key, version: int) -> None:
        old = self._entries.get(key)
        if old and version < old.version:
            return
        self._tombstones[key] = version
        if len(self._tombstones) > _MAX_TOMBSTONES:
            del self._tombstones[next(iter(self._tombstones))]
        if old:
            del self._entries[key]
            for listener in self.listeners:
                listener(key, old.value, None)

    async def relist(self) -> int:
        """Catches up with the server, deletions included."""
        present: set[Key] = set()
        version = 0
        async for page in self._api.pages(self.kind, self._namespace, **self.selectors):
            version = int(page["metadata"]["resourceVersion"])
            for raw in page["items"]:
                present.add(Key.of(raw))
                self.put(raw)
        for key in self._entries.keys() - present:
            self._drop(key, version)
        self._listed, self.listed_at = version, time.monotonic()
        self.synced.set()
        return version

    async def relist_until_done(self) -> int:
        while True:
            try:
                return await self.relist()
            except ApiError as error:
                log.warning("listing %s: %s", self.kind.plural, error)
                await asyncio.sleep(1)

    async def watch(self) -> None:
        """Keeps the copy current by a raw watch, for as long as it runs."""
        version = ""
        while True:
            try:
                version = version or str(await self.relist_until_done())
                async for change, raw in self._api.watch(
                    self.kind, self._namespace, version, **self.selectors
                ):
                    version = raw["metadata"]["resourceVersion"]
                    if change == "DELETED":
                        self.remove(raw)
                    elif change != "BOOKMARK":
                        self.put(raw)
            except ApiError as error:
                version = ""
                if error.status != HTTPStatus.GONE:
                    log.warning("watching %s: %s", self.kind.plural, error)
                    await asyncio.sleep(1)
