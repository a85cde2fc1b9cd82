"""A machine's toolchains: the images that its admin has listed, in that order, and then its own installation."""

import asyncio
import logging
import os
import time
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.build.compilers import NODES_OWN, Toolchain, examine
from p4fleet_agent.build.images.access import Access
from p4fleet_agent.build.images.pull import Progress
from p4fleet_agent.build.images.store import Store
from p4fleet_agent.errors import DeployError, FilesLost, HostError, only_deploy_errors
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.sandbox import Root
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.settings import Settings
from p4fleet_agent.targets.base import Compiled, Compiler
from p4fleet_api.resources.conditions import Reason
from p4fleet_api.resources.node import NodeSpec
from p4fleet_api.resources.toolchain import OWN, Reference, ToolchainStatus
from p4fleet_api.server.tasks import ends_within

log = logging.getLogger(__name__)
ReadSecret = Callable[[str, str], Awaitable[str]]  # From its name and a key. Raises HostError.
_MAX_FILE = 64 << 20
_LOOK_SECONDS = 5
_TRUST_SECONDS = 600  # Not every change to a toolchain leaves a sign.
_FIRST_BACK_OFF, _MAX_BACK_OFF = 10, 300  # As a kubelet's.


@dataclass
class _Listed:
    """One of the admin's names."""

    asked: tuple[str | None, tuple[str, ...]]  # pullAgain and the Secrets, for which it is pulled.
    image: str = ""  # The digest that it stands for.
    progress: Progress = field(default_factory=Progress)
    failure: str | None = None
    due: float | None = 0  # When to try. None once it is pulled.
    back_off: float = _FIRST_BACK_OFF
    pull: asyncio.Task[None] | None = None


class Toolchains:
    def __init__(
        self,
        node: str,
        host: Host,
        store: Store,
        settings: Settings,
        read_secret: ReadSecret,
        on_change: Callable[[], None],
    ) -> None:
        self._node = node
        self._host = host
        self._store = store
        self._settings = settings
        self._read_secret = read_secret
        self._on_change = on_change
        self._spec = NodeSpec()
        self._own, self._trusted_until = Toolchain(NODES_OWN), 0.0
        self._images: dict[str, Toolchain] = {}  # By digest. A user may keep one that is not listed.
        self._listed: dict[str, _Listed] = {}
        self._users: list[Callable[[], Iterable[str | None]]] = []
        self._changed = asyncio.Event()

    def configure(self, spec: NodeSpec) -> None:
        self._spec, self._trusted_until = spec, 0
        self._changed.set()

    @contextmanager
    def kept_for(self, user: Callable[[], Iterable[str | None]]) -> Iterator[None]:
        """Meanwhile no image is removed that `user` names, by name and digest."""
        self._users.append(user)
        try:
            yield
        finally:
            self._users.remove(user)

    def _in_order(self) -> Iterator[tuple[str, Toolchain]]:
        yield from ((name, self._images[each.image]) for name, each in self._listed.items() if each.image)
        yield OWN, self._own

    def choose(self, compiler: str, wanted: str | None) -> tuple[Compiler, str | None]:
        """With its image, by name and digest."""
        lacks = f"it has no toolchain {wanted}"
        for name, toolchain in self._in_order():
            status = toolchain.status(name)
            if wanted is None or str(Reference.parse(wanted)) in status.names:
                if compiler in toolchain.found:
                    return toolchain.found[compiler], status.image
                lacks = toolchain.lack_of(compiler)
        raise DeployError(Reason.COMPILER_MISSING, f"{self._node} cannot run {compiler}: {lacks}")

    def maker_of(self, artifact: Artifact) -> Compiler:
        manifest = artifact.manifest
        if manifest.image is None:
            return self.choose(manifest.compiler, OWN)[0]
        if manifest.image not in self._images:
            raise FilesLost
        if compiler := (toolchain := self._images[manifest.image]).found.get(manifest.compiler):
            return compiler
        raise DeployError(Reason.COMPILER_MISSING, toolchain.lack_of(manifest.compiler))

    async def encoder(self, artifact: Artifact | None) -> Encoder:
        if artifact is None:
            raise FilesLost
        driver, read = self.maker_of(artifact).driver, partial(self._host.read, limit=_MAX_FILE)
        files = {
            name: (await read(f"{artifact.files}/{name}")).decode(errors="replace") for name in driver.reads
        }
        return driver.encoder(Compiled(artifact.manifest.options, files))

    @property
    def source_roots(self) -> list[str]:
        found = (compiler for _, each in self._in_order() for compiler in each.found.values())
        return [each.source_root for each in found if each.source_root]

    @property
    def versions(self) -> dict[str, str]:
        """Of each compiler, in the first toolchain that has it."""
        return dict(ChainMap(*(each.status(name).compilers for name, each in self._in_order())))

    @property
    def lacking(self) -> dict[str, str]:
        found = self.versions
        return {name: lacks for name, lacks in self._own.lacking.items() if name not in found}

    def status(self) -> list[ToolchainStatus]:
        """Empty on a node that has only its own."""
        listed = []
        for name, each in self._listed.items():
            status = self._images[each.image].status(name) if each.image else ToolchainStatus(name=name)
            if each.due is not None:
                at_work = "Unpacking" if each.progress.is_unpacking else "Pulling"
                status = status.but(state="Failed" if each.failure else at_work, message=each.failure)
                status = status.but(size=each.progress.size, fetched=each.progress.fetched)
            listed.append(status.but(pull_again=each.asked[0]))
        return [*listed, self._own.status(OWN)] if listed else []

    async def open(self) -> None:
        """Takes over the images of the last agent. It asks no registry."""
        self._follow_spec()
        for root in await self._store.held():
            await self._add(root)
        for name, listed in self._listed.items():
            if known := await self._store.known(Reference.parse(name)):
                listed.image = await self._add(known)

    async def survey(self) -> None:
        """An image never changes, but it may need the node's C compiler or SWX switch."""
        earlier = self._own if time.monotonic() < self._trusted_until else None
        if not earlier:
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
        own = await self._examine(self._own.root, earlier)
        await self._host.run("true")  # A host that has gone away meanwhile has lost no compiler.
        if own.status(OWN) != self._own.status(OWN):
            self._images |= {image: await self._examine(each.root) for image, each in [*self._images.items()]}
        self._own = own

    async def _examine(self, root: Root, earlier: Toolchain | None = None) -> Toolchain:
        return await examine(self._host, root, self._settings, self._spec, earlier)

    async def _add(self, root: Root) -> str:
        if root.image not in self._images:
            self._images[root.image] = await self._examine(root)
        return root.image

    def _follow_spec(self) -> None:
        spec, settings, before = self._spec, self._settings, self._listed
        secrets = tuple(
            settings.image_pull_secrets if spec.image_pull_secrets is None else spec.image_pull_secrets
        )
        names = (() if spec.ssh else settings.toolchains) if spec.toolchains is None else spec.toolchains
        asked, self._listed = (spec.pull_again, secrets), {}
        for name in (each for each in names if each != OWN):
            old = before.get(name)
            self._listed[name] = (
                old if old and old.asked == asked else _Listed(asked, old.image if old else "")
            )
        for name, old in before.items():
            if old.pull and self._listed.get(name) is not old:
                old.pull.cancel()

    def _in_use(self) -> set[str]:
        named = {name.partition("@")[2] for user in self._users for name in user() if name}
        return self._images.keys() & {*named, *(each.image for each in self._listed.values())}

    async def run(self) -> None:
        """Pulls what is listed, and removes what nothing uses."""
        kept: set[str] | None = None
        pulls: set[asyncio.Task[None]] = set()
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                self._follow_spec()
                used = self._in_use()
                if used != kept and not (pulls := {each for each in pulls if not each.done()}):
                    self._images = {each: self._images[each] for each in used}
                    with suppress(HostError):
                        await self._store.keep_only(used)
                        kept = used
                for name, each in self._listed.items():
                    if each.due is not None and each.due <= time.monotonic() and not each.pull:
                        each.pull = group.create_task(self._pull(name, each))
                        pulls.add(each.pull)
                        kept = None  # Even one that is cancelled may have brought its image.
                if self._changed.is_set() or await ends_within(_LOOK_SECONDS, self._changed.wait()):
                    self._on_change()

    async def _pull(self, name: str, listed: _Listed) -> None:
        pull_again, secrets = listed.asked
        environment: Mapping[str, str] = {} if self._spec.ssh else os.environ
        access = Access(
            environment, {each: partial(self._read_secret, each, ".dockerconfigjson") for each in secrets}
        )

        def tell(progress: Progress) -> None:
            listed.progress = progress
            listed.failure = None if progress.fetched else listed.failure
            self._on_change()

        try:
            with only_deploy_errors():
                root = await self._store.provide(Reference.parse(name), pull_again, access, tell)
                listed.image = await self._add(root)
            listed.due = listed.failure = None
        except DeployError as error:
            log.warning("pulling %s for %s: %s", name, self._node, error)
            listed.failure, listed.due = str(error), time.monotonic() + listed.back_off
            listed.back_off = min(2 * listed.back_off, _MAX_BACK_OFF)
        listed.pull, listed.progress = None, Progress()
        self._changed.set()
