"""A local copy of the objects of one kind."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

from p4fleet_api.kube.client import Api, ApiError
from p4fleet_api.kube.kinds import Kind
from p4fleet_api.model import Json

log = logging.getLogger(__name__)
T = TypeVar("T")
V = TypeVar("V")
_MAX_TOMBSTONES = 1024
_LONGEST_PAUSE = 5


async def _back_off(failures: int) -> None:
    """For a random time, or all who lost the API server at one moment would come back at one moment."""
    await asyncio.sleep(random.uniform(0, min(failures, _LONGEST_PAUSE)))


class Key(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, raw: Json) -> "Key":
        return cls(raw["metadata"].get("namespace", ""), raw["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}".removeprefix("/")


class Unreadable(NamedTuple):
    raw: Json
    why: str

    @property
    def uid(self) -> str:
        return str(self.raw["metadata"]["uid"])


class _Entry(NamedTuple, Generic[T]):
    version: int
    uid: str
    value: T | None  # None if no state of it could be read yet.


class Mirror(Generic[T]):
    """Objects arrive from watches, listings and the replies to our own writes, in any order.

    The highest resourceVersion wins, so the copy never goes back in time. Listeners get the key and
    the old and new value, with None for "not there". A new object of an old name is a deletion first.
    Only a listing can take the copy back, as it must once etcd is restored from a backup.

    An object that cannot be read keeps the value that it last had, and is in `unreadable` meanwhile.
    """

    def __init__(
        self, api: Api, kind: Kind, parse: Callable[[Json], T], namespace: str = "", **selectors: str
    ) -> None:
        self.kind = kind
        self.selectors = selectors
        self.synced = asyncio.Event()
        self.listeners: list[Callable[[Key, T | None, T | None], None]] = []
        self.unreadable: dict[Key, Unreadable] = {}
        self.unreadable_listeners: list[Callable[[Key, Unreadable | None, Unreadable | None], None]] = []
        self.went_back = asyncio.Event()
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
        return ((key, entry.value) for key, entry in list(self._entries.items()) if entry.value is not None)

    @contextmanager
    def expecting(self, key: Key) -> Iterator[asyncio.Event]:
        """Set when a newer state of that object arrives. For one caller at a time."""
        self._expected[key] = arrived = asyncio.Event()
        try:
            yield arrived
        finally:
            self._expected.pop(key, None)

    def put(self, raw: Json) -> None:
        key, version = Key.of(raw), int(raw["metadata"]["resourceVersion"])
        old = self._entries.get(key)
        if version > (old.version if old else max(self._listed, self._tombstones.get(key, 0))):
            self._take(key, version, raw, old)

    def _take(self, key: Key, version: int, raw: Json, old: _Entry[T] | None) -> None:
        uid = raw["metadata"]["uid"]
        if old and old.uid != uid:
            self._drop(key, old.version)
            old = None
        before = old.value if old else None
        try:
            value = self._parse(raw)
        except Exception as error:
            self._entries[key] = _Entry(version, uid, before)
            why = " ".join(str(error).split()) if isinstance(error, ValueError) else repr(error)
            log.warning("cannot read %s %s: %s", self.kind.name, key, why)
            return self._set_unreadable(key, Unreadable(raw, why))
        self._entries[key] = _Entry(version, uid, value)
        if self.unreadable:
            self._set_unreadable(key, None)
        if arrived := self._expected.get(key):
            arrived.set()
        self._tell(self.listeners, key, before, value)

    def _set_unreadable(self, key: Key, new: Unreadable | None) -> None:
        old = self.unreadable.pop(key, None)
        if new:
            self.unreadable[key] = new
        if old or new:
            self._tell(self.unreadable_listeners, key, old, new)

    def _tell(
        self,
        listeners: list[Callable[[Key, V | None, V | None], None]],
        key: Key,
        old: V | None,
        new: V | None,
    ) -> None:
        for listener in listeners:
            try:
                listener(key, old, new)
            except Exception:  # A fault of ours, which must not end the watch for all other objects.
                log.exception("taking in %s %s", self.kind.name, key)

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
            self._set_unreadable(key, None)
            if old.value is not None:
                self._tell(self.listeners, key, old.value, None)

    async def relist(self) -> int:
        """Catches up with the server, deletions included."""
        return await self.take_listing(self._api.pages(self.kind, self._namespace, **self.selectors))

    async def take_listing(self, pages: AsyncIterator[Json]) -> int:
        """It is newer than all that was heard before it was asked for, whatever the versions say."""
        entries, tombstones, listed_at = dict(self._entries), dict(self._tombstones), self.listed_at
        newest = max([self._listed, *tombstones.values(), *(each.version for each in entries.values())])

        def has_no_news(key: Key) -> bool:
            same = self._entries.get(key) is entries.get(key) and self._tombstones.get(key) == tombstones.get(
                key
            )
            return same and self.listed_at == listed_at

        present: set[Key] = set()
        version = 0
        async for page in pages:
            version = int(page["metadata"]["resourceVersion"])
            for raw in page["items"]:
                present.add(key := Key.of(raw))
                old, own = entries.get(key), int(raw["metadata"]["resourceVersion"])
                if not has_no_news(key):
                    self.put(raw)
                elif old is None or old.version != own or version < newest:
                    self._take(key, own, raw, old)
        for key in self._entries.keys() - present:
            if has_no_news(key):
                self._entries[key] = self._entries[key]._replace(version=0)
            self._drop(key, version)
        if version < newest:
            log.warning(
                "the API server's %s went back from version %d to %d", self.kind.plural, newest, version
            )
            self._tombstones = {key: each for key, each in self._tombstones.items() if each <= version}
            self.went_back.set()
        self._listed = version if self.listed_at == listed_at else max(version, self._listed)
        self.listed_at = time.monotonic()
        self.synced.set()
        return version

    async def relist_until_done(self) -> int:
        failures = 0
        while True:
            try:
                return await self.relist()
            except ApiError as error:
                log.warning("listing %s: %s", self.kind.plural, error)
                await _back_off(failures := failures + 1)

    async def watch(self) -> None:
        """Keeps the copy current by a raw watch, for as long as it runs. It lists again only if it must."""
        version, failures = 0, 0
        while True:
            try:
                if not version or (failures and not await self._can_resume(version)):
                    version = await self.relist()
                failures = 0
                async for change, raw in self._api.watch(
                    self.kind, self._namespace, str(version), **self.selectors
                ):
                    version = int(raw["metadata"]["resourceVersion"])
                    if change == "DELETED":
                        self.remove(raw)
                    elif change != "BOOKMARK":
                        self.put(raw)
            except ApiError as error:
                if error.status == HTTPStatus.GONE:
                    version = 0
                else:
                    log.warning("watching %s: %s", self.kind.plural, error)
                    await _back_off(failures := failures + 1)

    async def _can_resume(self, version: int) -> bool:
        """Not if etcd was restored meanwhile, of which a watch says nothing. Then our newest object differs."""
        if not self._entries:
            return False
        key, newest = max(self._entries.items(), key=lambda each: each[1].version)
        page = await self._api.request(
            "GET", self.kind.path(key.namespace), fieldSelector=f"metadata.name={key.name}"
        )
        versions = [int(each["metadata"]["resourceVersion"]) for each in page["items"]]
        return versions == [newest.version] and version <= int(page["metadata"]["resourceVersion"])
