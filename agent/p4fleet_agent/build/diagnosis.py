"""Finds what matters in all that a compiler printed."""

import re

from p4fleet_agent.hosts.logs import plain
from p4fleet_agent.targets.base import SOURCES

_DIAGNOSTIC = re.compile(
    r"error\b|compiler bug|cannot allocate|out of memory|/ld\S*: |undefined reference", re.IGNORECASE
)
_NOISE = re.compile(
    r"Traceback|The following exception|stage_\w+: |[$#] |compilation terminated|ninja: |\[\d+/\d+\]"
    r'|In file included|\s+from \S+:\d|.* --> |\s+File "|Error: P4 to C compilation failed'
)
# One that begins with a path is about an architecture's file.
_WARNING = re.compile(r"(?!/)(\S.*?: ?)?\[--Wwarn=[^]]+\] warning: .*")
# p4c takes a register with no cells for a direct one.
_MISLEADING = {
    "direct registers are not supported": "a register needs from 1 to 2^31 - 1 cells; p4c reads a size of 2^32 as 0"
}
_MAX_LINES, _MAX_WIDTH, _MAX_WARNINGS = 20, 400, 10


def _lines(log: str) -> list[str]:
    lines = plain(log).replace(f"{SOURCES}/", "").splitlines()
    return [line.rstrip()[:_MAX_WIDTH] for line in lines if line.strip()]


def warnings(log: str) -> tuple[str, ...]:
    """The first line of each of p4c's warnings."""
    found = list(dict.fromkeys(filter(_WARNING.fullmatch, _lines(log))))
    if more := found[_MAX_WARNINGS:]:
        found[_MAX_WARNINGS:] = [f"`p4fleet logs` has {len(more)} more warnings"]
    return tuple(found)


def diagnosis(log: str) -> str:
    """The compiler's own complaint, with the user's file names and none of the noise around it."""
    lines = _lines(log)
    first = next(
        (i for i, line in enumerate(lines) if _DIAGNOSTIC.search(line) and not _NOISE.match(line)), None
    )
    if first is None:
        return "\n".join(line for line in lines[-_MAX_LINES // 2 :] if not _NOISE.match(line))
    if first and re.match(r"\S+\(\d+\):", lines[first - 1]):
        first -= 1  # A syntax error may give its place a line earlier.
    end = next((i for i in range(first, len(lines)) if _NOISE.match(lines[i])), len(lines))
    said = "\n".join(lines[first : min(end, first + _MAX_LINES)])
    return "\n".join([*(cause for words, cause in _MISLEADING.items() if words in said), said])
