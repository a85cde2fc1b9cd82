"""From source to artifact: out of the cache, or by running the compiler's steps in sandboxes."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from p4fleet_agent.build.cache import Artifact, Cache, Manifest, Pin
from p4fleet_agent.build.diagnosis import diagnosis, warnings
from p4fleet_agent.build.kits import Kits
from p4fleet_agent.build.source import Source
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.logs import heading
from p4fleet_agent.hosts.processes import Processes, Record
from p4fleet_agent.hosts.sandbox import Sandboxed
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets import native
from p4fleet_agent.targets.base import KIT, OUTPUT, SCRATCH, SOURCES, TOOLS, Compiler, Job
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api.model import MIB, digest
from p4fleet_api.resources.conditions import Reason

_MAX_FILE = 256 * MIB  # For any one file that a compiler writes, its log included.
ALONE = "_"  # Begins the scope of a program that bypasses the caches. No namespace does.
_LOW_DISK_KIB = 32 * 1024
_CRASH = "Compiler Bug"
_OUT_OF_MEMORY = ("out of memory", "cannot allocate", "memoryerror", "bad_alloc", "memory exhausted")


@dataclass(frozen=True)
class Request:
    uid: str
    scope: str  # Programs of one scope share artifacts and compiler caches.
    compiler: Compiler
    options: tuple[str, ...]
    source: Source
    hint: str
    log: str
    despite_findings: bool


@dataclass
class _Turns:
    """Of the equal programs that want one artifact at the same time."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    failures: dict[bool, tuple[DeployError, bytes]] = field(
        default_factory=dict
    )  # By despite_findings; with its log.


class Builder:
    def __init__(self, host: Host, root: str, cache: Cache, kits: Kits, settings: Settings) -> None:
        self._host = host
        self._root = root
        self._processes = Processes(host, root)
        self._cache = cache
        self._kits = kits
        self._settings = settings
        self._jobs = asyncio.Semaphore(settings.compile_jobs)
        self._turns: WeakValueDictionary[str, _Turns] = WeakValueDictionary()
        self._chores: set[asyncio.Task[None]] = set()

    async def artifact(self, request: Request, on_miss: Callable[[], None]) -> tuple[Artifact, bool]:
        """Also says whether it was cached. Of equal programs, one compiles and the others wait."""
        compiler = request.compiler
        identity = digest(await compiler.identity(), native.version(), native.code_version())
        image = compiler.shell.root.image
        key = digest(request.scope, compiler.name, image, request.options, request.source.hash, identity)
        turns = self._turns.setdefault(key, _Turns())
        if turns.lock.locked():
            on_miss()
        else:
            turns.failures.clear()
        async with turns.lock:
            artifact = cached = await self._cache.load(key)
            if artifact is None:
                on_miss()
                artifact = await self._compile_once(request, key, identity, turns)
        self._cache.note(request.hint, key)
        if cached:
            with suppress(HostError):  # A full disk need not stop a cached deploy.
                log = heading("cached; it was compiled as follows") + await self._host.read(cached.log)
                await self._host.write(request.log, log)
        return artifact, cached is not None

    async def _compile_once(self, request: Request, key: str, identity: str, turns: _Turns) -> Artifact:
        """Those that have waited for a compile that failed get its error."""
        if failure := turns.failures.get(request.despite_findings):
            await self._host.write(request.log, failure[1])
            raise DeployError(failure[0].reason, str(failure[0]))
        try:
            async with self._jobs:
                return await self._compile(request, key, identity)
        except DeployError as error:
            if not error.is_transient:
                turns.failures[request.despite_findings] = error, await self._host.read(request.log)
            raise

    async def _compile(self, request: Request, key: str, identity: str) -> Artifact:
        workdir, scratch = f"{self._root}/work/{uuid.uuid4().hex}", self._cache.scratch(request.scope)
        plan = request.compiler.plan(
            Job(request.options, request.source.main, workdir, identity, request.despite_findings)
        )
        files = {f"source/{name}": text.encode() for name, text in request.source.files.items()}
        files |= {
            f"tools/{name}": text for name, text in native.files().items() if name.startswith(plan.tools)
        }
        files |= plan.files
        files |= {
            f"built/files/{kept}": files[f"source/{name}"]
            for kept, name in plan.keep.items()
            if name in request.source.files
        }
        readable = {SOURCES: f"{workdir}/source", TOOLS: f"{workdir}/tools"}
        readable |= {KIT: await self._kits.built(plan.kit, identity)} if plan.kit else {}
        writable = {OUTPUT: f"{workdir}/built/files", SCRATCH: scratch, "/tmp": f"{workdir}/tmp"}
        pins = [self._cache.pin(key), self._cache.pin(request.scope)]

        async def run(steps: Sequence[Sandboxed]) -> None:
            for step in steps:
                step = replace(
                    step, readable={**readable, **step.readable}, writable={**writable, **step.writable}
                )
                if not await self._run(step, request) and not plan.keep_going:
                    break

        try:
            await self._host.write(request.log, heading(f"compiling {request.source.main}"))
            await self._host.unpack(files, workdir, *writable.values())
            async with asyncio.timeout(self._settings.compile_seconds):
                await run(plan.steps)
                verdict = await self._judge(request.compiler, writable[OUTPUT])
                if verdict and not verdict.refuses(request.despite_findings):
                    await run(plan.after_repair)
            made = (
                await self._host.script('find "$1" -type f -size +0 -printf "%f\\n"', writable[OUTPUT])
            ).split()
            if not set(request.compiler.artifact) <= set(made):
                raise await self._failure(request, verdict)
            manifest = Manifest(
                compiler=request.compiler.name,
                options=request.options,
                hint=request.hint,
                native=native.version(),
                image=request.compiler.shell.root.image or None,
                verdict=verdict or Verdict(),
                warnings=warnings((await self._host.read(request.log)).decode(errors="replace")),
            )
            return await self._cache.store(key, f"{workdir}/built", manifest, request.log)
        except TimeoutError:
            message = f"the compile took more than {self._settings.compile_seconds:g} s (the agent's --compile-seconds)"
            raise DeployError(Reason.COMPILE_LIMIT, message) from None
        finally:
            chore = asyncio.create_task(self._tidy(workdir, request.scope, pins))
            self._chores.add(chore)
            chore.add_done_callback(self._chores.discard)

    async def _run(self, step: Sandboxed, request: Request) -> bool:
        settings = self._settings
        # The timeout here is for a compile whose agent has died.
        limits = ["timeout", "--foreground", "-s", "KILL", f"{settings.compile_seconds + 5:g}", "prlimit"]
        limits += [f"--as={settings.compile_memory}", f"--fsize={_MAX_FILE}", "--core=0", "--"]
        await self._host.write(request.log, f"$ {step}\n".encode(), append=True)
        return await self._processes.run(step, request.log, Record(uid=request.uid), limits)

    async def _judge(self, compiler: Compiler, output: str) -> Verdict | None:
        evidence = {
            name: (await self._host.read(f"{output}/{name}", limit=_MAX_FILE)).decode(errors="replace")
            for name in compiler.evidence
        }
        # What stays in the artifact is checksummed before every launch.
        if not evidence:
            return None
        spent = set(evidence) - {*compiler.artifact, *compiler.driver.reads}
        # The compiler could have left a link where a repair is first written.
        await self._host.run(
            "rm", "-f", *(f"{output}/{name}" for name in (*spent, *(f"{each}.new" for each in evidence)))
        )
        for name, text in (repaired := await asyncio.to_thread(compiler.repaired, evidence)).items():
            await self._host.write(f"{output}/{name}", text.encode())
        return await asyncio.to_thread(compiler.judge, {**evidence, **repaired})

    async def _failure(self, request: Request, verdict: Verdict | None) -> DeployError:
        compiler = request.compiler
        free = await self._host.script('df --output=avail -k "$1" | tail -n 1', self._root)
        if int(free) < _LOW_DISK_KIB:
            return HostError(f"No space left in {self._root}")
        said = diagnosis((await self._host.read(request.log)).decode(errors="replace"))
        if any(sign in said.lower() for sign in _OUT_OF_MEMORY):
            limit = f"{self._settings.compile_memory // MIB} MiB (the agent's --compile-memory)"
            return DeployError(Reason.COMPILE_LIMIT, f"the compile needs more than {limit}: {said}")
        if verdict and verdict.refuses(request.despite_findings):
            return DeployError(Reason.UNSUPPORTED, verdict.describe(compiler.name, compiler.advice(verdict)))
        if verdict:
            known = (
                verdict.describe(compiler.name, compiler.advice(verdict))
                if verdict.findings
                else compiler.alternative
            )
            return DeployError(
                Reason.UNSUPPORTED,
                f"the program is valid P4, but {compiler.name} fails on it; {known}\n{said}",
            )
        if _CRASH in said:
            advice = "write what it names in another way, or try another p4c"
            return DeployError(Reason.UNSUPPORTED, f"p4c has crashed on the program; {advice}\n{said}")
        return DeployError(Reason.COMPILE_ERROR, said or "the compiler made no switch; see `p4fleet logs`")

    async def _tidy(self, workdir: str, scope: str, pins: list[Pin]) -> None:
        """What this compile has just made or used is not what should go."""
        with suppress(HostError):
            await self._host.run(
                "rm", "-rf", workdir, *([self._cache.scratch(scope)] if scope.startswith(ALONE) else [])
            )
            await self._cache.trim()
        pins.clear()
