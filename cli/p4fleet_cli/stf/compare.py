"""Holds the frames that came out against those that a test expects, port by port and in order."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from p4fleet_cli.stf.script import Expectation, Script

_ROW, _GROUP = 64, 8  # In digits.


@dataclass(frozen=True)
class Seen:
    port: int
    frame: bytes
    cause: str  # The place of the packet that was sent last.


@dataclass(frozen=True)
class Difference:
    expected: Expectation | None
    seen: Seen | None

    def __str__(self) -> str:
        return "\n".join([self._heading(), *self._rows()])

    def _heading(self) -> str:
        match self.expected, self.seen:
            case Expectation(place, port), None:
                return f"{place}: no frame came out of port {port}"
            case Expectation(place, port), Seen(cause=cause):
                return f"{place}: another frame came out of port {port}, after the packet of {cause}"
            case _, Seen(port, cause=cause):
                return f"{cause}: an unexpected frame came out of port {port}"
        raise AssertionError("a difference has at least one side")

    def _rows(self) -> Iterator[str]:
        expected = self.expected.digits + "$" * self.expected.whole if self.expected else ""
        seen = self.seen.frame.hex() if self.seen else ""
        marks = _marks(expected, seen) if self.expected and self.seen else ""
        for start in range(0, max(len(expected), len(seen)), _ROW):
            for label, digits in (("expected", expected), ("seen", seen), ("", marks)):
                row = digits[start : start + _ROW]
                if row.strip():
                    groups = " ".join(row[at : at + _GROUP] for at in range(0, len(row), _GROUP))
                    yield f"  {label:8} {start // 2 if label else '':>4}  {groups}".rstrip()


def _marks(expected: str, seen: str) -> str:
    """A ^ under each digit that differs, is missing, or comes after the $."""
    digits = expected.removesuffix("$")
    marks = [" " if at < len(seen) and digit in ("*", seen[at]) else "^" for at, digit in enumerate(digits)]
    return "".join(marks) + ("^" * (len(seen) - len(digits)) if expected.endswith("$") else "")


def differences(script: Script, seen: Sequence[Seen]) -> list[Difference]:
    found = []
    for port in sorted((script.ports | {each.port for each in seen}) - script.open_ports):
        pairs = itertools.zip_longest(
            [each for each in script.expectations if each.port == port],
            [each for each in seen if each.port == port],
        )
        found += [
            Difference(expected, came)
            for expected, came in pairs
            if not (expected and came and expected.is_met_by(came.frame))
        ]
    return found
