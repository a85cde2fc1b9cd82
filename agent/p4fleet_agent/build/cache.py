"""Artifacts by content, and the compilers' own caches, within a size limit.

cache/KEY/manifest.json, compile.log, files/    an artifact; it appears whole, by a rename
scratch/NAMESPACE/                              ccache, precompiled headers and meson's plans
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from weakref import WeakValueDictionary

from pydantic import ValidationError

from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import FileStamp, Host
from p4fleet_agent.targets.verdict import Verdict
from p4fleet_api.model import Model

_MAX_HINTS = 100
_CHECKSUMS = 'cd "$1/files" 2>/dev/null && cksum -- * 2>&1; true'
# A compiler could leave a link to any file of the node, so only plain files stay.
_ONLY_FILES = (
    'cd "$1/files" && find . -mindepth 1 -maxdepth 1 ! -type f -exec rm -rf {} + && chmod a-s . && cksum -- *'
)
# It runs beside a launch, so it starts no process for each entry.
_SIZES = """
cd "$1" || exit
{ stat -c 'time %Y %n' cache/*/ scratch/*/; du -sk cache/*/ scratch/*/ | sed 's/^/size /'; } 2>/dev/null; true
"""
_MANIFESTS = """
cd "$1/cache" 2>/dev/null || exit 0
for key in $(ls -tr); do echo "$key $(head -c 65536 "$key/manifest.json" | tr -d '\\n')"; done
"""


class Manifest(Model):
    version: Literal[2] = 2
    compiler: str
    options: tuple[str, ...]
    hint: str
    checksums: str = ""
    verdict: Verdict = Verdict()
    warnings: tuple[str, ...] = ()  # The compiler's.
    native: str = ""  # The version of p4fleet's own code in it.
    image: str | None = None  # The digest of its toolchain, unless that is the node's own.

    @property
    def file_names(self) -> list[str]:
        """Of those that a switch could want."""
        return re.findall(r"^\d+ \d+ (\w[-\w.]*)$", self.checksums, re.MULTILINE | re.ASCII)


class Pin:
    """The cache deletes nothing that someone holds a pin for."""


@dataclass(frozen=True)
class Artifact:
    key: str
    pin: Pin
    folder: str
    manifest: Manifest

    @property
    def files(self) -> str:
        return f"{self.folder}/files"

    @property
    def log(self) -> str:
        return f"{self.folder}/compile.log"


class Cache:
    def __init__(self, host: Host, root: str, size: int) -> None:
        self._host = host
        self._root = root
        self._size = size
        self._pins: WeakValueDictionary[str, Pin] = WeakValueDictionary()
        self._evicting = asyncio.Lock()
        self._hints: dict[str, str] = {}  # To keys, oldest first.
        self._intact: dict[str, list[FileStamp]] = {}  # By key, the files as they were when last checksummed.

    @property
    def hints(self) -> list[str]:
        return sorted(list(self._hints)[-_MAX_HINTS:])

    def note(self, hint: str, key: str) -> None:
        self._hints.pop(hint, None)
        self._hints[hint] = key
        if len(self._hints) > _MAX_HINTS:
            del self._hints[next(iter(self._hints))]

    def pin(self, name: str) -> Pin:
        """For an artifact's key, or a scope's scratch folder."""
        return self._pins.setdefault(name, Pin())

    def scratch(self, scope: str) -> str:
        return f"{self._root}/scratch/{scope}"

    async def open(self) -> None:
        for line in (await self._host.script(_MANIFESTS, self._root)).splitlines():
            key, _, text = line.partition(" ")
            with suppress(ValidationError):
                self.note(Manifest.model_validate_json(text).hint, key)

    async def load(self, key: str) -> Artifact | None:
        """None unless it is there and every byte is as it was stored."""
        folder, pin = f"{self._root}/cache/{key}", self.pin(key)
        async with self._evicting:  # One that began before the pin must be over before we look.
            pass
        try:
            manifest = Manifest.model_validate_json(await self._host.read(f"{folder}/manifest.json"))
        except ValidationError:
            return None
        if not await self._is_intact(key, folder, manifest):
            return None
        with suppress(HostError):  # The folder's time says when it was last used.
            await self._host.write(f"{folder}/used", b"")
        return Artifact(key, pin, folder, manifest)

    async def _is_intact(self, key: str, folder: str, manifest: Manifest) -> bool:
        """Files that nothing has touched since they were checksummed are not read again."""
        stamps = await self._host.stamps([f"{folder}/files"])
        if stamps != self._intact.get(key) and manifest.checksums != await self._host.script(
            _CHECKSUMS, folder
        ):
            return False
        self._intact[key] = stamps
        return True

    async def store(self, key: str, built: str, manifest: Manifest, log: str) -> Artifact:
        """Moves the folder `built`, with the artifact in its files/, into the cache."""
        folder = f"{self._root}/cache/{key}"
        manifest = manifest.but(checksums=await self._host.script(_ONLY_FILES, built))
        await self._host.write(f"{built}/manifest.json", manifest.model_dump_json(by_alias=True).encode())
        publish = 'tail -c 1M "$3" >"$1/compile.log" && mkdir -p "${2%/*}" && rm -rf "$2" && mv "$1" "$2"'
        await self._host.script(publish, built, folder, log)
        self._intact[key] = await self._host.stamps([f"{folder}/files"])
        return Artifact(key, self.pin(key), folder, manifest)

    async def trim(self, size: int | None = None) -> None:
        """Deletes what was used longest ago."""
        said = await self._host.script(_SIZES, self._root)
        times, sizes = (
            {path: int(number) for number, path in re.findall(rf"^{what} (\d+)\s(\S+)/$", said, re.MULTILINE)}
            for what in ("time", "size")
        )
        async with self._evicting:
            total, doomed = 0, []
            for _, path in sorted(((time, path) for path, time in times.items()), reverse=True):
                total += sizes.get(path, 0) * 1024
                if (
                    total > (self._size if size is None else size)
                    and path.partition("/")[2] not in self._pins
                ):
                    doomed.append(path)
            if doomed:
                self._hints = {hint: key for hint, key in self._hints.items() if f"cache/{key}" not in doomed}
                self._intact = {
                    key: each for key, each in self._intact.items() if f"cache/{key}" not in doomed
                }
                await self._host.script('cd "$1" && shift && rm -rf "$@"', self._root, *doomed)
