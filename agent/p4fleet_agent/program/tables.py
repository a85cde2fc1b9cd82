"""From the entries that a user wrote to the lines that the program's switch takes."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from p4fleet_agent.build.cache import Artifact
from p4fleet_agent.control.copies import GROUP, SESSION, resolve_copies
from p4fleet_agent.control.entries import resolve
from p4fleet_agent.control.formats import read_entries
from p4fleet_agent.control.formats.file import EntryFile
from p4fleet_agent.control.p4info import Table
from p4fleet_agent.control.written import Copies, Written, WrittenEntry
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.program import child
from p4fleet_agent.targets.base import Compiled, Contents, Driver
from p4fleet_api.model import MIB
from p4fleet_api.resources.program import ProgramSpec, Replicated

T = TypeVar("T")
_WORTH_A_PROCESS = MIB  # Of text. That is a second's work, and starting Python takes half of one.


async def compiled_of(host: Host, driver: Driver, artifact: Artifact) -> Compiled:
    texts = {
        name: (await host.read(f"{artifact.files}/{name}")).decode(errors="replace") for name in driver.reads
    }
    return Compiled(artifact.manifest.options, texts)


def lines_for(driver: Driver, compiled: Compiled, spec: ProgramSpec, file: EntryFile | None) -> list[str]:
    """All of them, or InvalidEntry."""
    return driver.encode(contents_of(lambda: driver.tables(compiled), spec, file), compiled)


def contents_of(tables: Callable[[], Sequence[Table]], spec: ProgramSpec, file: EntryFile | None) -> Contents:
    """A program with no entries need not have tables that can be described."""
    filed = read_entries(file.name, file.text()) if file else Written()
    listed = [WrittenEntry.of(f"tableEntries[{n}]", each) for n, each in enumerate(spec.table_entries or ())]
    entries = resolve(tables(), filed.entries, listed) if filed.entries or listed else []
    groups = resolve_copies(GROUP, filed.groups, _copies("multicastGroups", spec.multicast_groups))
    sessions = resolve_copies(SESSION, filed.sessions, _copies("cloneSessions", spec.clone_sessions))
    return Contents(entries, groups, sessions, spec.cpu_port)


async def beside_the_loop(encode: Callable[[], T], spec: ProgramSpec, file: EntryFile | None) -> T:
    """Thousands of entries take seconds, in which other programs and the heartbeat must go on."""
    if file and file.is_over(_WORTH_A_PROCESS):
        try:
            return await child.run(encode)
        except child.TooMuch as limit:
            raise InvalidEntry(f"{file.name} takes over {limit} to read; is it a file of entries?") from None
    return await asyncio.to_thread(encode) if file or spec.table_entries else encode()


def _copies(field: str, given: list[Replicated] | None) -> list[Copies]:
    return [Copies.of(f"{field}[{n}]", each) for n, each in enumerate(given or ())]
