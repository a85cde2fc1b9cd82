"""What every target provides."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.sandbox import Root, Sandboxed
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api.model import amount
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import NodeSpec, Port
from p4fleet_api.resources.program_spec import Resources

# Where things are inside a sandbox.
SOURCES = "/source"
OUTPUT = "/output"
SCRATCH = "/scratch"  # Kept between the compiles of one namespace.
TOOLS = "/tools"  # Each target's native/ folder, as TOOLS/TARGET/native.
ARTIFACT = "/artifact"
CHANNEL = "/tmp/p4fleet.sock"  # dpdk/native/channel.h has the protocol, which every switch speaks.
SPARE = "/tmp/spare.sock"  # dpdk/native/spare.h has the protocol.
KIT = "/kit"  # What the plan of a spare or a compile has had built first.
P4INFO = "p4info.json"  # In an artifact.


@dataclass(frozen=True)
class Site:
    """Where a toolchain is, and what the node's admin has said."""

    shell: Shell
    environment: Mapping[str, str] = field(default_factory=dict)
    node: NodeSpec = field(default_factory=NodeSpec)
    extra_options: frozenset[str] = frozenset()
    found: dict[type, Any] = field(
        default_factory=dict
    )  # What one compiler has looked for, and others need too.

    @property
    def agents(self) -> Shell:
        """The agent's own file system has its SWX switch, and a C compiler."""
        return Shell(self.shell.host, Root())

    async def require(self, name: str, packages: Mapping[str, str]) -> None:
        """Raises DeployError unless the toolchain has these commands. Each comes with the name of its package."""
        wanted = {**packages, **({"bwrap": "bubblewrap"} if self.shell.root.on_node else {})}
        found = await self.shell.locate(list(wanted))
        if lacking := [package for command, package in wanted.items() if command not in found]:
            raise missing(f"{name} needs more packages: install {', '.join(lacking)}")


class Job(NamedTuple):
    """One compile. `workdir` is an empty folder on the host, and `identity` that of the compiler."""

    options: tuple[str, ...]
    main: str
    workdir: str
    identity: str
    despite_findings: bool = False  # Or else it may stop as soon as its verdict would refuse.


class CompilePlan(NamedTuple):
    steps: list[Sandboxed]
    files: Mapping[str, bytes] = {}  # Written into the workdir first.
    keep: Mapping[str, str] = {}  # Source files to put in the artifact, by their name there, if they exist.
    tools: tuple[str, ...] = ()  # The targets whose native/ folder the steps need.
    keep_going: bool = False  # After a step that exits with an error.
    after_repair: tuple[Sandboxed, ...] = ()  # Steps on what `repaired` has written, unless that is refused.
    kit: Sandboxed | None = None  # Run once for a machine. What it leaves in OUTPUT is the steps' KIT.


@dataclass(frozen=True)
class Launch:
    artifact_dir: str
    options: tuple[str, ...]
    ports: tuple[Port, ...]
    cpus: tuple[int, ...]
    resources: Resources
    first_port: int = 0
    direct: tuple[str, ...] = ()  # The ports that are not on the patch panel.
    numa_hugepages: tuple[
        int, ...
    ] = ()  # The bytes to take from each NUMA node. By default all from the first.
    pci_capabilities: tuple[str, ...] = ()
    may_poll: bool = True  # Or else the switch sleeps while no frame comes.

    @property
    def environment(self) -> dict[str, str]:
        sharing = {} if self.may_poll else {"P4FLEET_SHARES_CPU": "1"}
        return {"P4FLEET_CHANNEL": CHANNEL, "P4FLEET_FIRST_PORT": str(self.first_port), **sharing}

    @property
    def has_hugepages(self) -> bool:
        return amount(self.resources.hugepages) > 0

    def on_cpu(self, cpu: int) -> Self:
        return replace(self, cpus=(cpu,) * len(self.cpus))


class SparePlan(NamedTuple):
    """How to start a switch whose program is not known yet. Nothing of a program is in it."""

    command: Sandboxed
    depends_on: tuple[str, ...]  # Once one of these files has changed, the spare is of no use.
    build: Sandboxed | None = None  # Run before the first. What it leaves in OUTPUT is the spare's KIT.


class Compiled(NamedTuple):
    """What a driver may know of an artifact. A file that is not there is empty."""

    options: tuple[str, ...]
    files: Mapping[str, str]


class Driver(ABC):
    """One kind of switch."""

    reads: tuple[str, ...]  # The files of an artifact that describe its program.
    polls = False  # Whether the switch takes all of its cores even when idle, where it may.

    @abstractmethod
    def command(self, launch: Launch) -> Sandboxed:
        """The switch takes no frame from a kernel port until its channel says so."""

    def spare(self, launch: Launch) -> SparePlan | None:
        """For a spare that could take this launch, and any other for which the plan is the same."""
        return None

    @abstractmethod
    def encoder(self, compiled: Compiled) -> Encoder: ...

    def warnings(self, launch: Launch) -> list[str]:
        return []


class Compiler(ABC):
    """One family of commands, as a node has it."""

    name: str
    version: str
    shell: Shell
    suffix = ".p4"  # For a source that has no file name.
    artifact: tuple[str, ...]  # What a compile must leave in OUTPUT.
    evidence: tuple[str, ...] = ()  # The files in OUTPUT that `judge` reads.
    alternative = ""  # What to do about a program that it does not support.

    @property
    @abstractmethod
    def driver(self) -> Driver: ...

    @property
    def source_root(self) -> str | None:
        """A folder of the host in which nodePath may be looked up."""
        return None

    @classmethod
    @abstractmethod
    async def detect(cls, name: str, site: Site) -> Self:
        """Raises DeployError with what the node lacks."""

    @abstractmethod
    async def identity(self) -> str:
        """Changes whenever the same source and options could give another artifact."""

    async def example(self, words: Sequence[str]) -> str | None:
        """The path under `source_root` of the example that the command names."""
        return None

    @abstractmethod
    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        """Checks the user's words, and adds what the node needs. Raises DeployError."""

    @abstractmethod
    def plan(self, job: Job) -> CompilePlan: ...

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        """None unless p4c has accepted the program. It runs in a thread. A file that is not there is empty."""
        return None

    def advice(self, verdict: Verdict) -> str:
        """What to do about these findings."""
        return self.alternative

    def repaired(self, evidence: Mapping[str, str]) -> Mapping[str, str]:
        """The files of the artifact to write anew. It runs in a thread, before `judge`. Raises DeployError."""
        return {}

    def data_files(self, options: Sequence[str]) -> list[str]:
        """Files that the options name. Each comes from the source or else from `source_root`."""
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


def p4c_files(binary: str) -> list[str]:
    """One of p4c's binaries, by its real path, and where it looks for core.p4: in a build tree, or installed."""
    folders, belows = PurePosixPath(binary).parents[:3], ("p4include", "p4_14include", "share/p4c")
    return [binary, *(str(folder / below) for folder in folders for below in belows)]
