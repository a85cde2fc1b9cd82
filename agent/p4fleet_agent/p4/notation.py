"""Writes values as people do, in forms that values.py reads back.

P4 has no type for an address, so one is known by its width and its name.
"""

import re
from functools import cache
from ipaddress import IPv4Address, IPv6Address

from p4fleet_agent.p4.entities import Entry
from p4fleet_agent.p4.p4info import Array, Field

Written = int | str
_WORD = re.compile(r"[A-Z]*[a-z]+\d*|[A-Z]+\d*")
_ADDRESS = re.compile(
    r".*(addr(ess(es)?)?|macs?|hops?)|[sd]?ip(v?[46])?|src|dst|source|destination|gateway|gw|[st]pa"
)
_NUMBER = re.compile(r"ports?|id|idx|index|time.*|ts|count.*|bytes|len|length|hash")


@cache
def _is_address(name: str, bits: int, is_prefix: bool, needs_hint: bool) -> bool:
    words = [word.lower() for word in _WORD.findall(name.rpartition(".")[2])]
    if bits not in (32, 48, 128) or any(map(_NUMBER.fullmatch, words)):
        return False
    return is_prefix or not needs_hint or any(map(_ADDRESS.fullmatch, words))


def _address(value: int, bits: int) -> str:
    return (
        value.to_bytes(6).hex(":") if bits == 48 else str((IPv4Address if bits == 32 else IPv6Address)(value))
    )


def value_of(value: int, field: Field) -> Written:
    is_address = _is_address(field.name, field.bits, field.match == "lpm", needs_hint=field.bits == 32)
    return _address(value, field.bits) if is_address else value


def signed(value: int, bits: int) -> int:
    return value - (value >> bits - 1 << bits)


def cell_of(value: int, register: Array) -> Written:
    if register.type == "int":
        return signed(value, register.bits)
    is_address = _is_address(register.name, register.bits, False, needs_hint=True)
    return _address(value, register.bits) if is_address else value


def match_of(entry: Entry) -> dict[str, Written]:
    """Without the keys that match anything."""
    pairs = zip(entry.table.keys, entry.match or (), strict=False)
    return {str(field): key for field, pair in pairs if (key := _key(*pair, field)) is not None}


def _key(first: int, second: int, field: Field) -> Written | None:
    everything, value = (1 << field.bits) - 1, value_of(first, field)
    if (first, second) == field.anything:
        return None
    if field.match == "range":
        return f"{value}->{value_of(second, field)}"
    if field.match == "lpm":
        return f"{value}/{second.bit_count()}"
    if second == everything:
        return value
    return f"{value}&&&{value_of(second, field)}" if isinstance(value, str) else f"{first:#x}&&&{second:#x}"
