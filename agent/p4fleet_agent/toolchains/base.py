"""What every toolchain provides."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

from p4fleet_agent.errors import DeployError
from p4fleet_agent.sandbox import Sandboxed
from p4fleet_agent.toolchains.eal import Launch
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import TableEntry

# Where things are inside a sandbox.
SOURCES = "/source"
OUTPUT = "/output"
SCRATCH = "/scratch"  # Kept between the compiles of one namespace.
TOOLS = "/tools"  # The package's native/ folder.


class Shell(Protocol):
    async def script(self, text: str, *arguments: str, on_node: bool = False) -> str: ...


@dataclass(frozen=True)
class Site:
    """What the node's admin has said."""

    environment: Mapping[str, str] = field(default_factory=dict)
    environment_file: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict)
    extra_options: frozenset[str] = frozenset()


class Job(NamedTuple):
    """One compile. `workdir` is an empty folder on the host, and `identity` that of the toolchain."""

    options: tuple[str, ...]
    main: str
    workdir: str
    identity: str


class Plan(NamedTuple):
    steps: list[Sandboxed]
    files: Mapping[str, bytes] = {}  # Written into the workdir first.
    keep: Mapping[str, str] = {}  # Source files to put in the artifact, by their name there.
    keep_going: bool = False  # After a step that exits with an error.


class Toolchain(ABC):
    name: str
    version: str
    suffix = ".p4"  # For a source that has no file name.
    artifact: tuple[str, ...]  # What a compile must leave in OUTPUT.
    schema_file: str  # The artifact's file that describes its tables.
    ready_line: str  # Printed once by each core that forwards.
    polls = False  # Whether the switch takes all of its cores even when idle.

    @property
    def source_root(self) -> str | None:
        """A folder in which nodePath may be looked up."""
        return None

    @classmethod
    @abstractmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        """Raises DeployError with what the node lacks."""

    @abstractmethod
    async def identity(self, shell: Shell) -> str:
        """Changes whenever the same source and options could give another artifact."""

    async def example(self, words: Sequence[str], shell: Shell) -> str | None:
        """The path under `source_root` of the example that the command names."""
        return None

    @abstractmethod
    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        """Checks the user's words, and adds what the node needs. Raises DeployError."""

    @abstractmethod
    def plan(self, job: Job) -> Plan: ...

    @abstractmethod
    def launch(self, launch: Launch) -> Sandboxed: ...

    @abstractmethod
    def entries(self, written: Sequence[TableEntry], schema: str, options: Sequence[str]) -> list[str]:
        """Checks the entries, and returns them as lines for the switch. Raises DeployError."""

    def must_relaunch(self, old_entries: Sequence[str] | None, new_entries: Sequence[str]) -> str | None:
        """Why a running switch cannot make this change, if it cannot. None: the old ones are not known."""
        return None

    def data_files(self, options: Sequence[str]) -> list[str]:
        """Files that the options name. Each comes from the source or else from `source_root`."""
        return []

    def warnings(self, options: Sequence[str], ports: Sequence[str], cores: int) -> list[str]:
        return []


def refused(message: str) -> DeployError:
    return DeployError(Reason.COMMAND_REFUSED, f"compilerCommand: {message}")


def without_admins_options(words: Sequence[str], allowed: frozenset[str]) -> list[str]:
    """Leaves out each allowed `-option`, `-option=value` or `-option value`."""
    return [
        word
        for previous, word in itertools.pairwise(["", *words])
        if word.partition("=")[0] not in allowed and (previous not in allowed or word.startswith("-"))
    ]


def missing(message: str) -> DeployError:
    return DeployError(Reason.COMPILER_MISSING, message)


async def fingerprint(shell: Shell, paths: Sequence[str], on_node: bool) -> str:
    """Of every file at or under these paths, by size and times: reading them would take too long."""
    script = """find -L "$@" -name .git -prune -o -name __pycache__ -prune -o -type f -printf '%p %s %T@\\n' 2>&1; true"""
    return digest(sorted((await shell.script(script, *paths, on_node=on_node)).splitlines()))


async def locate(shell: Shell, names: Sequence[str], on_node: bool) -> dict[str, str]:
    """Where those of these commands are that exist."""
    script = 'for name; do if path=$(command -v "$name"); then echo "$name=$path"; fi; done'
    return dict(
        line.split("=", 1) for line in (await shell.script(script, *names, on_node=on_node)).splitlines()
    )
