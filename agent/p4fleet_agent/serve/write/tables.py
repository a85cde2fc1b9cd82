"""The commands for tables."""

import asyncio
from itertools import count

from p4fleet_agent.p4 import handles, records, resolve, values
from p4fleet_agent.p4.drafts import EntryDraft
from p4fleet_agent.p4.entities import MAX_PRIORITY, Change, Code, Entry, EntryKey, Refusal, Update
from p4fleet_agent.p4.formats import cli_commands
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.names import Names, find
from p4fleet_agent.p4.p4info import Table
from p4fleet_agent.serve.read import held_entry
from p4fleet_agent.state.runtime import Runtime, in_batches

USAGE = {
    "show_tables": "",
    "table_delete": "TABLE HANDLE",
    "table_dump": "TABLE",
    "table_indirect_delete": "TABLE HANDLE",
    "table_modify": "TABLE ACTION HANDLE PARAMETER...",
    "table_num_entries": "TABLE",
    "table_reset_default": "TABLE",
    "table_set_timeout": "TABLE HANDLE MILLISECONDS",
}
_TOP = MAX_PRIORITY - 1  # What a command's priority 0 becomes.


class _Numbered:
    """One table's entries by their handles. It is kept between commands, as a large table takes seconds to number."""

    def __init__(self, holdings: Holdings, table: Table) -> None:
        self.table = table
        self.entries = handles.by_handle(holdings, table)
        self.of_manifest = {
            n: each for n, each in self.entries.items() if records.key_of(each) in holdings.manifest
        }
        self.first_unused = 0  # Or a lower number than that.

    def reserve(self, entry: Entry) -> int:
        self.first_unused = handle = next(
            each for each in count(self.first_unused) if each not in self.entries
        )
        self.entries[handle] = entry
        return handle

    def release(self, handle: int) -> None:
        del self.entries[handle]
        self.first_unused = min(self.first_unused, handle)

    def check_rank(self, entry: Entry) -> None:
        """A command's entry outranks all of the manifest's, so it must not be meant to lose against one of them."""
        priorities = [each.priority for each in self.of_manifest.values()] or [0]
        turn = min(priorities) + max(priorities)
        for handle, other in self.of_manifest.items():
            if (written := turn - other.priority) <= _TOP - entry.priority and _overlap(entry, other):
                raise ValueError(
                    f"this entry would win over the manifest's entry {handle}, which takes some of the same frames; "
                    f"to mean that, give a priority below {written}, or else add it to the manifest"
                )


def _overlap(one: Entry, other: Entry) -> bool:
    return all(
        a <= d and c <= b if key.match == "range" else not (a ^ c) & b & d
        for key, (a, b), (c, d) in zip(one.table.keys, one.match or (), other.match or (), strict=True)
    )


class Tables:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._numbered: dict[str, _Numbered] = {}
        self._manifest: object = None

    async def entries_of(self, table: Table) -> dict[int, Entry]:
        return (await self._current(table)).entries

    async def _current(self, table: Table, afresh: bool = False) -> _Numbered:
        holdings, known = await self._runtime.holdings(), self._numbered.get(table.name)
        if holdings.manifest is not self._manifest:
            self._numbered, self._manifest, known = {}, holdings.manifest, None
        if afresh or not known or len(known.entries) != holdings.count(Entry, table):
            copy = await self._runtime.holdings(copied=True)
            known = self._numbered[table.name] = await asyncio.to_thread(_Numbered, copy, table)
        return known

    async def add(self, commands: list[list[str]]) -> list[str | Exception]:
        outcomes, additions = dict[int, str | Exception](), dict[int, tuple[_Numbered, int]]()
        names, tables = Names(), dict[str, _Numbered]()
        try:
            info = await self._runtime.p4info()
            for position, words in enumerate(commands):
                try:
                    if not isinstance(draft := cli_commands.draft_in("", words), EntryDraft):
                        raise cli_commands.misuse(words[0], cli_commands.USAGE)
                    entry = resolve.entry_of(draft, info.tables, names)
                    table = entry.table
                    numbered = tables[table.name] = tables.get(table.name) or await self._current(table)
                    if table.has_priorities:
                        numbered.check_rank(entry := entry._replace(priority=entry.priority - 1))
                        await asyncio.sleep(0)
                    additions[position] = numbered, numbered.reserve(entry)
                except ValueError as error:
                    outcomes[position] = error
            refusals = await self._runtime.write(
                [
                    Update(Change.INSERT, handles.labelled(each.entries[n], n))
                    for each, n in additions.values()
                ]
            )
        except Refusal as refusal:
            self._numbered.clear()
            return [refusal] * len(commands)
        for (position, (numbered, handle)), why in zip(additions.items(), refusals, strict=True):
            outcomes[position] = why or f"Entry has been added with handle {handle}"
            if why:
                numbered.release(handle)
        return [outcomes[position] for position in range(len(commands))]

    async def set_default(self, draft: EntryDraft) -> str:
        return await self._write(Change.MODIFY, await self._resolved(draft))

    async def _resolved(self, draft: EntryDraft) -> Entry:
        return resolve.entry_of(draft, (await self._runtime.p4info()).tables, Names())

    async def _write(self, change: Change, entity: Entry | EntryKey) -> str:
        await self._runtime.write_or_raise([Update(change, entity)])
        return ""

    async def _at(self, table: Table, handle: str) -> Entry:
        known = resolve.entry_at(cli_commands.index_in(handle), await self.entries_of(table), table)
        if not (entry := await self._runtime.entry(known.key)):
            raise Refusal(Code.NOT_FOUND, f"another client has deleted entry {handle} of table {table}")
        return entry

    async def run(self, words: list[str]) -> str | None:
        """None if the words do not fit the command."""
        tables = (await self._runtime.p4info()).tables
        if words == ["show_tables"]:
            return "\n".join(map(_outline, tables))
        if not words[1:]:
            return None
        table = find(words[1], tables, "table", "the program")
        match [words[0], *words[2:]]:
            case ["table_reset_default"]:
                return await self._write(Change.MODIFY, EntryKey(table, None))
            case ["table_modify", action, handle, *params]:
                draft = EntryDraft("", str(table), action, (), cli_commands.values_in(params), default=True)
                entry, call = await self._at(table, handle), (await self._resolved(draft)).call
                return await self._write(Change.MODIFY, entry._replace(call=call))
            case ["table_set_timeout", handle, milliseconds]:
                entry, nanoseconds = await self._at(table, handle), values.number(milliseconds, 31) * 10**6
                return await self._write(Change.MODIFY, entry._replace(idle_timeout_ns=nanoseconds))
            case ["table_delete" | "table_indirect_delete", handle]:
                entry, numbered = await self._at(table, handle), await self._current(table)
                await self._write(Change.DELETE, entry.key)
                numbered.release(cli_commands.index_in(handle))
                return ""
            case ["table_clear"]:
                return await self._clear(await self._current(table, afresh=True))
            case ["table_num_entries"]:
                return str(await self._runtime.count(Entry, table))
            case ["table_dump"]:
                return await self._dump(await self._current(table, afresh=True))
        return None

    async def _clear(self, numbered: _Numbered) -> str:
        stay = numbered.of_manifest
        for some in in_batches(each for handle, each in numbered.entries.items() if handle not in stay):
            await self._runtime.write_or_raise([Update(Change.DELETE, each.key) for each in some])
        return f"The manifest's entries stay in table {numbered.table}: {len(stay)}" if stay else ""

    async def _dump(self, numbered: _Numbered) -> str:
        rows, default = [], await self._runtime.entry(EntryKey(numbered.table, None))
        for some in in_batches(sorted(numbered.entries.items())):
            for handle, entry in some:
                is_commands = entry.priority and handles.labelled(entry, handle) == entry
                shown = entry._replace(priority=_TOP - entry.priority) if is_commands else entry
                rows.append((f"{handle}:", *(await held_entry(self._runtime, shown)).row()))
            await asyncio.sleep(0)
        rows += [(await held_entry(self._runtime, default)).row()] if default else []
        return "\n".join("  ".join(filter(None, row)) for row in rows)


def _outline(table: Table) -> str:
    keys = " ".join(f"{key}:{key.match}" for key in table.keys)
    return f"{table} {keys} => " + " | ".join(
        f"{each}({', '.join(map(str, each.params))})" for each in table.actions
    )
