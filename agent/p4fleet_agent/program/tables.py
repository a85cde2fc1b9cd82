"""From the entries that a user wrote to the lines that the program's switch takes."""

from p4fleet_agent.control.copies import GROUP, SESSION, resolve_copies
from p4fleet_agent.control.entries import resolve
from p4fleet_agent.control.formats import read_entries
from p4fleet_agent.control.written import Copies, Written, WrittenEntry
from p4fleet_agent.targets.base import Compiled, Contents, Driver
from p4fleet_api.resources.program import ProgramSpec, Replicated


def lines_for(driver: Driver, compiled: Compiled, spec: ProgramSpec, file_text: str | None) -> list[str]:
    """All of them, or InvalidEntry."""
    source = spec.entries_from
    filed = read_entries(source.config_map_ref.key, file_text) if source and file_text else Written()
    listed = [WrittenEntry.of(f"tableEntries[{n}]", each) for n, each in enumerate(spec.table_entries or ())]
    entries = resolve(driver.tables(compiled), filed.entries, listed) if filed.entries or listed else []
    groups = resolve_copies(GROUP, filed.groups, _copies("multicastGroups", spec.multicast_groups))
    sessions = resolve_copies(SESSION, filed.sessions, _copies("cloneSessions", spec.clone_sessions))
    return driver.encode(Contents(entries, groups, sessions), compiled)


def _copies(field: str, given: list[Replicated] | None) -> list[Copies]:
    return [Copies.of(f"{field}[{n}]", each) for n, each in enumerate(given or ())]
