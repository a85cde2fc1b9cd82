"""Reads a topology file, whose format is told from its content."""

import json
from collections import Counter
from pathlib import Path

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.formats.checked import checked
from p4fleet_agent.p4.text import text_of
from p4fleet_api.model import MIB
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology import p4app, tutorials
from p4fleet_cli.topology.model import Topology


def read(path: Path, main: Path | None) -> Topology:
    """`main` is the program of each switch that names none."""
    with path.open("rb") as file:
        content = file.read(MIB + 1)
    if len(content) > MIB:
        raise Failure(f"{path} is over 1 MiB, which is the most for a topology")
    folder = path.absolute().parent
    try:
        written = json.loads(text_of(content), object_pairs_hook=_without_repeats)
        if isinstance(written, dict) and written.keys() & {"topology", "p4_src"}:
            return p4app.read(checked(p4app.File, written, str(path)), folder, main)
        return tutorials.read(checked(tutorials.File, written, str(path)), folder, main)
    except json.JSONDecodeError as error:
        raise Failure(f"{path}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise Failure(f"{path} is nested too deep") from None
    except (InvalidEntry, ValueError) as error:
        raise Failure(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Python would silently keep the last."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key}" is given {count} times')
    return dict(pairs)
