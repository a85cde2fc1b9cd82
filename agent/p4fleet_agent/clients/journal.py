"""The file in which a program's node keeps what clients wrote.

Its first line is the version. Each other line is one batch of records (control/stored.py), in which a null value
removes its key. A batch that was cut short by a crash was never acknowledged, and is passed over.
"""

import asyncio
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from p4fleet_agent.control.stored import Record, StoredKey
from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.base import Host
from p4fleet_api.model import MIB
from p4fleet_api.resources.conditions import Reason

MAX_BYTES = 64 * MIB  # Of what it holds now. The file may be larger by one batch, and by what is outdated.
_HEAD = b'{"version":1}'
_SLACK = MIB
_BATCH = 2000  # Encoding one holds the interpreter.


class Journal:
    def __init__(self, host: Host, path: str) -> None:
        self._host = host
        self._path = path
        self._size: int | None = None  # None until it has been read.
        self._compact_size = 0

    @property
    def is_bloated(self) -> bool:
        size = self._size or 0
        return size > min(2 * self._compact_size + _SLACK, max(MAX_BYTES, self._compact_size))

    @property
    def is_full(self) -> bool:
        return self._compact_size > MAX_BYTES

    async def read(self) -> dict[StoredKey, Any]:
        text = b"" if self._size == 0 else await self._host.read(self._path, limit=4 * MAX_BYTES)
        records = await asyncio.to_thread(read_records, text) if text else {}
        self._size, self._compact_size = len(text), self._compact_size or len(text)
        return records

    async def append(self, records: Sequence[Record]) -> None:
        if not self._size:
            return await self.replace(records)
        line = _line(records)
        await self._host.write(self._path, line, append=True)
        self._size += len(line)

    async def replace(self, records: Iterable[Record]) -> None:
        def encode() -> bytes:
            rest = iter(records)
            return _HEAD + b"".join(map(_line, iter(lambda: list(islice(rest, _BATCH)), [])))

        text = await asyncio.to_thread(encode)
        await self._host.write(self._path, text)
        self._size = self._compact_size = len(text)


def _line(records: Sequence[Record]) -> bytes:
    """The line ending comes first, as the line before may lack its end. orjson takes no number over 64 bits."""
    return b"\n" + json.dumps(records, separators=(",", ":"), check_circular=False).encode()


def read_records(text: bytes) -> dict[StoredKey, Any]:
    head, *batches = text.split(b"\n")
    if head != _HEAD:
        message = "a later p4fleet stored what clients wrote; upgrade the agent, or make the program anew"
        raise DeployError(Reason.INVALID_ENTRY, message)
    records: dict[StoredKey, Any] = {}
    for batch in batches:
        with suppress(ValueError):
            for key, value in json.loads(batch):
                hashable = tuple(tuple(part) if isinstance(part, list) else part for part in key)
                if value is None:
                    records.pop(hashable, None)
                else:
                    records[hashable] = value
    return records
