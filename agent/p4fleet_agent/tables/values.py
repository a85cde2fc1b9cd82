"""Values as people write them. Each function raises ValueError with what is wrong."""

import ipaddress
import re
from contextlib import suppress

from p4fleet_agent.tables.schema import Field

_MAC_BITS = 48
_MAC = re.compile(r"([0-9a-f]{1,2})" + r"[-: ]([0-9a-f]{1,2})" * 5)
_BARE_MAC = re.compile(r"[0-9a-f]{12}|[0-9a-f]{4}([-.][0-9a-f]{4}){2}")
_NUMBER = re.compile(r"(?:\d+w)?(0x[0-9a-f_]+|0b[01_]+|[0-9_]+)")  # With P4's width, as in 16w0x800.
_ANYTHING = ("*", "_")


def number(written: object, bits: int) -> int:
    value = int(written) if isinstance(written, int) else _read(written, bits)
    if not 0 <= value < 1 << bits:
        raise ValueError(f"{written} does not fit {bits} bits (0 to {(1 << bits) - 1})")
    return value


def _read(written: object, bits: int) -> int:
    text = written.strip().lower() if isinstance(written, str) else ""
    if mac := _MAC.fullmatch(text):
        return int.from_bytes(bytes(int(part, 16) for part in mac.groups()))
    if bits == _MAC_BITS and _BARE_MAC.fullmatch(text):
        return int(re.sub("[-.]", "", text), 16)
    with suppress(ValueError):
        if digits := _NUMBER.fullmatch(text):
            return int(digits[1], 0 if digits[1].startswith(("0x", "0b")) else 10)
        return int(ipaddress.ip_address(text))
    raise ValueError(
        f"{written!r} is no whole number, MAC address or IP address; put a very large number in quotes"
    )


def value_and_mask(written: object, key: Field) -> tuple[int, int]:
    """`written` is None for a key that the entry leaves out."""
    everything = (1 << key.bits) - 1
    if written is None or written in _ANYTHING:
        if key.match == "exact":
            raise ValueError("it is matched exactly, so it needs a value")
        return 0, 0
    parts = re.split(r"\s*(/|&&&)\s*", written.strip(), maxsplit=1) if isinstance(written, str) else [written]
    value = number(parts[0], key.bits)
    if len(parts) == 1:
        return value, everything
    if parts[1] == "/" and str(parts[2]).isdecimal():
        length = int(str(parts[2]))
        if length > key.bits:
            raise ValueError(f"the prefix of {written} is longer than its {key.bits} bits")
        mask = everything ^ (everything >> length)
    else:
        mask = number(parts[2], key.bits)
    if key.match == "exact" and mask != everything:
        raise ValueError(f"it is matched exactly, so {written} cannot have a prefix or mask")
    if key.match == "lpm" and mask != everything ^ (everything >> mask.bit_count()):
        raise ValueError(f"it is matched by prefix, and the mask of {written} is none")
    if value & ~mask:
        raise ValueError(
            f"{written} has bits set outside its mask; did you mean {_like(value & mask, parts[0])}{parts[1]}{parts[2]}?"
        )
    return value, mask


def _like(value: int, example: object) -> str:
    with suppress(ValueError):
        return str(type(ipaddress.ip_address(str(example)))(value))
    return hex(value)
