"""t4p4s: its own script compiles, in a private view of the checkout; we launch the binary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Self

from p4fleet_agent.errors import DeployError
from p4fleet_agent.sandbox import SYSTEM_PATH, Sandboxed, in_place
from p4fleet_agent.tables.resolve import resolve
from p4fleet_agent.tables.schema import invalid
from p4fleet_agent.toolchains import base, t4p4s_install, t4p4s_options, t4p4s_tables
from p4fleet_agent.toolchains.base import SCRATCH, SOURCES, TOOLS, Job, Plan, Shell, Site, Toolchain
from p4fleet_agent.toolchains.eal import ARTIFACT, Launch, is_pci, probe_order
from p4fleet_agent.toolchains.t4p4s_install import Installation
from p4fleet_api.model import digest
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.program import TableEntry

_CHECKOUT = "/t4p4s"
_USED = ("src", "examples/include", "meson.build.base", "opts_dpdk.cfg", "colours.cfg", "lights.cfg")
_NEEDS_VETHMODE = (22, 11)  # From this DPDK on, t4p4s's port settings for real NICs do not compile.
_CCACHE = {
    "CCACHE_DIR": f"{SCRATCH}/ccache",
    "CCACHE_MAXSIZE": "256M",
    "CCACHE_DEPEND": "1",
    "CCACHE_PCH_EXTSUM": "1",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
}


@dataclass(frozen=True)
class T4p4s(Toolchain):
    name: str
    version: str
    installed: Installation
    extra_options: frozenset[str]

    artifact = ("switch", "preload.so")
    schema_file = "tables.json"
    ready_line = "entering main loop on lcore"
    polls = True

    @classmethod
    async def detect(cls, name: str, site: Site, shell: Shell) -> Self:
        installed = await t4p4s_install.find(name, site, shell)
        return cls(name, installed.description, installed, site.extra_options)

    @property
    def source_root(self) -> str:
        return self.installed.checkout

    async def identity(self, shell: Shell) -> str:
        paths = [f"{self.source_root}/{path}" for path in (self.name, *_USED)]
        files = await base.fingerprint(shell, [*paths, *self.installed.depends_on], on_node=True)
        return digest(files, self.installed.environment, self.installed.rules_cfg)

    async def example(self, words: Sequence[str], shell: Shell) -> str | None:
        name = t4p4s_options.example_in(words)
        if name is None:
            return None
        script = 'cd "$1" && find examples -type f \\( -name "$2.p4" -o -name "$2.p4_14" \\)'
        paths = (await shell.script(script, self.source_root, name, on_node=True)).splitlines()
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
        if "model" not in given:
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

    def data_files(self, options: Sequence[str]) -> list[str]:
        return t4p4s_options.controller_files_in(options)

    def entries(self, written: Sequence[TableEntry], schema: str, options: Sequence[str]) -> list[str]:
        if not written:
            return []
        if given := next((word for word in options if t4p4s_options.name_of(word) == "ctr"), None):
            raise invalid(
                f"a switch has one controller, so tableEntries cannot go with {given}; remove one of them"
            )
        if not schema:
            raise invalid("the program's tables could not be read; see `p4fleet logs`")
        return list(t4p4s_tables.encode(resolve(written, t4p4s_tables.read_tables(schema))))

    def must_relaunch(self, old_entries: Sequence[str] | None, new_entries: Sequence[str]) -> str | None:
        removes = old_entries is None or t4p4s_tables.removes_keys(old_entries, new_entries)
        return "t4p4s cannot delete an entry, nor change one that matches by prefix" if removes else None

    def warnings(self, options: Sequence[str], ports: Sequence[str], cores: int) -> list[str]:
        if "vethmode" in options and cores > 1 and any(map(is_pci, ports)):
            return [
                "vethmode turns RSS off, so one core gets all frames of a PCI port; DPDK 22.03 does not need it"
            ]
        return []

    def plan(self, job: Job) -> Plan:
        # One name and path for every program lets ccache hit, and keeps examples.cfg from applying by chance.
        program = "program.p4_14" if job.main.endswith(".p4_14") else "program.p4"
        files = {
            program: f'#include "{SOURCES}/{job.main}"\n',
            "rules.cfg": t4p4s_options.relevant_rules(self.installed.rules_cfg, job.options),
            "hosts": "127.0.0.1 localhost\n",
            "passwd": "root:x:0:0::/tmp:/bin/sh\n",
            "build/.keep": "",
            "utils/.keep": "",
        }
        readable = {
            **in_place(*self.installed.mounts),
            **{
                f"{_CHECKOUT}/{path}": f"{self.source_root}/{path}"
                for path in (self.name, *_USED, *self.installed.utils)
            },
            **{f"{_CHECKOUT}/{name}": f"{job.workdir}/{name}" for name in (program, "rules.cfg")},
            **{f"/etc/{name}": f"{job.workdir}/{name}" for name in ("hosts", "passwd")},
        }
        environment = self.installed.environment | _CCACHE
        environment |= {
            "PATH": f"{TOOLS}/t4p4s:{SYSTEM_PATH}",
            "BASH_ENV": f"{TOOLS}/t4p4s/shortcuts.bash",
            "ARCH_OPTS_FILE": "rules.cfg",
            "EXAMPLES_CONFIG_FILE": "/dev/null",
            "P4FLEET_TOOLCHAIN": job.identity,
        }

        def step(*argv: str) -> Sandboxed:
            writable = {
                f"{_CHECKOUT}/build": f"{job.workdir}/build",
                f"{_CHECKOUT}/src/utils": f"{job.workdir}/utils",
            }
            return Sandboxed(argv, _CHECKOUT, environment, readable, writable, on_node=True)

        controller = t4p4s_options.controller_in(job.options)
        extras = [controller, *self.data_files(job.options)] if controller else []
        steps = [
            step(f"./{self.name}", program, *job.options, "p4", "c"),
            step(f"{TOOLS}/t4p4s/collect.sh", *extras),
        ]
        return Plan(steps, {name: text.encode() for name, text in files.items()}, keep_going=True)

    def launch(self, launch: Launch) -> Sandboxed:
        names = [port.name for port in launch.ports]
        if names != probe_order(names):
            order = ", ".join(probe_order(names))
            raise DeployError(
                Reason.PORT_ORDER, f"t4p4s numbers ports as DPDK finds them; list them as {order}"
            )
        ports, cores = range(len(names)), range(len(launch.cpus))
        queues = ",".join(f"({port},{core},{core})" for port in ports for core in cores)
        command = launch.sandboxed(
            f"{ARTIFACT}/switch",
            ["-p", hex((1 << len(names)) - 1), "--config", queues],
            preload=f"{ARTIFACT}/preload.so",
            readable={},
            on_node=True,
            all_drivers=any(option.startswith("x_crypto") for option in launch.options),
        )
        if not t4p4s_options.controller_in(launch.options):
            return command
        # native/t4p4s/control.c starts it. It wants a port number, which is not used.
        files = (f"{ARTIFACT}/ctrcfg-{n}" for n in range(len(self.data_files(launch.options))))
        return replace(
            command,
            env={**command.env, "P4FLEET_CONTROLLER": " ".join([f"{ARTIFACT}/controller", "1", *files])},
        )
