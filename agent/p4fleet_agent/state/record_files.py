"""The file of records, in which a node keeps the manifest's entities as well as the clients'.

Its first line is the version. Each other line is a batch: a JSON list of its CRC-32, and then keys and values by
turns (p4/records.py). A tab, which JSON never has inside a value, stands before each.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.records import Record, text_of

HEAD = b'{"version":2}\n'
_BATCH = 16  # Damage takes a whole batch.
_BETWEEN = ",\t"
_LINE = re.compile(rb"[^\n]+")


class Contents(NamedTuple):
    records: dict[str, str]
    damaged_bytes: int
    is_clean: bool  # Or else it must be written anew before anything is appended.


def batches(records: Iterable[Record]) -> Iterator[bytes]:
    rest = iter(records)
    while parts := [part for key, value in islice(rest, _BATCH) for part in (key, value or "null")]:
        body = _BETWEEN.join(parts).encode()
        yield b'["%08x",\t%s]\n' % (zlib.crc32(body), body)


def file_of(records: Iterable[Record]) -> bytes:
    return b"".join([HEAD, *batches(records)])


def read_records(text: bytes) -> Contents:
    """A last batch that a crash has cut short was never acknowledged, and is no damage."""
    head = re.match(rb'\{"version":(\d+)\}\n?', text)
    version = int(head[1]) if head else None
    if version and version > 2:
        raise InvalidEntry("a later p4fleet stored the entries; upgrade the agent, or make the program anew")
    records, damaged = dict[str, str](), 0
    for line in _LINE.finditer(text, head.end() if head else 0):
        found = line[0]
        batch = _checked(found) or (_of_version_1(found) if version != 2 else [])
        may_be_cut = version == 1 or line.end() == line.endpos
        damaged += 0 if batch or (may_be_cut and head and b"\0" not in found) else len(found)
        for key, value in batch:
            records[key] = value
            if value == "null":
                del records[key]
    return Contents(records, damaged, version == 2 and not damaged and text.endswith(b"\n"))


def _checked(line: bytes) -> list[tuple[str, str]]:
    body = line[len('["12345678",\t') : -1]
    if not body or line[2:10] != b"%08x" % zlib.crc32(body):
        return []
    parts = body.decode().split(_BETWEEN)
    return list(zip(parts[::2], parts[1::2], strict=True))


def _of_version_1(line: bytes) -> list[tuple[str, str]]:
    """A list of pairs, with no checksum."""
    try:
        return [(text_of(key), text_of(value)) for key, value in json.loads(line)]
    except (ValueError, TypeError):
        return []
