"""t4p4s: its own script compiles, in a private view of the checkout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from p4fleet_agent.errors import DeployError
from p4fleet_agent.hosts.sandbox import SYSTEM_PATH, Sandboxed, in_place
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.ports.pci import is_pci
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import SCRATCH, SOURCES, TOOLS, CompilePlan, Compiler, Job, Site
from p4fleet_agent.targets.p4c import folding
from p4fleet_agent.targets.t4p4s import install
from p4fleet_agent.targets.t4p4s import options as t4p4s_options
from p4fleet_agent.targets.t4p4s.driver import T4p4sDriver
from p4fleet_agent.targets.t4p4s.install import Installation
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason

_NATIVE = f"{TOOLS}/t4p4s/native"
_CHECKOUT = "/t4p4s"
_USED = ("src", "examples/include", "meson.build.base", "opts_dpdk.cfg", "colours.cfg", "lights.cfg")
_NEEDS_VETHMODE = (22, 11)  # From this DPDK on, t4p4s's port settings for real NICs do not compile.
_CCACHE = {
    "CCACHE_DIR": f"{SCRATCH}/ccache",
    "CCACHE_MAXSIZE": "256M",
    "CCACHE_STATSLOG": "/tmp/ccache.log",
    "CCACHE_DEPEND": "1",
    "CCACHE_PCH_EXTSUM": "1",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
}


@dataclass(frozen=True)
class T4p4s(Compiler):
    name: str
    version: str
    shell: Shell
    installed: Installation
    extra_options: frozenset[str]

    artifact = ("switch", "switch.so", "preload.so")
    evidence = ("verdict.json", folding.UNFOLDED)
    alternative = "use p4c-bm2-ss, or for a PSA program p4c-dpdk"

    @property
    def driver(self) -> T4p4sDriver:
        return T4p4sDriver(self.installed)

    @classmethod
    async def detect(cls, name: str, site: Site) -> Self:
        installed = await install.find(name, site)
        return cls(name, installed.description, site.shell, installed, site.extra_options)

    @property
    def source_root(self) -> str:
        return self.shell.root.folder + self.installed.checkout

    async def identity(self) -> str:
        paths = [f"{self.installed.checkout}/{path}" for path in (self.name, "examples.cfg", *_USED)]
        files = await self.shell.fingerprint([*paths, *self.installed.depends_on])
        return digest(files, self.installed.environment, self.installed.rules_cfg)

    async def example(self, words: Sequence[str]) -> str | None:
        name = t4p4s_options.example_in(words)
        if name is None:
            return None
        script = 'cd "$1" && find examples -type f \\( -name "$2.p4" -o -name "$2.p4_14" \\)'
        paths = (await self.shell.script(script, self.installed.checkout, name)).splitlines()
        if len(paths) != 1:
            found = f"{len(paths)} examples" if paths else "no example"
            raise DeployError(
                Reason.SOURCE_MISSING, f'the node\'s t4p4s has {found} named "{name}"; use source.nodePath'
            )
        return paths[0]

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        options = list(t4p4s_options.checked(words, self.extra_options))
        if node_path:
            preset = t4p4s_options.from_examples_cfg(
                self.installed.examples_cfg, PurePosixPath(node_path).stem
            )
            replaced = {t4p4s_options.name_of(word) for word in options if "+=" not in word}
            options += [word for word in preset if t4p4s_options.name_of(word) not in replaced]
        given = set(map(t4p4s_options.name_of, options))
        if "model" not in given or "model=off" in options:
            raise base.refused("add model=v1model or model=psa")
        controller = t4p4s_options.controller_in(options)
        if controller and controller not in self.installed.controllers:
            raise base.refused(
                f"there is no controller {controller}; ctr may be off, {', '.join(self.installed.controllers)}"
            )
        if not controller:
            if any(t4p4s_options.name_of(word) == "ctrcfg" for word in words):
                raise base.refused("ctrcfg needs a controller, as in ctr=l2fwd")
            options = [word for word in options if t4p4s_options.name_of(word) != "ctrcfg"]
        if "vethmode" not in given and (
            self.installed.dpdk >= _NEEDS_VETHMODE or not all(map(is_pci, ports))
        ):
            options.append("vethmode")
        return tuple(options)

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        """native/describe.py has decided most."""
        if not evidence["verdict.json"]:
            return None
        described = Verdict.model_validate_json(evidence["verdict.json"])
        return Verdict(findings=(*described.findings, *folding.findings(evidence[folding.UNFOLDED])))

    def advice(self, verdict: Verdict) -> str:
        is_folded = all(each.what == folding.WHAT for each in verdict.findings)
        return folding.ADVICE if is_folded else self.alternative

    def data_files(self, options: Sequence[str]) -> list[str]:
        return t4p4s_options.controller_files_in(options)

    def plan(self, job: Job) -> CompilePlan:
        # One name and path for every program lets ccache hit, and keeps examples.cfg from applying by chance.
        program = "program.p4_14" if job.main.endswith(".p4_14") else "program.p4"
        rules = t4p4s_options.relevant_rules(self.installed.rules_cfg, job.options)
        files = {
            program: f'#include "{SOURCES}/{job.main}"\n',
            "rules.cfg": rules,
            "hosts": "127.0.0.1 localhost\n",
            "passwd": "root:x:0:0::/tmp:/bin/sh\n",
            "build/.keep": "",
            "utils/.keep": "",
        }
        tools = {
            **in_place(*self.installed.mounts),
            **{
                f"{_CHECKOUT}/{path}": f"{self.installed.checkout}/{path}"
                for path in (self.name, *_USED, *self.installed.utils)
            },
        }
        readable = {
            **{f"{_CHECKOUT}/{name}": f"{job.workdir}/{name}" for name in (program, "rules.cfg")},
            **{f"/etc/{name}": f"{job.workdir}/{name}" for name in ("hosts", "passwd")},
        }
        environment = self.installed.environment | _CCACHE
        environment |= {
            "PATH": f"{_NATIVE}:{SYSTEM_PATH}",
            "BASH_ENV": f"{_NATIVE}/shortcuts.bash",
            "PYTHON3": "python",  # A function of shortcuts.bash.
            "P4FLEET_PYTHON": environment["PYTHON3"],
            "PYTHONHASHSEED": "0",  # Or the same program would give other C each time.
            "ARCH_OPTS_FILE": "rules.cfg",
            "EXAMPLES_CONFIG_FILE": "/dev/null",
            "P4FLEET_TOOLCHAIN": job.identity,
            "P4FLEET_P4_OPTIONS": t4p4s_options.for_compiler(program, rules, job.options),
        }
        environment |= {"P4FLEET_DESPITE_FINDINGS": "1"} if job.despite_findings else {}

        def step(*argv: str) -> Sandboxed:
            writable = {
                f"{_CHECKOUT}/build": f"{job.workdir}/build",
                f"{_CHECKOUT}/src/utils": f"{job.workdir}/utils",
            }
            return Sandboxed(argv, _CHECKOUT, environment, readable, writable, self.shell.root, tools)

        controller = t4p4s_options.controller_in(job.options)
        extras = [controller, *self.data_files(job.options)] if controller else []
        steps = [
            step(f"./{self.name}", program, *job.options, "p4", "c"),
            step(f"{_NATIVE}/collect.sh", *extras),
        ]
        linking = (f"{_NATIVE}/build-kit.sh", environment["T4P4S_CC"], environment["T4P4S_LD"])
        return CompilePlan(
            steps,
            {name: text.encode() for name, text in files.items()},
            tools=("t4p4s", "dpdk", "p4c"),
            keep_going=True,
            kit=Sandboxed(linking, root=self.shell.root, tools=in_place(*self.installed.mounts)),
        )
