"""Which compiler `p4fleet run` gives a file to. This only reads the text; the compiler itself has the last word."""

import re
from contextlib import suppress
from pathlib import Path

from p4fleet_agent.p4.text import without_comments
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.program_spec import COMPILED_JSON, DEFAULT_COMMAND

BMV2_COMMAND = "p4c-bm2-ss"
_ARCHITECTURE = re.compile(
    r"""^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?(psa|pna)\.p4[">]""", re.MULTILINE
)
# In P4-16, a parser or a control has parameters.
_P4_14 = re.compile(r"^\s*(header_type|parser|control)\s+\w+\s*\{", re.MULTILINE)
_NAMES_A_VERSION = ("vsn=", "--std", "--p4v", "-x")


def commands_for(main: Path, files: dict[str, str], given: str | None) -> list[str]:
    """The one to try first, and then the one for a program that it cannot run, if there is such."""
    text = without_comments("\n".join(files.values()))
    if main.suffix == ".spec":
        return [given or "p4fleet-swxc"]
    if main.suffix == ".json":
        return [given or COMPILED_JSON]
    if arch := _ARCHITECTURE.search(text):
        return [given or f"p4c-dpdk --arch {arch[1]}"]
    commands = [given] if given else [DEFAULT_COMMAND, BMV2_COMMAND]
    return list(map(_for_p4_14, commands)) if main.suffix == ".p4_14" or _P4_14.search(text) else commands


def _for_p4_14(command: str) -> str:
    with suppress(ValueError):  # The agent says what is wrong with it.
        parsed = CompilerCommand.parse(command)
        if not any(option.startswith(_NAMES_A_VERSION) for option in parsed.options):
            return f"{command} {'--std p4-14' if parsed.compiler.startswith('p4c') else 'vsn=14'}"
    return command
