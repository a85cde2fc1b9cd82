"""p4c-dpdk: its tree of a PSA or PNA program becomes C and a .spec, which p4fleet-swxc builds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import OUTPUT, P4INFO, SOURCES, TOOLS, CompilePlan, Compiler, Job, Site
from p4fleet_agent.targets.p4c import folding
from p4fleet_agent.targets.swx import const_entries
from p4fleet_agent.targets.swx.driver import SPEC, SwxDriver
from p4fleet_agent.targets.swx.swxc import Swxc
from p4fleet_agent.targets.swx.translation import unsupported
from p4fleet_agent.targets.swx.translation.program import translate
from p4fleet_agent.targets.verdict import Verdict

_WITH_VALUE = ("--arch", "--target", "--std", "--p4v", "--maxErrorCount", "-D", "-U")
_FLAGS = ("--Wdisable", "--Wwarn", "--Werror", "--loopsUnroll", "--parser-inline-opt", "--ndebug")
_SWXC = "p4fleet-swxc"
_NATIVE = f"{TOOLS}/swx/native"
_ACCEPTED, _TREE = "accepted", "tree.json"  # native/translate.sh writes them.
_CODE, _VERDICT = "program.c", "verdict.json"
_PROBE = 'path=$(command -v "$1") || exit 0; realpath "$path"; "$path" --version 2>&1 | grep -i version'


@dataclass(frozen=True)
class P4cDpdk(Compiler):
    name: str
    version: str
    shell: Shell
    path: str
    swx: Swxc
    extra_options: frozenset[str]
    folds: folding.Folding
    libraries: tuple[str, ...]

    artifact = Swxc.artifact
    evidence = (_ACCEPTED, _TREE, folding.UNFOLDED, P4INFO, SPEC, const_entries.FILE, _CODE, _VERDICT)
    alternative = "write what its message names in another way"

    @property
    def driver(self) -> SwxDriver:
        return self.swx.driver

    @classmethod
    async def detect(cls, name: str, site: Site) -> Self:
        found = (await site.shell.script(_PROBE, name)).splitlines()
        if not found:
            raise base.missing(f"{name} is not on the PATH; it comes with p4c")
        await site.require(name, {"cpp": "cpp", "awk": "mawk"})
        try:
            swx = await Swxc.detect(_SWXC, site)
        except DeployError:  # The P4 project's image has no DPDK.
            swx = await Swxc.detect(_SWXC, replace(site, shell=site.agents))
        folds = await folding.Folding.probe(site.shell, found[0])
        version = f"{found[-1].removeprefix('Version').strip()}, {swx.version}; {folds}"
        libraries = await site.shell.library_folders(found[0])
        return cls(name, version, site.shell, found[0], swx, site.extra_options, folds, libraries)

    async def identity(self) -> str:
        p4c = await self.shell.fingerprint(base.p4c_files(self.path))
        return p4c + await self.swx.identity()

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
        tools = in_place(*base.p4c_files(self.path), *self.libraries)
        check = Sandboxed(argv, SOURCES, self.folds.environment, root=self.shell.root, tools=tools)
        build = self.swx.step(("-O2", f"-I{_NATIVE}", "-include", f"{OUTPUT}/{_CODE}"), f"{OUTPUT}/{SPEC}")
        return CompilePlan([check], tools=("swx", "p4c"), after_repair=(build,))

    def repaired(self, evidence: Mapping[str, str]) -> Mapping[str, str]:
        if not evidence[_TREE]:
            return {}
        made = translate(evidence[_TREE], evidence[P4INFO])
        verdict = Verdict(
            findings=(*made.findings, *folding.findings(evidence[folding.UNFOLDED]))
        ).model_dump_json()
        return {SPEC: made.spec, _CODE: made.code, const_entries.FILE: made.entries, _VERDICT: verdict}

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        if evidence[_TREE]:
            return Verdict.model_validate_json(evidence[_VERDICT])
        return Verdict() if evidence[_ACCEPTED] else None

    def advice(self, verdict: Verdict) -> str:
        return unsupported.advice(verdict)
