"""p4fleet-swxc: a .spec becomes a shared object, which our switch on DPDK's SWX pipeline loads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.targets import base, native
from p4fleet_agent.targets.base import OUTPUT, SOURCES, CompilePlan, Compiler, Job, Site
from p4fleet_agent.targets.swx.driver import LIBRARY, SPEC, SwxDriver
from p4fleet_agent.targets.swx.spec import oversized
from p4fleet_agent.targets.verdict import Finding, Verdict

_PROBE = """
path=$(command -v "$1") || exit 0
realpath "$path"; "$path" --version; command -v cc
kit=$(dirname "$(realpath "$path")")
ldd "$kit/p4fleet-swx" | awk '/librte_pipeline/ { print $3 }'
echo "$(cat "$kit/checksum" 2>/dev/null)"
"""


@dataclass(frozen=True)
class Swxc(Compiler):
    name: str
    version: str
    shell: Shell
    path: str
    cc: str
    dpdk_library: str
    extra_options: frozenset[str]

    suffix = ".spec"
    artifact = (LIBRARY,)
    evidence = (SPEC,)
    alternative = "make it smaller"

    @classmethod
    async def detect(cls, name: str, site: Site) -> Self:
        shell = site.shell if site.shell.root.image else site.agents
        try:
            path, version, cc, library, sources = (await shell.script(_PROBE, name)).splitlines()
        except ValueError:
            cure = (
                "is not in the image"
                if shell.root.image
                else "is not built; run `p4fleet doctor --fix` on the node"
            )
            raise base.missing(f"{name} {cure}") from None
        if not library.startswith("/"):
            raise HostError(f"{name} was built for another DPDK; build it again")
        if shell.root.image and sources != native.swx_checksum():
            raise base.missing(f"{name} is of another release of p4fleet; build the image again")
        return cls(name, version, shell, path, cc, library, site.extra_options)

    @property
    def kit(self) -> str:
        return str(PurePosixPath(self.path).parent)

    @property
    def driver(self) -> SwxDriver:
        return SwxDriver(self.kit, self.dpdk_library, self.shell.root)

    async def identity(self) -> str:
        return await self.shell.fingerprint([self.kit, self.cc, self.dpdk_library])

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        for word in base.without_admins_options(words, self.extra_options):
            if not re.fullmatch(r"-O[0-3]|-g", word):
                allowed = ", ".join(["-O0 to -O3", "-g", *sorted(self.extra_options)])
                raise base.refused(
                    f'"{word}" is not allowed; {self.name} takes {allowed}, and p4fleet adds the files'
                )
        return tuple(words)

    def step(self, options: Sequence[str], spec: str) -> Sandboxed:
        argv = (self.path, *options, spec, "-o", f"{OUTPUT}/{LIBRARY}")
        return Sandboxed(argv, cwd=SOURCES, root=self.shell.root, tools=in_place(self.kit))

    def plan(self, job: Job) -> CompilePlan:
        spec = f"{SOURCES}/{job.main}"
        return CompilePlan([self.step(job.options, spec)], keep={SPEC: job.main})

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        found = tuple(Finding(what=what, place=f"line {line}") for what, line in oversized(evidence[SPEC]))
        return Verdict(findings=found) if found else None
