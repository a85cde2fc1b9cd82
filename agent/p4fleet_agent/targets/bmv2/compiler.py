"""p4c-bm2-ss, by its own name or through the p4c driver's; and simple_switch, for what is compiled already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import orjson

from p4fleet_agent.errors import DeployError, InvalidEntry
from p4fleet_agent.hosts.sandbox import Sandboxed, in_place
from p4fleet_agent.hosts.shell import Shell
from p4fleet_agent.p4.p4info import P4Info
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.targets import base
from p4fleet_agent.targets.base import OUTPUT, P4INFO, SOURCES, TOOLS, CompilePlan, Compiler, Job, Site
from p4fleet_agent.targets.bmv2 import derived, findings, options, repairs
from p4fleet_agent.targets.bmv2.driver import ENTRIES, PRELOAD, PROGRAM, Bmv2Driver
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from p4fleet_agent.targets.bmv2.install import Install
from p4fleet_agent.targets.p4c import folding
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api.resources.conditions import Reason

_BACK_END = "p4c-bm2-ss"
_PROBE = """
path=$(command -v "$1") || exit 0
[ -z "$2" ] || path=$(dirname "$(realpath "$path")")/$2
[ -x "$path" ] || exit 0
realpath "$path"; "$path" --version 2>&1 | grep -i version; true
"""
_HAS_P4_14 = '"$1" --std p4-14 --version 2>&1 | grep -qi "illegal language" || echo yes'  # It is an option of p4c's build.
_BUILD_KIT = Sandboxed(("sh", f"{TOOLS}/bmv2/native/build-kit.sh"))  # With the agent's C compiler.
_TREE = "tree.json"  # Only of a program with a loop.
_STATES = "states.txt"  # What grep has found of the parser's in the source.
_NO_FAULT = folding.Folding(is_sound=True)
_ADVICE = {
    folding.WHAT: folding.ADVICE,
    findings.LOOP: "move it into an action, as p4c would run it only once here",
    findings.WIDE_ENTRY: "remove @hidden from the table, and give each key a @name and a bit<N> type",
}


@dataclass(frozen=True)
class P4cBm2(Compiler):
    name: str
    version: str
    shell: Shell
    path: str
    install: Install
    extra_options: frozenset[str]
    has_p4_14: bool = True
    folds: folding.Folding = _NO_FAULT
    libraries: tuple[str, ...] = ()

    artifact = (PROGRAM, PRELOAD)
    evidence = (PROGRAM, P4INFO, ENTRIES, _TREE, _STATES, folding.UNFOLDED)
    alternative = "t4p4s.sh takes programs that are written for it, and p4c-dpdk those for the PSA"
    beside = ""  # What to run in place of the command, from the same folder.

    @property
    def driver(self) -> Bmv2Driver:
        return Bmv2Driver(self.install)

    @classmethod
    async def detect(cls, name: str, site: Site) -> Self:
        found = (await site.shell.script(_PROBE, name, cls.beside)).splitlines()
        if not found:
            lacking = f"{name}, with {cls.beside} beside it," if cls.beside else name
            raise base.missing(f"{lacking} is not on the PATH; it comes with p4c")
        install = await _install(name, site)
        await site.require(name, {"cpp": "cpp", "awk": "mawk"})
        version = f"{found[-1].removeprefix('Version').strip()}, BMv2 {install.version}"
        has_p4_14 = bool(await site.shell.script(_HAS_P4_14, found[0]))
        version += "" if has_p4_14 else "; built without P4-14"
        folds = await folding.Folding.probe(site.shell, found[0])
        version, libraries = f"{version}; {folds}", await site.shell.library_folders(found[0])
        return cls(
            name, version, site.shell, found[0], install, site.extra_options, has_p4_14, folds, libraries
        )

    async def identity(self) -> str:
        return await self.shell.fingerprint(base.p4c_files(self.path))

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        return options.checked(self.name, words, self.extra_options)

    def plan(self, job: Job) -> CompilePlan:
        words = [*job.options, *(("--std", "p4-14") if job.main.endswith(".p4_14") else ())]
        if "p4-14" in words and not self.has_p4_14:
            raise DeployError(
                Reason.UNSUPPORTED,
                f"{self.name} was built without P4-14; use t4p4s.sh vsn=14, or a p4c that has it",
            )
        argv = ("sh", f"{TOOLS}/bmv2/native/compile.sh", OUTPUT, self.path, *words, f"{SOURCES}/{job.main}")
        tools = in_place(*base.p4c_files(self.path), *self.libraries)
        step = Sandboxed(argv, SOURCES, self.folds.environment, root=self.shell.root, tools=tools)
        return CompilePlan([step], tools=("bmv2", "p4c"), kit=_BUILD_KIT)

    def repaired(self, evidence: Mapping[str, str]) -> Mapping[str, str]:
        info = read_p4info(evidence[P4INFO]) if evidence[P4INFO] else P4Info(text="")
        return (
            {PROGRAM: repairs.repaired(evidence[PROGRAM], info, evidence[ENTRIES], evidence[_STATES])}
            if evidence[PROGRAM]
            else {}
        )

    def judge(self, evidence: Mapping[str, str]) -> Verdict | None:
        if evidence[PROGRAM]:
            folded = folding.findings(evidence[folding.UNFOLDED], propagates=True)
            return Verdict(
                findings=(*findings.of(evidence[PROGRAM]), *findings.loops(evidence[_TREE]), *folded)
            )
        return Verdict() if evidence[P4INFO] else None  # p4c writes that before its back end begins.

    def advice(self, verdict: Verdict) -> str:
        return "; ".join(dict.fromkeys(_ADVICE.get(each.what, self.alternative) for each in verdict.findings))


class P4cDriver(P4cBm2):
    """For BMv2 the driver only runs the preprocessor and then p4c-bm2-ss, which can do both."""

    beside = _BACK_END


class SimpleSwitch(P4cBm2):
    """Its source is the JSON, with its P4Info beside it or not."""

    suffix = ".json"

    @classmethod
    async def detect(cls, name: str, site: Site) -> Self:
        install = await _install(name, site)
        return cls(name, f"BMv2 {install.version}", site.shell, install.switch, install, site.extra_options)

    async def identity(self) -> str:
        return await self.shell.fingerprint([self.path])

    def options(self, words: Sequence[str], node_path: str | None, ports: Sequence[str]) -> tuple[str, ...]:
        for word in words:
            if word != "--no-p4" and not word.endswith(".json"):
                raise base.refused(
                    f'"{word}" is not allowed; p4fleet gives {self.name} its file and its ports'
                )
        return ()

    def plan(self, job: Job) -> CompilePlan:
        step = Sandboxed(("sh", f"{TOOLS}/bmv2/native/compile.sh", OUTPUT))
        return CompilePlan([step], keep={PROGRAM: job.main, P4INFO: P4INFO}, tools=("bmv2",), kit=_BUILD_KIT)

    def repaired(self, evidence: Mapping[str, str]) -> Mapping[str, str]:
        encoder = examined(evidence[PROGRAM], evidence[P4INFO])
        return {PROGRAM: encoder.program_text, P4INFO: encoder.p4info}


def examined(program: str, p4info: str) -> Bmv2Encoder:
    """Of a JSON from outside, once that is repaired. Raises DeployError unless it is one, and the P4Info is its own."""
    try:
        info = read_p4info(p4info) if p4info else derived.p4info_of(orjson.loads(program))
        encoder = Bmv2Encoder(repairs.repaired(program, info, ""), info.text, notifies=True)
        findings.of(encoder.program_text)
        encoder.own_lines()
    except orjson.JSONDecodeError as error:
        raise DeployError(
            Reason.COMPILE_ERROR, f"this is no JSON, as p4c-bm2-ss writes it: {error}"
        ) from None
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        StopIteration,
        RecursionError,
        InvalidEntry,
    ) as error:
        what = "a program of p4c-bm2-ss's" + (", or the P4Info is not its own" if p4info else "")
        raise DeployError(Reason.COMPILE_ERROR, f"this JSON is not {what} ({error!r:.200})") from None
    held = {table.name: table for table in encoder.info.tables}
    for table in info.tables:
        pairs = zip(table.keys, held.get(table.name, table).keys, strict=True)
        if not held or any(key.bits != own.bits and key.bits and not key.is_translated for key, own in pairs):
            raise DeployError(
                Reason.COMPILE_ERROR, f"the P4Info is not this JSON's: they differ in table {table}"
            )
    return encoder


async def _install(name: str, site: Site) -> Install:
    if Install not in site.found:
        install = await Install.find(site.shell)
        await site.require(name, {"taskset": "util-linux"})
        if not await site.agents.locate(["cc"]):
            raise base.missing(f"{name} needs a C compiler on the node, for p4fleet's own code: install gcc")
        site.found[Install] = install
    found: Install = site.found[Install]
    return found
