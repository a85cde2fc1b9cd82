"""The numbers by which simple_switch_CLI's commands name a table's entries. P4Runtime has none.

As on a fresh BMv2, the program's own entries and the manifest's count from 0. One that a command has added
keeps its number in its metadata. Any other client's has a hash of its key, so that no deletion changes it.
"""

import re
from collections.abc import Container, Iterable, Iterator
from hashlib import blake2s
from itertools import count

from p4fleet_agent.p4 import records
from p4fleet_agent.p4.entities import Entry

_LABEL = re.compile(rb"handle ([0-9]{1,9})")


def labelled(entry: Entry, handle: int) -> Entry:
    return entry._replace(metadata=b"handle %d" % handle)


def unused(taken: Container[int], first: int = 0) -> Iterator[int]:
    return (each for each in count(first) if each not in taken)


def by_handle(entries: Iterable[Entry], of_clients: Container[str]) -> dict[int, Entry]:
    """`of_clients` has the keys of their records."""
    found, given = dict[int, Entry](), []
    for entry in entries:
        if (key := records.key_of(entry)) not in of_clients:
            given.append(entry)
        elif (label := _LABEL.fullmatch(entry.metadata)) and int(label[1]) not in found:
            found[int(label[1])] = entry
        else:
            found[int.from_bytes(blake2s(key.encode(), digest_size=6).digest())] = entry
    return dict(sorted([*found.items(), *zip(unused(found), given, strict=False)], key=lambda each: each[0]))
