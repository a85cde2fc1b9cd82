"""p4c-bm2-ss, by its own name or through the p4c driver's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import OUTPUT, P4INFO, SOURCES, TOOLS, CompilePlan, Compiler, Job, Shell, Site
from p4fleet_agent.targets.bmv2 import findings, options
from p4fleet_agent.targets.bmv2.driver import PRELOAD, PROGRAM, Bmv2Driver
from p4fleet_agent.targets.bmv2.install import Install
from p4fleet_agent.targets.verdict import Verdict

_BACK_END = "p4c-bm2-ss"
_PROBE = """
path=$(command -v "$1") || exit 0
[ -z "$2" ] || path=$(dirname "$(realpath "$path")")/$2
[ -x "$path" ] || exit 0
realpath "$path"; "$path" --version 2>&1 | grep -i version; true
"""
_TOOLS = {"cc": "gcc", "cpp": "cpp", "taskset": "util-linux"}


@dataclass(frozen=True)
class P4cBm2(Compiler):
    name: str
    version: str
    path: str
    install: Install
    extra_options: frozenset[str]

    artifact = (PROGRAM, PRELOAD)
    evidence = (PROGRAM, P4INFO)
    alternative = "t4p4s.sh takes programs that are written for it, and p4c-dpdk those for the PSA"
    beside = ""  # What to run in place of the command, from the same folder.

    @property
    def driver(self) -> Bmv2Driver:
        return Bmv2Driver(self.install)

    @classmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        found = (await shell.script(_PROBE, name, cls.beside, on_node=True)).splitlines()
        if not found:
            lacking = f"{name}, with {cls.beside} beside it," if cls.beside else name
            raise base.missing(f"{lacking} is not on the PATH; it comes with p4c")
        tools = await base.locate(shell, list(_TOOLS), on_node=True)
        if packages := [package for tool, package in _TOOLS.items() if tool not in tools]:
            raise base.missing(f"{name} needs more packages: install {', '.join(packages)}")
        install = await Install.find(shell)
        version = f"{found[-1].removeprefix('Version').strip()}, BMv2 {install.version}"
        return cls(name, version, found[0], install, site.extra_options)

    async def identity(self, shell: Shell) -> str:
        return await base.fingerprint(shell, base.p4c_files(self.path), on_node=True)

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        return options.checked(self.name, words, self.extra_options)

    def plan(self, job: Job) -> CompilePlan:
        words = [*job.options, *(("--std", "p4-14") if job.main.endswith(".p4_14") else ())]
        argv = ("sh", f"{TOOLS}/bmv2/native/compile.sh", OUTPUT, self.path, *words, f"{SOURCES}/{job.main}")
        return CompilePlan(
            [Sandboxed(argv, cwd=SOURCES, readable=in_place(*base.p4c_files(self.path)), on_node=True)],
            tools=("bmv2",),
        )

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        if evidence[PROGRAM]:
            return Verdict(findings=findings.of(evidence[PROGRAM]))
        return Verdict() if evidence[P4INFO] else None  # p4c writes that before its back end begins.


class P4cDriver(P4cBm2):
    """For BMv2 the driver only runs the preprocessor and then p4c-bm2-ss, which can do both."""

    beside = _BACK_END
