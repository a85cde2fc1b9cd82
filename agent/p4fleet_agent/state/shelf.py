"""A log of records in the API server: one head that is replaced, and parts that never change.

The head names the parts, so a reader finds a whole log or none. Each method may raise ApiError.
"""

import asyncio
import base64
import hashlib
import secrets
import zlib
from collections.abc import Sequence
from http import HTTPStatus

import orjson

from p4fleet_agent.p4.records import Record
from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ignoring
from p4fleet_api.model import MIB, Json, Metadata
from p4fleet_api.resources.state import PROGRAM_LABEL, P4State, StateSpec

MAX_BYTES = 16 * MIB  # Of all records together, compressed.
_PART_BYTES = 700_000  # etcd takes 1.5 MiB, and base64 adds a third.
_HEAD_BYTES = 16_000  # It is written twice a second.
_MAX_SEGMENTS = 100
_AT_A_TIME = 10_000


class TooLarge(Exception):
    pass


class Shelf:
    def __init__(self, api: Api, program: Metadata, agent: str) -> None:
        self._api = api
        self._program = program
        self._agent = agent
        self._segments: list[list[str]] = []
        self._latest: list[Record] = []  # Those in the head.
        self._first_bytes = self._later_bytes = 0
        self._made: set[str] = set()  # Parts that no head is known to name yet.

    @property
    def is_bloated(self) -> bool:
        return len(self._segments) > _MAX_SEGMENTS or self._later_bytes > self._first_bytes + MIB

    async def read(self) -> tuple[list[Record], bool] | None:
        """With whether it is final. Raises ValueError for damage."""
        if (head := await self._find(self._program.uid)) is None:
            return None
        segments = [b"".join([await self._read_part(name) for name in parts]) for parts in head.spec.segments]
        records = await asyncio.to_thread(_unpacked, [*segments, base64.b64decode(head.spec.data)])
        return records, head.spec.is_final

    async def _read_part(self, name: str) -> bytes:
        if (part := await self._find(name)) is None:
            raise ValueError(f"P4State {name} is gone")
        if not name.endswith(_hash(data := base64.b64decode(part.spec.data))):
            raise ValueError(f"P4State {name} has been changed")
        return data

    async def _find(self, name: str) -> P4State | None:
        """Admission can keep an agent from another's state only in a write. This one changes nothing."""
        trial = {"dryRun": ["All"], "propagationPolicy": "Foreground"}
        with ignoring(HTTPStatus.NOT_FOUND):
            return P4State.model_validate(await self._api.request("DELETE", self._path(name), trial))
        return None

    async def replace(self, records: Sequence[Record], is_final: bool) -> None:
        """Raises TooLarge, and then holds none."""
        packed = await asyncio.to_thread(_packed, records)
        fits = len(packed) <= MAX_BYTES
        self._segments, self._latest, self._later_bytes = [], [], 0
        await self._store(list(records) if fits else [], packed if fits else _packed([]), is_final and fits)
        self._first_bytes, self._later_bytes = len(packed), 0
        if not fits:
            raise TooLarge

    async def append(self, records: Sequence[Record], is_final: bool) -> None:
        """After an error, only `replace` may follow."""
        latest = [*self._latest, *records]
        await self._store(latest, await asyncio.to_thread(_packed, latest), is_final)

    async def _store(self, latest: list[Record], packed: bytes, is_final: bool) -> None:
        old = await self._find(self._program.uid)
        named = _parts_in(old.spec.segments if old else [])
        await self._delete(self._made - named)
        self._made = set()
        if len(packed) > _HEAD_BYTES:
            parts = (packed[start : start + _PART_BYTES] for start in range(0, len(packed), _PART_BYTES))
            self._segments.append([await self._add_part(each) for each in parts])
            self._later_bytes += len(packed)
            latest, packed = [], _packed([])
        self._latest = latest
        head = self._object(self._program.uid, packed, segments=self._segments, is_final=is_final)
        if old is None:
            await self._api.create(kinds.STATE, self._program.namespace, head)
        else:
            head["metadata"]["resourceVersion"] = old.metadata.resource_version
            await self._api.request("PUT", self._path(self._program.uid), head)
        await self._delete(named - _parts_in(self._segments))

    async def _delete(self, parts: set[str]) -> None:
        """One that is not yet ours to delete, the controller sweeps up."""
        for name in parts:
            with ignoring(HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY):
                await self._api.request("DELETE", self._path(name))

    async def _add_part(self, data: bytes) -> str:
        name = f"{self._program.uid}-{secrets.token_hex(2)}{_hash(data)}"
        self._made.add(name)
        await self._api.create(kinds.STATE, self._program.namespace, self._object(name, data))
        return name

    def _object(self, name: str, data: bytes, **more: object) -> Json:
        program = self._program
        owner = {
            "apiVersion": names.API_VERSION,
            "kind": kinds.PROGRAM.name,
            "name": program.name,
            "uid": program.uid,
        }
        return {
            "apiVersion": names.API_VERSION,
            "kind": kinds.STATE.name,
            "metadata": {"name": name, "labels": {PROGRAM_LABEL: program.uid}, "ownerReferences": [owner]},
            "spec": StateSpec(keeper=self._agent, data=base64.b64encode(data).decode()).but(**more).to_json(),
        }

    def _path(self, name: str) -> str:
        return kinds.STATE.path(self._program.namespace, name)


def _parts_in(segments: list[list[str]]) -> set[str]:
    return {name for parts in segments for name in parts}


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _packed(records: Sequence[Record]) -> bytes:
    """A line for each few thousand, so that all of the text is never in memory."""
    packer = zlib.compressobj(level=4)
    lines = (orjson.dumps(records[at : at + _AT_A_TIME]) + b"\n" for at in range(0, len(records), _AT_A_TIME))
    return b"".join(map(packer.compress, lines)) + packer.flush()


def _unpacked(segments: Sequence[bytes]) -> list[Record]:
    try:
        lines = (line for each in segments for line in zlib.decompress(each).splitlines())
        return [(key, value) for line in lines for key, value in orjson.loads(line)]
    except zlib.error as error:
        raise ValueError(str(error)) from None
