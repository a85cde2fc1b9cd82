"""The Runtime of one program. control/runtime.py says what each method does."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager

from p4fleet_agent.clients import cells
from p4fleet_agent.clients.keeper import Keeper
from p4fleet_agent.clients.listener import Listener
from p4fleet_agent.clients.loaded import Loaded
from p4fleet_agent.control import packets, rules
from p4fleet_agent.control.entities import (
    Code,
    CounterCell,
    DigestConfig,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    MeterCell,
    Notification,
    Packet,
    Passing,
    Refusal,
    RegisterCell,
    Session,
    Update,
)
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Array, Digest, P4Info, Table
from p4fleet_agent.errors import DeployError


class ProgramRuntime:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._listener = Listener(keeper)

    async def p4info(self) -> P4Info:
        return (await self._keeper.forwarding()).holdings.encoder.info

    async def write(self, updates: Sequence[Update]) -> list[Refusal | None]:
        async with self._keeper.turn() as loaded:
            results: list[Refusal | None] = [None] * len(updates)
            lasting, passing = dict[int, Update](), dict[int, Update]()
            for position, update in enumerate(updates):
                try:
                    loaded.holdings.check_current(update.entity)
                    (passing if isinstance(update.entity, Passing) else lasting)[position] = update
                except Refusal as refusal:
                    results[position] = refusal
            refusals = await self._keeper.write(loaded, list(lasting.values())) if lasting else []
            refusals += await _set_cells(loaded, list(passing.values()))
            for position, result in zip([*lasting, *passing], refusals, strict=True):
                results[position] = result
            return results

    async def clear(self) -> None:
        async with self._keeper.turn() as loaded:
            await self._keeper.clear(loaded)

    async def entries(self, table: Table) -> list[Entry]:
        async with self._keeper.turn() as loaded:
            return [
                each for each in loaded.holdings.all(Entry) if each.match and each.table.name == table.name
            ]

    async def default(self, table: Table) -> Entry | None:
        async with self._keeper.turn() as loaded:
            return loaded.holdings.entry(EntryKey(table, None))

    async def entry_counts(self, entries: Sequence[Entry]) -> list[EntryCounts]:
        async with self._keeper.turn() as loaded:
            return await cells.read_entry_counts(loaded.channel, loaded.holdings, list(map(_key_of, entries)))

    async def entry_meters(self, entries: Sequence[Entry]) -> list[EntryMeter]:
        for entry in entries:
            rules.check_direct(entry, entry.table.meter, "meter")
        async with self._keeper.turn() as loaded:
            unset = (EntryMeter(_key_of(each), None) for each in entries)
            return [loaded.holdings.find(each) or each for each in unset]

    async def counters(self, counter: Array, index: int | None = None) -> list[CounterCell]:
        async with self._keeper.turn() as loaded:
            return await cells.read_counters(loaded.channel, loaded.holdings.own_part(counter), index)

    async def registers(self, register: Array, index: int | None = None) -> list[RegisterCell]:
        async with self._keeper.turn() as loaded:
            return await cells.read_registers(loaded.channel, loaded.holdings.own_part(register), index)

    async def meters(self, meter: Array, index: int | None = None) -> list[MeterCell]:
        async with self._keeper.turn() as loaded:
            unset = (MeterCell(meter, each, None) for each in rules.indexes(meter, index))
            return [loaded.holdings.find(each) or each for each in unset]

    async def groups(self) -> list[Group]:
        async with self._keeper.turn() as loaded:
            return list(loaded.holdings.all(Group))

    async def sessions(self) -> list[Session]:
        async with self._keeper.turn() as loaded:
            return list(loaded.holdings.all(Session))

    async def digests(self) -> list[DigestConfig]:
        async with self._keeper.turn() as loaded:
            return list(loaded.holdings.all(DigestConfig))

    async def send(self, given: Sequence[Packet], /) -> None:
        loaded = await self._keeper.forwarding()
        if loaded.cpu_port is None:
            raise Refusal(
                Code.FAILED_PRECONDITION, "the program has no port for packet-outs; set spec.cpuPort"
            )
        header = loaded.holdings.encoder.info.packet_out
        try:
            await loaded.channel.send([packets.frame_of(each, header) for each in given])
        except DeployError as error:
            raise Refusal(Code.UNAVAILABLE, str(error)) from None

    def subscribe(self) -> AbstractAsyncContextManager[AsyncIterator[Notification]]:
        return self._listener.subscribe()

    def acknowledge(self, digest: Digest, list_id: int) -> None:
        self._listener.digests[digest.name].acknowledge(list_id)


def _key_of(entry: Entry) -> EntryKey:
    return EntryKey(entry.table, entry.match, entry.priority)


async def _set_cells(loaded: Loaded, updates: Sequence[Update]) -> list[Refusal | None]:
    lines, refusals = [], list[Refusal | None]()
    for update in updates:
        try:
            lines.append(cells.setting(loaded.holdings, update))
            refusals.append(None)
        except Refusal as refusal:
            refusals.append(refusal)
    if lines:
        await loaded.channel.set(lines)
    return refusals
