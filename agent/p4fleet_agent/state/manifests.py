"""The manifest's entities of each release, kept so that a relaunch or a rollback needs no source."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from p4fleet_agent.errors import FilesLost, InvalidEntry
from p4fleet_agent.hosts import child
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.p4.entities import Refusal
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.manifest import holdings_of
from p4fleet_agent.p4.records import Fitter
from p4fleet_agent.state.record_files import file_of, read_records
from p4fleet_api.model import MIB, Model
from p4fleet_api.resources.program_spec import ProgramSpec
from p4fleet_api.resources.program_status import Release

_MAX_FILE = 256 * MIB
_WORTH_A_PROCESS = MIB  # Of text. That is a second's work, and starting Python takes half of one.


class _Given(Model):
    """The first line of version 1, which had the entries as the user wrote them. Their file follows it.

    Its switch has the priorities of commands near the top, and keeps them until the next edit.
    """

    spec: ProgramSpec
    file: str = ""


class Manifests:
    """Each is a file of records, named by its hash."""

    def __init__(self, host: Host, folder: str, encoder_of: Callable[[str], Awaitable[Encoder]]) -> None:
        """`encoder_of` takes an artifact's key, and raises FilesLost."""
        self._host = host
        self._folder = folder
        self._encoder_of = encoder_of
        self._latest: dict[
            tuple[str, str], Holdings
        ] = {}  # By name and artifact, so that it is not read again.

    async def store(self, artifact: str, encoder: Encoder, spec: ProgramSpec, file: EntryFile | None) -> str:
        """Returns its name. Raises InvalidEntry."""
        holdings = await _checked(encoder, spec, file)
        text = file_of(holdings.manifest.items())
        await self._host.write(f"{self._folder}/{_name_of(text)}", text)
        self._latest = {(_name_of(text), artifact): holdings}
        return _name_of(text)

    async def load(self, release: Release) -> Holdings:
        """Raises FilesLost or InvalidEntry. Change only a copy of it."""
        wanted = release.entries, release.artifact
        if wanted not in self._latest:
            self._latest = {wanted: await self._read(release, await self._encoder_of(release.artifact))}
        return self._latest[wanted]

    async def _read(self, release: Release, encoder: Encoder) -> Holdings:
        path = f"{self._folder}/{release.entries}"
        text = await self._host.read(path, limit=_MAX_FILE)
        if _name_of(text) == release.entries:
            return await asyncio.to_thread(_restored, encoder, text)
        line, _, content = (
            await self._host.read(f"{path}.{release.artifact}.given", limit=_MAX_FILE)
        ).partition(b"\n")
        try:
            head = _Given.model_validate_json(line)
        except ValueError:
            raise FilesLost from None
        return await _checked(
            encoder, head.spec, EntryFile(head.file, content) if content else None, is_version_1=True
        )

    async def prune(self, keep: Iterable[str]) -> None:
        spared = [word for name in keep for word in ("!", "-name", f"{name}*")]
        await self._host.run("find", self._folder, "-type", "f", *spared, "-delete")


def _name_of(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:32]


def _restored(encoder: Encoder, text: bytes) -> Holdings:
    holdings, fitter = Holdings(encoder), Fitter(encoder.info)
    try:
        for record in read_records(text).records.items():
            holdings.add_to_manifest(fitter.entity(*record))
    except (Refusal, ValueError) as error:
        raise InvalidEntry(str(error)) from None
    return holdings


async def _checked(
    encoder: Encoder, spec: ProgramSpec, file: EntryFile | None, is_version_1: bool = False
) -> Holdings:
    """Thousands of entries take seconds, in which other programs and the heartbeat must go on."""
    check = partial(holdings_of, encoder, spec, file, is_version_1)
    if file and file.is_over(_WORTH_A_PROCESS):
        try:
            return await child.run(check)
        except child.TooMuch as limit:
            raise InvalidEntry(f"{file.name} takes over {limit} to read; is it a file of entries?") from None
    return await asyncio.to_thread(check) if file or spec.table_entries else check()
