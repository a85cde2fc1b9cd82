"""A program's files, checked and in one form however they were saved."""

import graphlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.text import text_of, without_comments
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]', re.MULTILINE)
_GUARD = re.compile(r"^[ \t]*#[ \t]*(if|pragma[ \t]+once)", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    main: str
    files: Mapping[str, str]
    hash: str
    entries: EntryFile | None = None  # From entriesFrom. No compile sees it.

    @property
    def whole_hash(self) -> str:
        return self.hash if self.entries is None else digest(self.hash, self.entries.identity)

    @classmethod
    def of(cls, main: str, raw: Mapping[str, bytes]) -> "Source":
        files = {name: text_of(content) for name, content in raw.items()}
        _check(main, files)
        return cls(main, files, digest(main, files))


def includes_of(name: str, text: str) -> Iterator[str]:
    """The paths that a file's #include lines mean, if the files lie beside it."""
    for bracket, path in _INCLUDE.findall(without_comments(text)):
        resolved = posixpath.normpath(posixpath.join(posixpath.dirname(name), path))
        if resolved.startswith(("/", "../")):
            raise _refused(
                f'{name}: #include "{path}" leads outside the source; put that file beside the others'
            )
        if (bracket, resolved) != ("<", name):  # A program named psa.p4 means p4c's by <psa.p4>.
            yield resolved


def _check(main: str, files: Mapping[str, str]) -> None:
    """Gives a quick, clear answer to mistakes. It is the sandbox that stops malice."""
    unguarded: dict[str, list[str]] = {}
    reached = [main]
    for name in reached:
        if "\0" in files[name]:
            raise _refused(f"{name} is not UTF-8 text; save it as UTF-8")
        if not re.fullmatch(r"[-\w./+]+", name, re.ASCII):  # p4c hands the name to a shell.
            raise _refused(f'rename "{name}": a file name may have only letters, digits and - _ . +')
        included = [path for path in includes_of(name, files[name]) if path in files]
        reached += [path for path in dict.fromkeys(included) if path not in reached]
        unguarded[name] = [] if _GUARD.search(files[name]) else included
    try:
        graphlib.TopologicalSorter(unguarded).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(reversed(error.args[1]))
        raise _refused(f"#include goes in a circle ({cycle}); remove one, or add #pragma once") from None


def _refused(message: str) -> DeployError:
    return DeployError(Reason.SOURCE_REFUSED, message)
