"""The numbers by which simple_switch_CLI's commands name a table's entries. P4Runtime has none.

As on a fresh BMv2, the program's own entries and then the manifest's count from 0. One that a command has added
keeps its number in its metadata. Any other has a hash of its key. So no deletion changes another entry's number.
"""

import re
from hashlib import blake2s

from p4fleet_agent.p4 import records
from p4fleet_agent.p4.entities import Entry
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.p4info import Table

_LABEL = re.compile(rb"handle ([0-9]{1,9})")


def labelled(entry: Entry, handle: int) -> Entry:
    return entry._replace(metadata=b"handle %d" % handle)


def by_handle(holdings: Holdings, table: Table) -> dict[int, Entry]:
    held = {records.key_of(each): each for each in holdings.all(Entry, table)}
    own = (
        records.key_of(each) for each in holdings.encoder.own_entries if each.match and each.table == table
    )
    given = dict.fromkeys([*own, *(key for key in holdings.manifest if key in held)])
    labels = ((key, _LABEL.fullmatch(entry.metadata)) for key, entry in held.items())
    wanted = [*((int(label[1]), key) for key, label in labels if label), *enumerate(given)]
    found: dict[int, Entry] = {}
    for handle, key in wanted:
        if handle not in found and key in held:
            found[handle] = held.pop(key)
    return found | {int.from_bytes(blake2s(key.encode(), digest_size=6).digest()): held[key] for key in held}
