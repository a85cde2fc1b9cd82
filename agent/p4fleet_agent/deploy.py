"""Takes one state of a program's spec to an artifact, and again whenever its source changes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial

from p4fleet_agent import fetch
from p4fleet_agent.cache import Artifact
from p4fleet_agent.compile import ALONE, Request
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.latency import Stopwatch
from p4fleet_agent.machine import Machine
from p4fleet_agent.report import Report
from p4fleet_agent.source import Source
from p4fleet_agent.supervise import Supervisor, Target
from p4fleet_agent.toolchains.base import Toolchain
from p4fleet_api import names
from p4fleet_api.kube.client import Api
from p4fleet_api.model import digest
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import COMPILED, Reason
from p4fleet_api.resources.program import P4Program, Release

_RETRY_SECONDS = 2
# By recipe and scope. They outlive a deploy, so that what has failed is not compiled twice.
Failures = dict[tuple[str, str], DeployError]


@dataclass
class Deploy:
    api: Api
    machine: Machine
    program: P4Program
    report: Report
    supervisor: Supervisor
    stopwatch: Stopwatch
    failures: Failures

    async def run(self) -> None:
        await self._retrying(self._follow_source)

    async def _retrying(self, attempt: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await attempt()
            except DeployError as error:
                self._fail(error)
                if not error.may_pass:
                    return
                if error.reason == Reason.DISK_FULL:
                    with suppress(HostError):
                        await self.machine.cache.trim(0)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_source(self) -> None:
        try:
            command = CompilerCommand.parse(self.program.spec.compiler_command)
        except ValueError as error:
            raise DeployError(Reason.COMMAND_REFUSED, str(error)) from None
        toolchain = self.machine.toolchain(command.compiler)
        example = await toolchain.example(command.options, self.machine.host)
        source = self.program.spec.source
        node_path = example or (source.node_path if source else None)
        options = toolchain.options(command.options, node_path, self.program.status.ports or ())

        build: asyncio.Task[None] | None = None
        seen = ""
        async with aclosing(self._versions(toolchain, node_path)) as versions, asyncio.TaskGroup() as group:
            async for version in versions:
                mark = version.hash if isinstance(version, Source) else str(version)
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

    def _versions(self, toolchain: Toolchain, node_path: str | None) -> fetch.Versions:
        metadata, source = self.program.metadata, self.program.spec.source
        if node_path:
            return fetch.node_path(self.machine.host, self.machine.source_roots, node_path)
        if source and source.config_map_ref:
            return fetch.config_map(self.api, metadata.namespace, source.config_map_ref)
        if source and source.inline:
            return fetch.inline(toolchain.suffix, source.inline)
        raise DeployError(Reason.SOURCE_MISSING, f"give spec.source: {toolchain.name} has no examples")

    async def _build(self, command: CompilerCommand, options: tuple[str, ...], source: Source) -> None:
        program, machine, metadata = self.program, self.machine, self.program.metadata
        toolchain = machine.toolchain(command.compiler)
        source = await fetch.with_data_files(
            source, toolchain.data_files(options), machine.host, toolchain.source_root
        )
        recipe = digest(command.compiler, command.options, source.hash)
        attempt = (recipe, self._scope())
        if attempt in self.failures:
            raise self.failures[attempt]
        status = self.report.status
        good, ports = status.last_good, tuple(program.status.ports or ())
        if (
            good
            and self.supervisor.switch
            and (good.generation, good.recipe) == (metadata.generation, recipe)
        ):
            # Nothing was asked for, so a new agent or a new toolchain leaves the switch alone.
            if not status.holds(COMPILED, metadata.generation):
                self._set(True, Reason.CACHE_HIT, "this is what runs")
            return self.supervisor.want(Target(good, ports, stopwatch=self.stopwatch))

        log = machine.logs(metadata.uid).compile
        request = Request(metadata.uid, self._scope(), toolchain, options, source, program.cache_hint, log)
        try:
            artifact, cache_hit = await machine.compiler.artifact(request, self._on_miss)
        except DeployError as error:
            if not error.may_pass:
                self.failures.clear()
                self.failures[attempt] = error
            raise
        entries = await self._store_entries(toolchain, artifact)
        self.stopwatch.lap(cache_hit)
        if cache_hit:
            self._set(True, Reason.CACHE_HIT, f"{machine.name} had the artifact")
        else:
            self._set(True, Reason.COMPILED, f"compiled with {toolchain.name} ({toolchain.version})")
            machine.look_soon()
        if not program.spec.suspend:
            release = Release(
                generation=metadata.generation,
                source_hash=source.hash,
                recipe=recipe,
                artifact=artifact.key,
                resources=program.spec.resources,
                entries=entries,
            )
            self.supervisor.want(Target(release, ports, artifact, self.stopwatch))

    def _scope(self) -> str:
        """Namespaces share nothing: a compile can run a user's code, and could poison what it may write."""
        metadata = self.program.metadata
        match metadata.annotations.get(names.CACHE, "use").strip().lower():
            case "use":
                return metadata.namespace
            case "bypass":
                return f"{ALONE}{metadata.uid}"
        raise DeployError(Reason.COMMAND_REFUSED, f"annotation {names.CACHE} must be bypass or use")

    async def _store_entries(self, toolchain: Toolchain, artifact: Artifact) -> str:
        schema = await self.machine.host.read(f"{artifact.files}/{toolchain.schema_file}")
        written = self.program.spec.table_entries or ()
        lines = toolchain.entries(written, schema.decode(errors="replace"), artifact.manifest.options)
        files, good = self.machine.entries(self.program.metadata.uid), self.report.status.last_good
        name = await files.store(lines)
        if good and good.entries != name:
            await files.prune(name, good.entries, await files.current() or name)
        return name

    def _on_miss(self) -> None:
        compiled = self.report.status.condition(COMPILED)
        # While those are tried again, the condition should not flicker.
        if not compiled or compiled.reason not in (Reason.DISK_FULL, Reason.HOST_ERROR):
            self._set(False, Reason.COMPILING, f"compiling on {self.machine.name}")

    def _fail(self, error: DeployError) -> None:
        self._set(False, error.reason, str(error).replace(fetch.INLINE, self.program.metadata.name))
        if not self.program.spec.suspend:
            self.supervisor.fall_back(
                tuple(self.program.status.ports or ()), self.program.spec.resources.cores
            )

    def _set(self, holds: bool, reason: Reason, message: str) -> None:
        generation = self.program.metadata.generation
        self.report.set(observed_generation=generation)
        self.report.condition(COMPILED, holds, reason, message, generation)
