"""One pull, in a folder of its own. Each tool runs in a sandbox that can write nowhere else.

FOLDER/scratch/   skopeo's home, the layers as they came, and the log
FOLDER/root/      the image's files
"""

import asyncio
import hashlib
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, Field, ValidationError

from p4fleet_agent.build.images import symlinks
from p4fleet_agent.build.images.access import Access
from p4fleet_agent.errors import HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.logs import tail_of
from p4fleet_agent.hosts.processes import Processes, Record
from p4fleet_agent.hosts.sandbox import Root, Sandboxed, in_place
from p4fleet_api.model import MIB
from p4fleet_api.resources.toolchain import Reference
from p4fleet_api.server.tasks import until_first_ends

PACKAGES = ("skopeo", "umoci")
_SPARE_BYTES = 256 * MIB  # Of the disk, for the node's programs.
_NICE = ("nice", "-n", "10")
_LOOK_SECONDS, _STALL_SECONDS = 0.5, 300
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}  # Others have one name.
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")  # Docker and containerd ask no TLS of it.
_LAYOUT = "oci:/scratch/layout:image"
_SKOPEO = '[ ! -e environment ] || . ./environment; exec skopeo --tmpdir /scratch "$@" >answer'
# Without --rootless it would make devices, and give files away.
_UNPACK = """
umoci --log=error raw unpack --rootless --image scratch/layout:image root && rm -rf scratch/layout && cd root &&
    chmod -R u+rwX,ug-s . && rm -rf proc dev tmp && mkdir proc dev tmp
"""
# The image is read-only from then on, and Python would compile BMv2's modules at each launch.
_PRECOMPILE = "python3 -m compileall -q /usr/local/lib/python3* >/dev/null 2>&1; true"
_ADVICE = {
    "no space left|quota exceeded": "it is too large for the disk; free some space",
    "for architecture": "it has no variant for this machine's architecture",
    "manifest unknown|name unknown": "there is no such image; check its name and tag",
    "unauthorized|denied|authentication|invalid username": "the registry refuses it; check its name, or give a pull secret",
    "unexpected EOF|did not match|mismatch|invalid (tar )?header|corrupt|checksum": "it is damaged or cut short",
    "dial tcp|proxyconnect": "the registry cannot be reached; check its name, and the node's proxy or mirror",
}


class _Platform(BaseModel):
    architecture: str = ""
    os: str = ""


class _Descriptor(BaseModel):
    digest: str = Field(pattern="^sha256:[0-9a-f]{64}$")
    size: int = 0
    platform: _Platform = _Platform()


class _Manifest(BaseModel):
    layers: list[_Descriptor] = []
    manifests: list[_Descriptor] = []  # In an index, one for each platform.


class _Settings(BaseModel):
    Env: list[str] | None = None


class _Config(_Platform):
    config: _Settings = _Settings()


@dataclass
class Progress:
    size: int | None = None
    fetched: int | None = None
    is_unpacking: bool = False


@dataclass
class Pull:
    """Its methods raise HostError, with what to do."""

    host: Host
    processes: Processes
    folder: str
    reference: Reference
    tell: Callable[[Progress], None]
    progress: Progress = field(default_factory=Progress)
    environment: tuple[str, ...] = ()  # The image's.
    _source: str = _LAYOUT  # For skopeo.
    _passed_over: Sequence[str] = ()

    async def look_up(self, access: Access) -> str:
        """Returns the digest. It fetches no layer from a registry."""
        registry, host = self.reference.registry, self.host
        if lacking := await host.script(
            "for each; do command -v $each >/dev/null || echo $each; done", *PACKAGES
        ):
            raise HostError(f"images need more packages: install {' and '.join(lacking.split())}")
        if registry:
            self._passed_over = await access.furnish(host, f"{self.folder}/scratch", registry)
        else:
            await self._read_archive()
        try:
            raw = await self._inspect("--raw", f"docker://{self.reference}" if registry else _LAYOUT)
            digest = f"sha256:{hashlib.sha256(raw).hexdigest()}"
            if self.reference.digest not in ("", digest):
                raise HostError(f"it has another digest, {digest}")
            self._source = f"docker://{self.reference.at(digest)}" if registry else _LAYOUT
            await self._examine(_Manifest.model_validate_json(raw))
        except ValidationError:
            raise HostError("its manifest is not that of a container image") from None
        return digest

    async def _examine(self, manifest: _Manifest) -> None:
        machine = (await self.host.run("uname", "-m")).strip()
        own = _Platform(architecture=_ARCHITECTURES.get(machine, machine), os="linux")
        config = _Config.model_validate_json(await self._inspect("--config", self._source))
        if (config.os, config.architecture) != (own.os, own.architecture):
            raise HostError(
                f"it is for {config.os}/{config.architecture}, and this machine is linux/{own.architecture}"
            )
        if variant := next((each for each in manifest.manifests if each.platform == own), None):
            raw = await self._inspect("--raw", f"docker://{self.reference.at(variant.digest)}")
            manifest = _Manifest.model_validate_json(raw)
        self.environment = tuple(config.config.Env or ())
        self.progress.size = sum(each.size for each in manifest.layers)

    async def _read_archive(self) -> None:
        """It is a file of the node's, which a sandbox in the agent's pod can get only through a descriptor."""
        kind, path, *name = self.reference.repository.split(":", 2)
        found = await self.host.script(
            '[ ! -f "$1" ] || [ ! -r "$1" ] || stat -Lc %s "$1"', path, on_node=True
        )
        if not found:
            raise HostError(f"the node has no file {path} that the agent can read")
        self.progress.size = int(found)
        await self._check_room(2 * int(found))
        reading = self.host.entering(["cat", path], on_node=True)
        piped = ["sh", "-c", 'reading=$1; shift; eval "$reading" | "$@"', "p4fleet", shlex.join(reading)]
        await self._run(self._in_scratch("cat >archive"), piped)
        archive = ":".join([kind, "/scratch/archive", *name])
        # Docker's form has no digest to keep, and its layers must be compressed to be what the copy says they are.
        how = "--preserve-digests" if kind == "oci-archive" else "--dest-compress-level=1"
        await self._skopeo("copy", "--quiet", how, archive, _LAYOUT)
        await self.host.run("rm", f"{self.folder}/scratch/archive")

    async def fetch(self) -> None:
        """Leaves the image's files in FOLDER/root."""
        if self._source != _LAYOUT:
            await self._check_room(
                2 * (self.progress.size or 0)
            )  # The layers, and at least as much for their files.
            self.progress.fetched = 0
            await self._skopeo(
                "copy", "--quiet", "--retry-times=2", *self._tls("--src-"), self._source, _LAYOUT
            )
        self.progress = Progress(is_unpacking=True)
        await self._run(Sandboxed(("sh", "-c", _UNPACK), "/image", writable={"/image": self.folder}))
        root = f"{self.folder}/root"
        await self._run(
            Sandboxed(("sh", "-c", _PRECOMPILE), root=Root(root, env=self.environment), writable={"/": root})
        )
        listed = (await self.host.execute(["find", root, "-type", "l", "-printf", r"%P\0%l\0"])).output
        words = os.fsdecode(listed).split("\0")[:-1]
        mended = symlinks.confined(dict(zip(words[::2], words[1::2], strict=True)))
        pairs = os.fsencode("".join(f"{target}\0{path}\0" for path, target in mended.items()))
        await self.host.write(f"{self.folder}/scratch/links", pairs)
        script = "xargs -0 -r -n 2 ln -sfT -- <../scratch/links && sync --file-system ."
        await self._run(Sandboxed(("sh", "-c", script), "/image/root", writable={"/image": self.folder}))

    def _tls(self, prefix: str) -> list[str]:
        return [f"{prefix}tls-verify=false"] if _LOOPBACK.fullmatch(self.reference.registry or "") else []

    async def _inspect(self, what: str, source: str) -> bytes:
        await self._skopeo("inspect", what, *self._tls("--"), source)
        return await self.host.read(f"{self.folder}/scratch/answer")

    def _in_scratch(self, script: str, *arguments: str) -> Sandboxed:
        argv = ("sh", "-c", script, "p4fleet", *arguments)
        return Sandboxed(argv, "/scratch", writable={"/scratch": f"{self.folder}/scratch"})

    async def _skopeo(self, *arguments: str) -> None:
        files = {"REGISTRY_AUTH_FILE": "/scratch/logins.json", "SSL_CERT_FILE": "/scratch/authorities.crt"}
        # /etc/resolv.conf is often a link into /run.
        shown = in_place("/etc", "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf", "/mnt/wsl")
        command = self._in_scratch(_SKOPEO, *arguments)
        await self._run(replace(command, env={"HOME": "/scratch", **files}, readable=shown, is_online=True))

    async def _run(self, command: Sandboxed, before: Sequence[str] = ()) -> None:
        log = f"{self.folder}/scratch/log"
        await self.host.write(log, b"")
        running = asyncio.create_task(self.processes.run(command, log, Record(uid="pull"), [*_NICE, *before]))
        await until_first_ends(running, self._watch())
        if not running.result():
            said = re.sub(r'^time=.* msg="(.*)"$', r"\1", await tail_of(self.host, log), flags=re.MULTILINE)
            advice = [text for signs, text in _ADVICE.items() if re.search(signs, said, re.IGNORECASE)]
            raise HostError("; ".join([*advice[:1], *self._passed_over, said.replace('\\"', '"')]))

    async def _watch(self) -> None:
        """Only ever raises."""
        idle = 0.0
        while idle < _STALL_SECONDS:
            self.tell(self.progress)
            await asyncio.sleep(_LOOK_SECONDS)
            await self._check_room(0)
            before = self.progress.fetched
            if before is not None:
                said = await self.host.script(
                    'du -sb "$1" 2>/dev/null || echo 0', f"{self.folder}/scratch/layout"
                )
                self.progress.fetched = min(int(said.split()[0]), self.progress.size or 0)
            is_at_work = self.progress.is_unpacking or self.progress.fetched != before
            idle = 0 if is_at_work else idle + _LOOK_SECONDS
        raise HostError(f"nothing has come for {_STALL_SECONDS} s")

    async def _check_room(self, needed: int) -> None:
        free = int((await self.host.run("df", "--output=avail", "-B1", self.folder)).split()[-1])
        if free < needed + _SPARE_BYTES:
            need = f"it needs over {needed // MIB} MiB, and " if needed else ""
            raise HostError(
                f"it is too large for the disk of {self.folder.rpartition('/')[0]}: {need}{free // MIB} MiB are free, "
                f"of which {_SPARE_BYTES // MIB} must stay so; free some space"
            )
