"""The store of images that this user's local clusters share. It outlasts them."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from p4fleet_agent.build.images.access import Access
from p4fleet_agent.build.images.pull import Progress
from p4fleet_agent.build.images.store import Store
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.wire import user_cache
from p4fleet_api.model import MIB
from p4fleet_api.resources.toolchain import OFFICIAL, Reference
from p4fleet_cli import toolchains
from p4fleet_cli.terminal import Failure, progress, search_path

_REFERENCE = Reference.parse(OFFICIAL)


def folder() -> Path:
    return Path(os.environ.get("P4FLEET_IMAGE_DIR") or user_cache() / "images").absolute()


@contextmanager
def _store() -> Iterator[Store]:
    with TemporaryDirectory(prefix="p4fleet-") as state:
        yield Store(LocalHost(search_path()), str(folder()), state)


def _lacks_p4c() -> bool:
    return not shutil.which("p4c-bm2-ss", path=search_path())


async def by_default() -> list[str]:
    """Those of P4FLEET_TOOLCHAINS; or else the P4 project's, if this machine has that and no p4c of its own."""
    if "P4FLEET_TOOLCHAINS" in os.environ or not (_lacks_p4c() and folder().exists()):
        return toolchains.checked([os.environ.get("P4FLEET_TOOLCHAINS", "")])
    with _store() as store:
        return [OFFICIAL] if await store.known(_REFERENCE) else []


async def offer() -> None:
    """Asks whether to fetch that image, if there is someone to ask."""
    if not _lacks_p4c() or await by_default():
        return
    access, once = Access(os.environ, {}), cache(progress.print)

    def tell(pull: Progress) -> None:
        once(toolchains.describe(OFFICIAL, pull.size, pull.fetched, pull.is_unpacking))

    progress.print(f"This machine has no p4c. The P4 project's image {OFFICIAL} has that, and BMv2.")
    with _store() as store:
        try:
            async with store.pull(_REFERENCE, tell) as pull:
                await pull.look_up(access)
        except HostError as error:
            return progress.print(f"It cannot be had now: {error}")
        megabytes = (pull.progress.size or 0) / MIB
        progress.print(f"It is {megabytes:.0f} MiB to fetch, and takes several times that on the disk.")
        if not (sys.stdin.isatty() and typer.confirm("Fetch it for the local cluster?", err=True)):
            return progress.print(f"To get it later, run `{toolchains.BRING_ONE}`.")
        try:
            await store.provide(_REFERENCE, None, access, tell)
        except HostError as error:
            raise Failure(f"cannot pull {OFFICIAL}: {error}") from None
