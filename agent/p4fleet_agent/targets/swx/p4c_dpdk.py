"""p4c-dpdk: P4 for the PSA becomes a .spec, and goes on from there as with p4fleet-swxc."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from p4fleet_agent.sandbox import Sandboxed, in_place
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import OUTPUT, P4INFO, SOURCES, Compiler, Job, Plan, Shell, Site
from p4fleet_agent.targets.swx.driver import SPEC, SwxDriver
from p4fleet_agent.targets.swx.swxc import Swxc

_WITH_VALUE = ("--arch", "--target", "--std", "--p4v", "--maxErrorCount", "-D", "-U")
_FLAGS = ("--Wdisable", "--Wwarn", "--Werror", "--loopsUnroll", "--parser-inline-opt", "--ndebug")
# P4Runtime cannot describe every valid program.
_WITH_P4INFO = f'"$@" --p4runtime-files {OUTPUT}/{P4INFO} >/tmp/said 2>&1 && cat /tmp/said || exec "$@"'
_PROBE = 'path=$(command -v "$1") || exit 0; realpath "$path"; "$path" --version 2>&1 | grep -i version'


@dataclass(frozen=True)
class P4cDpdk(Compiler):
    name: str
    version: str
    path: str
    swx: Swxc
    extra_options: frozenset[str]

    artifact = Swxc.artifact

    @property
    def driver(self) -> SwxDriver:
        return self.swx.driver

    @classmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        found = (await shell.script(_PROBE, name, on_node=True)).splitlines()
        if not found:
            raise base.missing(f"{name} is not on the PATH; it comes with p4c")
        swx = await Swxc.detect("p4fleet-swxc", site, shell)
        return cls(
            name,
            f"{found[-1].removeprefix('Version').strip()}, {swx.version}",
            found[0],
            swx,
            site.extra_options,
        )

    @property
    def _files(self) -> list[str]:
        """The binary, and where it looks for core.p4: in a build tree, or installed."""
        folders = PurePosixPath(self.path).parents[:3]
        return [
            self.path,
            *(str(folder / below) for folder in folders for below in ("p4include", "share/p4c")),
        ]

    async def identity(self, shell: Shell) -> str:
        return await base.fingerprint(shell, self._files, on_node=True) + await self.swx.identity(shell)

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

    def plan(self, job: Job) -> Plan:
        spec = f"{OUTPUT}/{SPEC}"
        argv = ("sh", "-c", _WITH_P4INFO, "p4c", self.path, *job.options, f"{SOURCES}/{job.main}", "-o", spec)
        translate = Sandboxed(argv, cwd=SOURCES, readable=in_place(*self._files), on_node=True)
        return Plan([translate, self.swx.step((), spec)])
