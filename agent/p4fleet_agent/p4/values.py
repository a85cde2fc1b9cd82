"""Values as people write them. Each function raises ValueError with what is wrong."""

import ipaddress
import re
import reprlib
import socket
from contextlib import suppress

from p4fleet_agent.p4.p4info import Field

_MAC_BITS = 48
_MAC = re.compile(r"([0-9a-f]{1,2})" + r"[-: ]([0-9a-f]{1,2})" * 5)
_BARE_MAC = re.compile(r"[0-9a-f]{12}|[0-9a-f]{4}([-.][0-9a-f]{4}){2}")
_IPV4 = re.compile(r"[0-9]+(\.[0-9]+){3}")
_NUMBER = re.compile(r"(?:\d+w)?(0x[0-9a-f_]+|0b[01_]+|[0-9_]+)")  # With P4's width, as in 16w0x800.
_TWO_PARTS = re.compile(r"(.*?)(/|&&&|->)(.*)", re.DOTALL)
_ANYTHING = ("*", "_")
_SHORT = reprlib.Repr()
_SHORT.maxstring = 80


def number(written: object, bits: int, signed: bool = False) -> int:
    """If `signed`, it may be negative, and then comes as its two's complement."""
    value = int(written) if isinstance(written, int) else _read(written, bits)
    if signed and -(1 << bits) <= 2 * value < 0:
        return value + (1 << bits)
    if not 0 <= value < 1 << bits:
        raise ValueError(f"{written} does not fit {bits} bits (0 to {(1 << bits) - 1})")
    return value


def _read(written: object, bits: int) -> int:
    text = written.strip().lower() if isinstance(written, str) else ""
    if mac := _MAC.fullmatch(text):
        return int("".join([part.zfill(2) for part in mac.groups()]), 16)
    if bits == _MAC_BITS and _BARE_MAC.fullmatch(text):
        return int(re.sub("[-.]", "", text), 16)
    with suppress(ValueError, OSError):
        if _IPV4.fullmatch(text):  # Much quicker than ipaddress, and as strict.
            return int.from_bytes(socket.inet_pton(socket.AF_INET, text))
        if digits := _NUMBER.fullmatch(text):
            return int(digits[1], 0 if digits[1].startswith(("0x", "0b")) else 10)
        return int(ipaddress.ip_address(text))
    raise ValueError(
        f"{_SHORT.repr(written)} is no whole number, MAC address or IP address; put a very large number in quotes"
    )


def key(written: object, field: Field, masking: bool = False, signed: bool = False) -> tuple[int, int]:
    """A value and its mask, or the ends of a range. `written` is None for a key that the entry leaves out.

    With `masking`, bits outside the mask are dropped rather than refused.
    """
    everything = (1 << field.bits) - 1
    if written is None or written in _ANYTHING:
        if field.match == "exact":
            raise ValueError("it is matched exactly, so it needs a value")
        return field.anything
    first, operator, second = _parts(written, field)
    value = number(first, field.bits, signed)
    if field.match == "range":
        end = number(second, field.bits, signed) if operator else value
        if operator not in ("", "->") or end < value:
            raise ValueError(f"it is matched by range, and {written} is none; write LOW->HIGH")
        return value, end
    if operator == "->":
        raise ValueError(f"it is not matched by range, as {written} is")
    mask = _mask(operator, second, field, signed) if operator else everything
    if field.match in ("exact", "optional") and mask != everything and (mask or field.match == "exact"):
        raise ValueError(f"it is matched exactly, so {written} cannot have a prefix or mask")
    if field.match == "lpm" and mask != everything ^ (everything >> mask.bit_count()):
        raise ValueError(f"it is matched by prefix, and the mask of {written} is none")
    if value & ~mask and not masking:
        meant = f"{_like(value & mask, first)}{operator}{second}"
        raise ValueError(f"{written} has bits set outside its mask; did you mean {meant}?")
    return value & mask, mask


def _parts(written: object, field: Field) -> tuple[object, str, object]:
    """P4Runtime's tools write a key as a list, whose second item depends on the kind of match."""
    match written:
        case [value]:
            return value, "", None
        case [first, second]:
            return first, {"lpm": "/", "range": "->"}.get(field.match, "&&&"), second
        case str() if found := _TWO_PARTS.fullmatch(written.strip()):
            return found[1].strip(), found[2], found[3].strip()
    return written, "", None


def _mask(operator: str, written: object, field: Field, signed: bool) -> int:
    if operator != "/" or not (isinstance(written, int | str) and str(written).isdecimal()):
        return number(written, field.bits, signed)
    length, everything = int(str(written)), (1 << field.bits) - 1
    if length > field.bits:
        raise ValueError(f"the prefix /{length} is longer than its {field.bits} bits")
    return everything ^ (everything >> length)


def _like(value: int, example: object) -> str:
    with suppress(ValueError):
        return str(type(ipaddress.ip_address(str(example)))(value))
    return hex(value)
