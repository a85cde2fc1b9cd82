"""Takes one state of a program's spec to an artifact, and again whenever its source changes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from p4fleet_agent.build import fetch
from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.build.compile import ALONE, Request
from p4fleet_agent.build.source import Source
from p4fleet_agent.errors import DeployError, HostError, only_deploy_errors
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program.goal import Built
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.steps import MAX_BACK_OFF, Halt
from p4fleet_agent.program.supervisor import Supervisor
from p4fleet_agent.state.program_state import ProgramState
from p4fleet_agent.state.pushed import Pushed
from p4fleet_agent.targets.base import P4INFO, Compiler
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api import names
from p4fleet_api.kube.client import Api
from p4fleet_api.model import digest
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import COMPILED, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_spec import COMPILED_JSON
from p4fleet_api.resources.program_status import Release

_RETRY_SECONDS = 2
# They outlive a deploy, so that what has failed is not compiled twice.
Failures = dict[str, DeployError]


class _Recipe(NamedTuple):
    command: CompilerCommand
    options: tuple[str, ...]
    source: Source

    @property
    def hash(self) -> str:
        return digest(self.command.compiler, self.command.options, self.source.whole_hash)

    def with_program(self, pushed: Pushed) -> "_Recipe":
        files = {"pushed.json": pushed.program, P4INFO: pushed.p4info}
        source = Source("pushed.json", files, digest(files), self.source.entries)
        return _Recipe(CompilerCommand.parse(COMPILED_JSON), (), source)


@dataclass
class Deploy:
    api: Api
    machine: Machine
    program: P4Program
    report: Report
    supervisor: Supervisor
    state: ProgramState
    stopwatch: Stopwatch
    failures: Failures
    _written: _Recipe | None = None  # What the manifest says now.
    _building: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def run(self) -> None:
        await self._retrying(self._follow_source)

    async def _retrying(self, attempt: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                with only_deploy_errors():
                    return await attempt()
            except DeployError as error:
                self._fail(error)
                if not error.is_transient:
                    return
                if error.reason == Reason.DISK_FULL:
                    with suppress(HostError):
                        await self.machine.cache.trim(0)
                await asyncio.sleep(MAX_BACK_OFF if error.reason == Reason.INTERNAL_ERROR else _RETRY_SECONDS)

    async def _follow_source(self) -> None:
        try:
            command = CompilerCommand.parse(self.program.spec.compiler_command)
        except ValueError as error:
            raise DeployError(Reason.COMMAND_REFUSED, str(error)) from None
        compiler, _ = self._choose(command)
        example = await compiler.example(command.options)
        source = self.program.spec.source
        node_path = example or (source.node_path if source else None)
        virtual = ["virtual"] if self.program.spec.virtual_ports else []
        options = compiler.options(command.options, node_path, [*(self.program.status.ports or ()), *virtual])

        versions = self._sources(compiler, node_path)
        if entries_from := self.program.spec.entries_from:
            namespace = self.program.metadata.namespace
            versions = fetch.with_entries(versions, self.api, namespace, entries_from.config_map_ref)
        build: asyncio.Task[None] | None = None
        seen = ""
        async with aclosing(versions), asyncio.TaskGroup() as group:
            async for version in versions:
                mark = version.whole_hash if isinstance(version, Source) else str(version)
                if mark == seen or (seen and isinstance(version, HostError)):
                    continue
                seen = mark
                if build:  # What comes next is a deploy of its own, not more waiting for this one.
                    build.cancel()
                    await asyncio.wait([build])
                    self.stopwatch = Stopwatch()
                if isinstance(version, Source):
                    build = group.create_task(self._retrying(partial(self._build, command, options, version)))
                else:
                    self._fail(version)

    def _choose(self, command: CompilerCommand) -> tuple[Compiler, str | None]:
        return self.machine.toolchains.choose(command.compiler, self.program.spec.toolchain)

    def _sources(self, compiler: Compiler, node_path: str | None) -> fetch.Versions:
        metadata, spec = self.program.metadata, self.program.spec
        if node_path:
            roots = filter(None, [compiler.source_root, *self.machine.source_roots])
            return fetch.node_path(self.machine.host, list(dict.fromkeys(roots)), node_path)
        if spec.source and spec.source.config_map_ref:
            entries = spec.entries_from.config_map_ref if spec.entries_from else None
            return fetch.config_map(self.api, metadata.namespace, spec.source.config_map_ref, entries)
        if spec.source and spec.source.inline:
            return fetch.inline(compiler.suffix, spec.source.inline)
        if compiler.name == COMPILED_JSON:
            return fetch.nothing()
        raise DeployError(Reason.SOURCE_MISSING, f"give spec.source: {compiler.name} has no examples")

    async def _build(self, command: CompilerCommand, options: tuple[str, ...], source: Source) -> None:
        goal, generation = self.supervisor.goal, self.program.metadata.generation
        compiler, _ = self._choose(command)
        async with self._building:
            source = await fetch.with_data_files(
                source, compiler.data_files(options), self.machine.host, compiler.source_root
            )
            recipe = self._written = _Recipe(command, options, source)
            if pushed := await self._still_pushed(recipe):
                recipe = recipe.with_program(pushed)
            elif not source.main:
                waiting = "no source is given, so a P4Runtime client must push the pipeline"
                self._set(False, Reason.WAITING_FOR_PIPELINE, waiting)
                return goal.want_instead(Halt(Reason.WAITING_FOR_PIPELINE, waiting, generation))
            good, ports = self.supervisor.last_good, tuple(self.program.status.ports or ())
            unchanged = good and (good.generation, good.recipe, good.ports) == (
                generation,
                recipe.hash,
                ports,
            )
            if good and unchanged and self.supervisor.runs_last_good:
                # Nothing was asked for, so a new agent or a new compiler leaves the switch alone.
                if not self.report.status.holds(COMPILED, generation):
                    self._set(True, Reason.CACHE_HIT, "this is what runs")
                return goal.want(Built(good, self.stopwatch))
            built, reason, message = await self._built(recipe, self._on_miss)
            self._set(True, reason, message)
            if not self.program.spec.suspend:
                goal.want(built)

    def _mark(self, written: _Recipe) -> str:
        """With no source, there is nothing for an edit to go back to."""
        return digest(self.program.metadata.generation, written.hash) if written.source.main else ""

    async def _still_pushed(self, written: _Recipe) -> Pushed | None:
        pushed = await self.state.pushed.load()
        if pushed and pushed.over != self._mark(written):
            await self.state.cookie.forget()
            await self.state.pushed.store(None)
            return None
        return pushed

    async def push(self, pushed: Pushed, afresh: bool) -> None:
        """Returns once it forwards, or raises DeployError and leaves all as it was."""
        async with self._building:
            if self._written is None or self.program.spec.suspend:
                raise DeployError(Reason.SUSPENDED, "the program is suspended, or its manifest is at fault")
            self.stopwatch = Stopwatch()
            built, reason, _ = await self._built(self._written.with_program(pushed), lambda: None)
            self.state.afresh = built.release.id if afresh else None
            try:
                await self.supervisor.goal.try_once(built)
            finally:
                self.state.afresh = None
            self._set(True, reason, "a client has pushed the pipeline")
            await self.state.pushed.store(pushed.but(over=self._mark(self._written)))

    async def _built(self, recipe: _Recipe, on_miss: Callable[[], None]) -> tuple[Built, Reason, str]:
        """With what Compiled should say."""
        spec, machine, generation = self.program.spec, self.machine, self.program.metadata.generation
        (compiler, image), despite_findings = self._choose(recipe.command), self._only_warns()
        with machine.toolchains.kept_for(lambda: [image]):
            artifact, cache_hit = await self._artifact(compiler, recipe, despite_findings, on_miss)
        warning = self._check_verdict(compiler, artifact.manifest.verdict, despite_findings)
        warning += "".join(f"\n{self._with_own_name(each)}" for each in artifact.manifest.warnings)
        release = Release(
            generation=generation,
            source_hash=recipe.source.whole_hash,
            recipe=recipe.hash,
            artifact=artifact.key,
            resources=spec.resources,
            entries=await self._store_entries(artifact, recipe.source),
            ports=tuple(self.program.status.ports or ()),
            first_port=spec.first_port or 0,
            virtual_ports=spec.virtual_ports or 0,
            pushed=recipe is not self._written or None,
            toolchain=image,
        )
        self.stopwatch.lap(cache_hit)
        built = Built(release, self.stopwatch, artifact)
        if cache_hit:
            return built, Reason.CACHE_HIT, f"{machine.name} had the artifact{warning}"
        machine.ports.look_soon.set()
        return built, Reason.COMPILED, f"compiled with {compiler.name} ({compiler.version}){warning}"

    async def _artifact(
        self, compiler: Compiler, recipe: _Recipe, despite_findings: bool, on_miss: Callable[[], None]
    ) -> tuple[Artifact, bool]:
        _, options, source = recipe
        uid, scope = self.program.metadata.uid, self._scope()
        attempt = digest(
            compiler.name, compiler.shell.root.image, options, source.hash, scope, despite_findings
        )
        if attempt in self.failures:
            raise self.failures[attempt]
        log = self.machine.logs(uid).compile
        request = Request(
            uid, scope, compiler, options, source, self.program.cache_hint, log, despite_findings
        )
        try:
            return await self.machine.builder.artifact(request, on_miss)
        except DeployError as error:
            if not error.is_transient:
                self.failures.clear()
                self.failures[attempt] = error
            raise

    def _check_verdict(self, compiler: Compiler, verdict: Verdict, despite_findings: bool) -> str:
        """Returns what to add to Compiled's message."""
        if not verdict.findings:
            return ""
        said = self._with_own_name(verdict.describe(compiler.name, compiler.advice(verdict)))
        if verdict.refuses(despite_findings):
            raise DeployError(Reason.UNSUPPORTED, said)
        self.report.event(Reason.UNSUPPORTED, said, warning=True)
        return f". Warning: {said}"

    def _only_warns(self) -> bool:
        choice = self.program.metadata.annotations.get(names.UNSUPPORTED, "refuse").strip().lower()
        if choice not in ("warn", "refuse"):
            raise DeployError(
                Reason.COMMAND_REFUSED, f"annotation {names.UNSUPPORTED} must be warn or refuse"
            )
        return choice == "warn"

    def _scope(self) -> str:
        """Namespaces share nothing: a compile can run a user's code, and could poison what it may write."""
        metadata = self.program.metadata
        match metadata.annotations.get(names.CACHE, "use").strip().lower():
            case "use":
                return metadata.namespace
            case "bypass":
                return f"{ALONE}{metadata.uid}"
        raise DeployError(Reason.COMMAND_REFUSED, f"annotation {names.CACHE} must be bypass or use")

    async def _store_entries(self, artifact: Artifact, source: Source) -> str:
        encoder, good = await self.machine.toolchains.encoder(artifact), self.supervisor.last_good
        name = await self.state.manifests.store(artifact.key, encoder, self.program.spec, source.entries)
        if good and good.entries != name:
            running = (each.release.entries for each in self.machine.switches.of(self.program.metadata.uid))
            await self.state.manifests.prune([name, good.entries, *running])
        return name

    def _on_miss(self) -> None:
        compiled = self.report.status.condition(COMPILED)
        # While those are tried again, the condition should not flicker.
        if not compiled or compiled.reason not in (
            Reason.DISK_FULL,
            Reason.HOST_ERROR,
            Reason.INTERNAL_ERROR,
        ):
            self._set(False, Reason.COMPILING, f"compiling on {self.machine.name}")

    def _fail(self, error: DeployError) -> None:
        self._set(False, error.reason, self._with_own_name(str(error)))
        if not self.program.spec.suspend:
            self.supervisor.goal.want_instead(None)

    def _with_own_name(self, message: str) -> str:
        return message.replace(fetch.INLINE, self.program.metadata.name)

    def _set(self, holds: bool, reason: Reason, message: str) -> None:
        generation = self.program.metadata.generation
        self.report.set(observed_generation=generation)
        self.report.condition(COMPILED, holds, reason, message, generation)
