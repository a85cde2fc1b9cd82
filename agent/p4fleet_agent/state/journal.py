"""Keeps what clients wrote on the program's node. Each change is on the disk before it is answered."""

import asyncio
import zlib
from collections.abc import Mapping, Sequence

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.p4.records import Record
from p4fleet_agent.state.record_files import Contents, batches, file_of, read_records
from p4fleet_api.model import MIB

MAX_BYTES = 64 * MIB  # Of what it holds now. The file may be larger by one Write, and by what is outdated.
_SLACK = MIB


class Journal:
    def __init__(self, host: Host, path: str) -> None:
        self._host = host
        self._path = path
        self._size = self._compact_size = self._checksum = 0
        self._is_clean = False

    @property
    def is_full(self) -> bool:
        return self._compact_size > MAX_BYTES

    async def read(self) -> Contents:
        text = await self._host.read(self._path, limit=4 * MAX_BYTES)
        contents = await asyncio.to_thread(read_records, text) if text else Contents({}, 0, False)
        self._note(text, contents.is_clean)
        return contents

    async def exists(self) -> bool:
        return bool(await self._host.read(self._path, limit=1))

    async def is_intact(self) -> bool:
        """Whether the file is still what was written."""
        return self._checksum == zlib.crc32(await self._host.read(self._path, limit=4 * MAX_BYTES))

    async def append(self, records: Sequence[Record], all_records: Mapping[str, str]) -> None:
        """`all_records` are what it holds afterwards."""
        is_bloated = self._size > min(2 * self._compact_size + _SLACK, max(MAX_BYTES, self._compact_size))
        if is_bloated or not self._is_clean:
            return await self.replace(all_records)
        text, self._is_clean = b"".join(batches(records)), False
        await self._host.write(self._path, text, append=True, sync=True)
        self._size, self._checksum, self._is_clean = (
            self._size + len(text),
            zlib.crc32(text, self._checksum),
            True,
        )

    async def replace(self, records: Mapping[str, str]) -> None:
        text, self._is_clean = await asyncio.to_thread(file_of, records.items()), False
        await self._host.write(self._path, text, sync=True)
        self._note(text, is_clean=True)

    def _note(self, text: bytes, is_clean: bool) -> None:
        self._size = self._compact_size = len(text)
        self._checksum, self._is_clean = zlib.crc32(text), is_clean
