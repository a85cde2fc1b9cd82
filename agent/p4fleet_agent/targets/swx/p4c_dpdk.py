"""p4c-dpdk: P4 for the PSA becomes a .spec, is repaired, and goes on from there as with p4fleet-swxc."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import OUTPUT, SOURCES, TOOLS, CompilePlan, Compiler, Job, Shell, Site
from p4fleet_agent.targets.swx import judge
from p4fleet_agent.targets.swx.driver import SPEC, SwxDriver
from p4fleet_agent.targets.swx.swxc import Swxc
from p4fleet_agent.targets.verdict import Verdict

_WITH_VALUE = ("--arch", "--target", "--std", "--p4v", "--maxErrorCount", "-D", "-U")
_FLAGS = ("--Wdisable", "--Wwarn", "--Werror", "--loopsUnroll", "--parser-inline-opt", "--ndebug")
_NATIVE = f"{TOOLS}/swx/native"
_TOOLS = {"bwrap": "bubblewrap", "cpp": "cpp"}
_PROBE = 'path=$(command -v "$1") || exit 0; realpath "$path"; "$path" --version 2>&1 | grep -i version'


@dataclass(frozen=True)
class P4cDpdk(Compiler):
    name: str
    version: str
    path: str
    swx: Swxc
    extra_options: frozenset[str]

    artifact = Swxc.artifact
    evidence = judge.EVIDENCE
    alternative = "use p4c-bm2-ss, which takes programs for v1model"

    @property
    def driver(self) -> SwxDriver:
        return self.swx.driver

    @classmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        found = (await shell.script(_PROBE, name, on_node=True)).splitlines()
        if not found:
            raise base.missing(f"{name} is not on the PATH; it comes with p4c")
        tools = await base.locate(shell, list(_TOOLS), on_node=True)
        if packages := [package for tool, package in _TOOLS.items() if tool not in tools]:
            raise base.missing(f"{name} needs more packages: install {', '.join(packages)}")
        swx = await Swxc.detect("p4fleet-swxc", site, shell)
        return cls(
            name,
            f"{found[-1].removeprefix('Version').strip()}, {swx.version}",
            found[0],
            swx,
            site.extra_options,
        )

    async def identity(self, shell: Shell) -> str:
        return await base.fingerprint(
            shell, base.p4c_files(self.path), on_node=True
        ) + await self.swx.identity(shell)

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        rest = base.without_admins_options(words, self.extra_options)
        while rest:
            word = rest.pop(0)
            option = word[:2] if word.startswith(("-D", "-U")) else word.partition("=")[0]
            if option not in (*_WITH_VALUE, *_FLAGS):
                allowed = ", ".join([*_WITH_VALUE, *_FLAGS, *sorted(self.extra_options)])
                raise base.refused(
                    f'"{word}" is not allowed; {self.name} takes {allowed}, and p4fleet adds the files'
                )
            if word in _WITH_VALUE:
                if not rest or rest[0].startswith("-"):
                    raise base.refused(f"{word} needs a value")
                word = rest.pop(0)
            if not re.fullmatch(r"[-\w.,=]+", word, re.ASCII):  # p4c hands macros to a shell.
                raise base.refused(f'"{word}" may have only letters, digits and - _ . , =')
        return tuple(words) if any(word.startswith("--arch") for word in words) else ("--arch", "psa", *words)

    def plan(self, job: Job) -> CompilePlan:
        argv = (f"{_NATIVE}/translate.sh", self.path, *job.options, f"{SOURCES}/{job.main}")
        translate = Sandboxed(argv, cwd=SOURCES, readable=in_place(*base.p4c_files(self.path)), on_node=True)
        build = self.swx.step(("-include", f"{_NATIVE}/repairs.h"), f"{OUTPUT}/{SPEC}")
        return CompilePlan(
            [translate, replace(build, argv=(f"{_NATIVE}/repair.sh", *build.argv))], tools=("swx",)
        )

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        return judge.judge(evidence, self.driver)
