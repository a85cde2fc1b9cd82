"""From the entries that a user wrote to the lines that the program's switch takes."""

from p4fleet_agent.control.entries import resolve
from p4fleet_agent.control.formats import read_entries
from p4fleet_agent.control.written import Written, WrittenEntry
from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.targets.base import Compiled, Driver
from p4fleet_api.resources.program import ProgramSpec


def lines_for(driver: Driver, compiled: Compiled, spec: ProgramSpec, file_text: str | None) -> list[str]:
    """All of them, or InvalidEntry."""
    source = spec.entries_from
    filed = read_entries(source.config_map_ref.key, file_text) if source and file_text else Written()
    listed = [WrittenEntry.of(f"tableEntries[{n}]", each) for n, each in enumerate(spec.table_entries or ())]
    for copies in (*filed.groups, *filed.sessions):
        raise InvalidEntry(f"{copies.place}: this switch has no multicast groups or clone sessions")
    entries = resolve(driver.tables(compiled), filed.entries, listed) if filed.entries or listed else []
    return driver.encode(entries, compiled)
