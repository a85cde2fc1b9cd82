"""The `add` and `setdefault` of p4c's packet tests. Each function raises ValueError with what is wrong."""

import re
from collections.abc import Mapping
from dataclasses import replace

from p4fleet_agent.p4.drafts import EntryDraft
from p4fleet_agent.p4.p4info import Field, Table

_COMMAND = re.compile(
    r"(?P<table>\S+) (?:(?P<priority>[0-9]+) )?(?P<keys>(?:[^\s:()]+:[^\s()]+ )*)"
    r"(?P<action>[^\s:()]+) ?\((?P<params>[^()]*)\) ?(?:= ?\w+)?"
)
_DIGITS = re.compile(r"0([xob])([0-9a-f*]+)", re.IGNORECASE)
_BITS_PER_DIGIT = {"x": 4, "o": 3, "b": 1}


def read(place: str, command: str, words: list[str]) -> EntryDraft:
    default = command == "setdefault"
    found = _COMMAND.fullmatch(re.sub(r" ?: ?", ":", " ".join(words).replace('"', "")))
    if not found or (default and (found["priority"] or found["keys"])):
        keys = "" if default else " [PRIORITY] KEY:VALUE..."
        raise ValueError(f"write {command} TABLE{keys} ACTION(PARAMETER:VALUE, ...)")
    match, params = _pairs(found["keys"].split()), _pairs(found["params"].replace(",", " ").split())
    priority = int(found["priority"]) if found["priority"] else None
    return EntryDraft(place, found["table"], found["action"], match, params, priority, default, dialect="stf")


def _pairs(words: list[str]) -> dict[str, object]:
    pairs: dict[str, object] = {}
    for name, _, value in (word.partition(":") for word in words):
        if not value or name in pairs:
            raise ValueError(f'give "{name}" once, as {name}:VALUE')
        pairs[name] = int(value) if value.isdecimal() else value  # Twelve digits are no MAC address here.
    return pairs


def spellings(key: str) -> list[str]:
    """What P4Info may call a key. An STF writes stack[0] as stack$0, and a header's name for its validity."""
    key = re.sub(r"\$([0-9]+)", r"[\1]", key)
    return [key, f"{key}$", f"{key}.$valid$", re.sub(r"\b(valid|isValid\(\))$", "$valid$", key)]


def in_our_terms(written: EntryDraft, table: Table, given: Mapping[Field, object]) -> EntryDraft:
    """As p4c's runner has it, an exact key that is left out is 0, and only a ternary table heeds priorities."""
    match = [_value(given.get(key, 0 if key.match == "exact" else None), key) for key in table.keys]
    return replace(written, match=match, priority=written.priority if table.has_priorities else None)


def _value(written: object, key: Field) -> object:
    """The digits that are written are the ones that count: 0x01** is 0x0100&&&0xff00, or a prefix of 8 bits."""
    found = _DIGITS.fullmatch(str(written))
    if not found:
        return written
    digits, width = found[2], _BITS_PER_DIGIT[found[1].lower()]
    try:
        value = int(digits.replace("*", "0"), 1 << width)
    except ValueError:
        raise ValueError(f"field {key}: {written} is no number") from None
    if key.match == "lpm":
        return [value, min(width * len(digits.replace("*", "")), key.bits)]
    if key.match == "ternary" or "*" in digits:
        mask = int("".join(("0" if digit == "*" else "1") * width for digit in digits), 2)
        return [value, mask & (1 << key.bits) - 1]
    return value
