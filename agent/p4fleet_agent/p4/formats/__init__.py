"""Entry files. The format is told from the content, as people name these files anything."""

import re

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import Drafts
from p4fleet_agent.p4.formats import cli_commands, our_yaml, runtime_json

_FIRST_LINE = re.compile(r"^[ \t]*(?!#|//)(\S.*)", re.MULTILINE)


def is_our_yaml(text: str) -> bool:
    return bool(re.match(r'[-\[%]|\w+\s*:|\{\s*"?tableEntries', _from_first_line(text)))


def _from_first_line(text: str) -> str:
    return text[found.start(1) :] if (found := _FIRST_LINE.search(text)) else ""


def read_entries(name: str, text: str) -> Drafts:
    """Raises InvalidEntry, with the file's name and the line."""
    if "\0" in text:
        raise InvalidEntry(f"{name} is not UTF-8 text; save it as UTF-8")
    other = runtime_json if _from_first_line(text).startswith("{") else cli_commands
    try:
        drafts: Drafts = (our_yaml if is_our_yaml(text) else other).read(name, text)
    except RecursionError:
        raise InvalidEntry(f"{name} is nested too deeply to be a file of entries") from None
    return drafts
