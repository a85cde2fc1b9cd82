"""Writes entries as the messages of t4p4s's control plane (its messages.h), around what it gets wrong.

t4p4s drops a bad entry silently or exits, so whatever it could not match is refused here.
"""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import orjson

from p4fleet_agent.tables.schema import Action, Entry, Field, Table, invalid
from p4fleet_api.model import digest

_SET_DEFAULT, _ADD_ENTRY = 103, 104
_HEADER = struct.Struct("!BBHI128s")  # Version, type, length, transaction, table.
_MATCH = struct.Struct("!128sBxH256s")  # Name, kind, length or prefix, value.
_ACTION = struct.Struct("!B128sB")  # Kind, name, number of parameters.
_PARAMETER = struct.Struct("!128sI128s")  # Name, length, value.
_KINDS = {"exact": 0, "lpm": 2}
_MAX_MESSAGE, _MAX_KEY = 2048, 128
_MAX_ENTRIES = 100_000
_LPM_GROUPS = 256  # How many /24 networks may hold longer prefixes.


def _bytes_of(bits: int) -> int:
    return (bits + 7) // 8


def _hindrance(keys: Sequence[Field], plain: bool) -> str | None:
    kinds = [key.match for key in keys]
    if unknown := set(kinds) - set(_KINDS):
        return (
            f"t4p4s's control plane cannot set {unknown.pop()} keys; use const entries, or the SWX pipeline"
        )
    if not plain or any(key.bits > 32 and key.bits % 8 for key in keys):
        return "t4p4s's control plane can set only keys that are whole fields, of whole bytes if over 32 bits"
    if sum(_bytes_of(key.bits) for key in keys) > _MAX_KEY:
        return f"its key is over {_MAX_KEY} bytes"
    if "lpm" in kinds and len(keys) > 1:
        return "t4p4s matches by prefix correctly only in a table with that one key"
    return None


def read_tables(text: str) -> list[Table]:
    """From what native/t4p4s/tables.py wrote."""
    tables = []
    for raw in orjson.loads(text)["tables"]:
        keys = tuple(Field(*key) for key in raw["keys"])
        actions = (
            Action(name.lstrip("."), name, tuple(Field(*each) for each in params))
            for name, params in raw["actions"]
        )
        size, hindrance = min(raw["size"], _MAX_ENTRIES), _hindrance(keys, raw["plain"])
        tables.append(
            Table(raw["name"].lstrip("."), raw["name"], keys, tuple(actions), size, raw["fixed"], hindrance)
        )
    return tables


def _value(value: int, bits: int) -> bytes:
    return value.to_bytes(_bytes_of(bits), "little" if bits <= 32 else "big")


def _without_prefix_zero(entries: Sequence[Entry]) -> Iterator[Entry]:
    """DPDK has no /0, so that becomes two halves, where those are not given."""
    given = {(entry.table, entry.match) for entry in entries}
    for entry in entries:
        if entry.match == ((0, 0),) and entry.table.keys[0].bits >= 32:
            top = 1 << (entry.table.keys[0].bits - 1)
            halves = (replace(entry, match=((value, top),)) for value in (0, top))
            yield from (half for half in halves if (half.table, half.match) not in given)
        else:
            yield entry


def _message(entry: Entry) -> bytes:
    """Without the key, which t4p4s would cut to one byte: native/t4p4s/feeder.c puts that in."""
    body = b""
    if entry.match:
        body += bytes([len(entry.match), 0, 0, 0])
        body += b"".join(_MATCH.pack(b"", _KINDS[key.match], 0, b"") for key in entry.table.keys)
    body += _ACTION.pack(0, entry.action.switch_name.encode(), len(entry.params))
    body += b"" if entry.match else bytes(2)  # The struct of a default is padded.
    for field, value in zip(entry.action.params, entry.params, strict=True):
        body += _PARAMETER.pack(b"", field.bits, _value(value, field.bits))
    length = _HEADER.size + len(body)
    if length > _MAX_MESSAGE:
        raise invalid(
            f"table {entry.table.name} with action {entry.action.name} has too many keys and parameters for t4p4s"
        )
    return (
        _HEADER.pack(
            1, _ADD_ENTRY if entry.match else _SET_DEFAULT, length, 0, entry.table.switch_name.encode()
        )
        + body
    )


def _is_lpm(entry: Entry) -> bool:
    return bool(entry.match) and entry.table.keys[0].match == "lpm"


def _check_room(entries: Sequence[Entry]) -> None:
    for table, count in Counter(entry.table for entry in entries if _is_lpm(entry)).items():
        if count > table.size:
            raise invalid(f"table {table.name} is one entry too small, as t4p4s needs two for a /0")
        matches = (entry.match[0] for entry in entries if entry.table is table and entry.match)
        if (
            table.keys[0].bits <= 32
            and len({value >> 8 for value, mask in matches if mask & 0xFF}) > _LPM_GROUPS
        ):
            raise invalid(
                f"in table {table.name}, t4p4s has room for prefixes over /24 in only {_LPM_GROUPS} networks"
            )


def encode(given: Sequence[Entry]) -> Iterator[str]:
    """Each line is: a hash of what cannot be overwritten; the prefix; the key as the data plane packs it; the message."""
    entries = list(_without_prefix_zero(given))
    _check_room(entries)
    for entry in entries:
        keys, message, prefix = entry.table.keys, _message(entry), 0
        if entry.match and _is_lpm(entry):  # A narrow key sits at the low end of 32 bits.
            prefix = entry.match[0][1].bit_count() + max(32 - keys[0].bits, 0)
        key = b"".join(
            _value(value, key.bits) for key, (value, _) in zip(keys, entry.match or (), strict=False)
        )
        # Overwriting an LPM entry would use up a slot for good.
        identity = digest(entry.table.switch_name, prefix, key.hex(), message.hex() if prefix else "")[:16]
        yield f"{identity} {prefix} {key.hex() or '-'} {message.hex()}"


def removes_keys(old: Sequence[str], new: Sequence[str]) -> bool:
    return not {line[:16] for line in old} <= {line[:16] for line in new}
