"""p4fleet-swxc: a .spec becomes a shared object, which our switch on DPDK's SWX pipeline loads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from p4fleet_agent.errors import HostError
from p4fleet_agent.sandbox import Sandboxed, in_place
from p4fleet_agent.tables.resolve import resolve
from p4fleet_agent.toolchains import base, swx_tables
from p4fleet_agent.toolchains.base import OUTPUT, SOURCES, Job, Plan, Shell, Site, Toolchain
from p4fleet_agent.toolchains.eal import ARTIFACT, Launch
from p4fleet_api.resources.program import TableEntry

_LIBRARY = "pipeline.so"
_PROBE = """
path=$(command -v "$1") || exit 0
realpath "$path"; "$path" --version; command -v cc
ldd "$(dirname "$(realpath "$path")")/p4fleet-swx" | awk '/librte_pipeline/ { print $3 }'
"""


@dataclass(frozen=True)
class Swxc(Toolchain):
    name: str
    version: str
    path: str
    depends_on: tuple[str, ...]
    extra_options: frozenset[str]

    suffix = ".spec"
    artifact = (_LIBRARY,)
    schema_file = "pipeline.spec"
    ready_line = "p4fleet-swx: forwarding on lcore"

    @classmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        try:
            path, version, cc, library = (await shell.script(_PROBE, name)).splitlines()
        except ValueError:
            raise base.missing(f"{name} is not built; run `p4fleet doctor --fix` on the node") from None
        if not library.startswith("/"):
            raise HostError(f"{name} was built for another DPDK; build it again")
        return cls(name, version, path, (cc, library), site.extra_options)

    @property
    def kit(self) -> str:
        return str(PurePosixPath(self.path).parent)

    async def identity(self, shell: Shell) -> str:
        return await base.fingerprint(shell, [self.kit, *self.depends_on], on_node=False)

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        for word in base.without_admins_options(words, self.extra_options):
            if not re.fullmatch(r"-O[0-3]|-g", word):
                allowed = ", ".join(["-O0 to -O3", "-g", *sorted(self.extra_options)])
                raise base.refused(
                    f'"{word}" is not allowed; {self.name} takes {allowed}, and p4fleet adds the files'
                )
        return tuple(words)

    def step(self, options: Sequence[str], spec: str) -> Sandboxed:
        argv = (self.path, *options, spec, "-o", f"{OUTPUT}/{_LIBRARY}")
        return Sandboxed(argv, cwd=SOURCES, readable=in_place(self.kit))

    def plan(self, job: Job) -> Plan:
        spec = f"{SOURCES}/{job.main}"
        return Plan([self.step(job.options, spec)], keep={self.schema_file: job.main})

    def entries(self, written: Sequence[TableEntry], schema: str, options: Sequence[str]) -> list[str]:
        return list(
            swx_tables.encode(resolve(written, swx_tables.read_tables(schema) if written else []), schema)
        )

    def launch(self, launch: Launch) -> Sandboxed:
        return launch.sandboxed(
            f"{self.kit}/p4fleet-swx",
            [f"{ARTIFACT}/{_LIBRARY}", *launch.devices],
            preload=f"{self.kit}/preload.so",
            readable=in_place(self.kit),
            on_node=False,
        )
