"""Unpacked images, by digest. The nodes of a local cluster share one store, so an image goes with its last user.

sha256-HEX/root/, image.json   an image; it appears whole, by a rename
sha256-HEX/users/NAME          a link into the state folder of each agent that uses it
partial-*/                     a pull under way, with its user
names/HASH                     what a name stood for when it was looked up
"""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from p4fleet_agent.build.images.access import Access
from p4fleet_agent.build.images.pull import Progress, Pull
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.local import LocalHost
from p4fleet_agent.hosts.processes import Processes, Record, new_id
from p4fleet_agent.hosts.sandbox import Root, Sandboxed
from p4fleet_api.model import Model, digest
from p4fleet_api.resources.toolchain import Reference
from p4fleet_api.server.tasks import uninterrupted

_TURN_SECONDS = 0.1
# Each gets STORE STATE first. A user has a new name if its state folder was deleted meanwhile.
_LOCKED = """
store=$1 state=$2; shift 2
mkdir -p -m 700 "$store" && cd "$store" && exec 9>lock && flock 9 || exit
user=$(find "$state" -maxdepth 1 -name 'image-user.*' | grep -m 1 . || mktemp -d "$state/image-user.XXXXXXXX") || exit
"""
_HELD = 'for image in sha256-*; do [ ! -e "$image/users/${user##*/}" ] || echo "$image"; done'
_BEGIN = 'mkdir -p -m 700 "$1" && mkdir "$1/users" "$1/scratch" && ln -s "$user" "$1/users/"'
_CLAIM = '[ ! -d "$1" ] || { ln -sfT "$user" "$1/users/${user##*/}" && cat "$1/image.json"; }'
_PUBLISH = 'rm -rf "$1/scratch" && { [ -d "$2" ] || mv -T "$1" "$2"; }'
# What a local cluster has left behind waits a month for the next one.
_SWEEP = """
for folder in sha256-* partial-*; do
    case " $* " in *" $folder "*) continue ;; esac
    [ -d "$folder" ] || continue
    is_due=$(rm -v "$folder/users/${user##*/}" 2>/dev/null || find "$folder" -maxdepth 0 -name 'partial-*')
    is_due=$is_due$(find "$folder/users" -maxdepth 0 -mtime +30)
    others=$(find -L "$folder/users" -mindepth 1 -maxdepth 1 -type d)
    [ -z "$is_due" ] || [ -n "$others" ] || mv "$folder" "$(mktemp -d trash-XXXXXXXX)"
done
ls -d trash-* 2>/dev/null; true
"""
_EMPTY_TRASH = "chmod -R u+rwX trash-*; rm -rf trash-*"


class _Image(Model):
    version: Literal[1] = 1
    environment: tuple[str, ...]


class _Name(Model):
    version: Literal[1] = 1
    digest: str
    pull_again: str | None
    stamp: str  # An archive's.


def _folder_of(image: str) -> str:
    return image.replace(":", "-")


class Store:
    def __init__(self, host: Host, folder: str, state: str) -> None:
        self._host = host
        self._folder = folder
        self._state = state
        self._processes = Processes(host, state)

    async def _locked(self, script: str, *arguments: str) -> str:
        return await self._host.script(_LOCKED + script, self._folder, self._state, *arguments)

    async def held(self) -> list[Root]:
        """The images that an earlier agent of this node used."""
        digests = [each.replace("-", ":") for each in (await self._locked(_HELD)).split()]
        return list(filter(None, [await self._claim(each) for each in digests]))

    async def _claim(self, image: str) -> Root | None:
        with suppress(ValidationError):
            record = _Image.model_validate_json(await self._locked(_CLAIM, _folder_of(image)))
            return Root(f"{self._folder}/{_folder_of(image)}/root", image, record.environment)
        return None

    def _name_file(self, reference: Reference) -> str:
        return f"{self._folder}/names/{digest(str(reference))}"

    async def _name(self, reference: Reference) -> _Name | None:
        with suppress(ValidationError):
            return _Name.model_validate_json(await self._host.read(self._name_file(reference)))
        return None

    async def known(self, reference: Reference) -> Root | None:
        """What the name last stood for, if that is still here."""
        name = await self._name(reference)
        image = reference.digest or (name and name.digest)
        return await self._claim(image) if image else None

    async def provide(
        self, reference: Reference, pull_again: str | None, access: Access, tell: Callable[[Progress], None]
    ) -> Root:
        """A name is looked up again only for another `pull_again`, or another file. Raises HostError."""
        async with self._turn(reference):
            name, stamp = await self._name(reference), await self._stamp(reference)
            is_current = name and pull_again in (None, name.pull_again) and stamp in ("", name.stamp)
            if (is_current or reference.digest) and (root := await self.known(reference)):
                return root
            async with self.pull(reference, tell) as pull:
                image = await pull.look_up(access)
                if not await self._claim(image):
                    await pull.fetch()
                    record = _Image(environment=pull.environment).model_dump_json()
                    await self._host.write(f"{pull.folder}/image.json", record.encode(), sync=True)
                    await self._locked(_PUBLISH, pull.folder, _folder_of(image))
            name = _Name(digest=image, pull_again=pull_again, stamp=stamp)
            await self._host.write(self._name_file(reference), name.model_dump_json(by_alias=True).encode())
            if root := await self._claim(image):
                return root
            raise HostError(f"{self._folder}/{_folder_of(image)} is damaged; delete it")

    async def _stamp(self, reference: Reference) -> str:
        paths = [] if reference.registry else reference.repository.split(":")[1:2]
        return (
            " ".join(f"{each.size} {each.modified}" for each in await self._host.stamps(paths, on_node=True))
            if paths
            else ""
        )

    @asynccontextmanager
    async def pull(self, reference: Reference, tell: Callable[[Progress], None]) -> AsyncIterator[Pull]:
        """Nothing of it is left afterwards, unless it was published."""
        partial = f"partial-{new_id()}"
        try:
            await self._locked(_BEGIN, partial)
            yield Pull(self._host, self._processes, f"{self._folder}/{partial}", reference, tell)
        finally:
            with suppress(HostError):
                await uninterrupted(self._discard(partial))

    async def _discard(self, partial: str) -> None:
        if await self._locked('[ ! -d "$1" ] || mv -v "$1" "trash-$1"', partial):
            await self._empty_trash()

    @asynccontextmanager
    async def _turn(self, reference: Reference) -> AsyncIterator[None]:
        """So that of the agents that share the store, only one fetches. That of an SSH host is not shared."""
        if not isinstance(self._host, LocalHost):
            yield
            return
        await self._locked("mkdir -p names")
        with Path(f"{self._name_file(reference)}.lock").open("w") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(_TURN_SECONDS)
            yield

    async def keep_only(self, images: Collection[str]) -> None:
        """No pull may be under way."""
        if await self._locked(_SWEEP, *map(_folder_of, images)):
            await self._empty_trash()

    async def _empty_trash(self) -> None:
        """It may take longer than a command is given."""
        command = Sandboxed(("sh", "-c", _EMPTY_TRASH), "/store", writable={"/store": self._folder})
        await self._processes.run(command, f"{self._folder}/removal.log", Record(uid="pull"), ["nice"])
