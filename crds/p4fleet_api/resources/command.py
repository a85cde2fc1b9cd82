"""Reads a `compilerCommand` as a shell would split it, without ever giving it to one."""

import re
import shlex
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath


@dataclass(frozen=True)
class CompilerCommand:
    compiler: str
    options: tuple[str, ...]

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str) -> "CompilerCommand":
        """Raises ValueError, with a message that says what to write."""
        # YAML's folded style turns the line break of a continuation into a space.
        joined = re.sub(r"\\[ \t]*\r?\n|(?<=\s)\\(?=\s)", "", text.removeprefix("\ufeff"))
        try:
            words = shlex.split(joined)
        except ValueError as error:
            raise ValueError(f"compilerCommand: {error}; close each quote") from None
        if words and PurePosixPath(words[0]).name == "sudo":
            words = words[2:] if words[1:2] == ["-E"] else words[1:]
        if not words or words[0].startswith("-") or "=" in words[0]:
            raise ValueError(
                "compilerCommand must start with the compiler, as in `./t4p4s.sh model=v1model`; "
                "variables such as P4C belong to the node's settings"
            )
        return cls(PurePosixPath(words[0]).name, tuple(words[1:]))
