"""What a client may do with a program. It outlives the program's switches, and always means the one that forwards.

Every coroutine may raise Refusal: UNAVAILABLE while no switch forwards, UNIMPLEMENTED for what this switch cannot
do, OUT_OF_RANGE for an index. An index of None means all.
"""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import islice
from typing import TypeVar, assert_never

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4 import packets, rules
from p4fleet_agent.p4.encoder import Encoder
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Call,
    Cell,
    Change,
    Code,
    CounterCell,
    CpuPort,
    DigestConfig,
    Entity,
    Entry,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    GroupId,
    InitialValue,
    Member,
    MeterCell,
    OneShot,
    Packet,
    QueueLimit,
    Refusal,
    RegisterCell,
    Session,
    Stored,
    Update,
)
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.p4info import Array, Named, P4Info
from p4fleet_agent.state import cells
from p4fleet_agent.state.filling import Filled
from p4fleet_agent.state.listener import Listener
from p4fleet_agent.state.program_state import ProgramState

S = TypeVar("S", bound=Stored)
N = TypeVar("N", bound=Named)
T = TypeVar("T")
_BATCH = 300


class Runtime:
    def __init__(self, state: ProgramState) -> None:
        self.listener = Listener(state)
        self.cookie, self.pushed, self.tracing = state.cookie, state.pushed, state.tracing
        self._state = state

    async def p4info(self) -> P4Info:
        """The same object until another program is swapped in. Entities are made of its parts."""
        return (await self._state.current()).holdings.encoder.info

    async def encoder(self) -> Encoder:
        return (await self._state.current()).holdings.encoder

    async def write(self, updates: Sequence[Update]) -> list[Refusal | None]:
        """In order, and each whatever became of the others.

        The caller sees to it that each value fits its field and has no bit outside its mask.
        """
        sets_counts = any(isinstance(entity, CounterCell | EntryCounts) for _, entity in updates)
        async with self._counting_turn() if sets_counts else self._state.turn() as filled:
            results: dict[int, Refusal | None] = {}
            stored, settings = dict[int, tuple[Change, Stored | EntryKey]](), dict[int, Cell]()
            for position, (change, entity) in enumerate(updates):
                try:
                    _check_current(filled, entity)
                    if isinstance(entity, Cell):
                        rules.check(change, entity)
                        settings[position] = entity
                    else:
                        stored[position] = change, entity
                except Refusal as refusal:
                    results[position] = refusal
            if stored:
                results.update(
                    zip(stored, await self._state.write(filled, list(stored.values())), strict=True)
                )
            lines = []
            for position, cell in settings.items():
                try:
                    lines.append(cells.setting(filled.holdings, cell))
                except Refusal as refusal:
                    results[position] = refusal
            if lines:
                await filled.channel.set(lines)
            return list(map(results.get, range(len(updates))))

    async def write_or_raise(self, updates: Sequence[Update]) -> None:
        """Raises the first refusal."""
        if refusal := next(filter(None, await self.write(updates) if updates else ()), None):
            raise refusal

    async def holdings(self, copied: bool = False) -> Holdings:
        """To look at before the next await, unless they are `copied`."""
        async with self._state.turn() as filled:
            return filled.holdings.copy() if copied else filled.holdings

    @asynccontextmanager
    async def _counting_turn(self) -> AsyncIterator[Filled]:
        """Right after a swap, the counters are yet to get what the old switch has counted."""
        while True:
            async with self._state.turn() as filled:
                if not self._state.counting.locked():
                    yield filled
                    return
            async with self._state.counting:
                pass

    async def until_lost(self) -> None:
        """Returns when the program has lost state, so that a client should look at all of it again."""
        await self._state.lost.wait()

    async def clear(self) -> None:
        """Removes all that clients have written."""
        async with self._state.turn() as filled:
            await self._state.clear(filled)

    async def all(self, kind: type[S], of: Named | None = None) -> Iterator[S]:
        """The program's, the manifest's and the clients'. Entries are those `of` one table, without its default."""
        async with self._state.turn() as filled:
            return filled.holdings.all(kind, of)

    async def count(self, kind: type[Stored], of: Named | None = None) -> int:
        return (await self._state.current()).holdings.count(kind, of)

    async def entry(self, key: EntryKey) -> Entry | None:
        """None too for a default that is the program's own, if its compiler does not say which that is."""
        async with self._state.turn() as filled:
            return filled.holdings.entry(key)

    async def calls_of(self, entry: Entry) -> list[tuple[Call, int]]:
        """With their weights, whether it has them itself or by way of its action profile."""
        holdings, profile = (await self._state.current()).holdings, entry.table.profile
        if isinstance(entry.call, Call | OneShot):
            return list(entry.call.calls) if isinstance(entry.call, OneShot) else [(entry.call, 1)]
        assert profile
        group = (
            holdings.find(ActionGroup(profile, entry.call.id)) if isinstance(entry.call, GroupId) else None
        )
        weights = group.members if group else [(entry.call.id, 1)]
        members = ((holdings.find(Member(profile, id)), weight) for id, weight in weights)
        return [(member.call, weight) for member, weight in members if member and member.call]

    async def entry_counts(self, entries: Sequence[Entry]) -> list[EntryCounts]:
        async with self._counting_turn() as filled:
            return await cells.read_entry_counts(filled.channel, filled.holdings, entries)

    async def entry_meters(self, entries: Sequence[Entry]) -> list[EntryMeter]:
        async with self._state.turn() as filled:
            unset = (EntryMeter(each.key, None) for each in entries)
            return [filled.holdings.find(each) or each for each in unset]

    async def counters(self, counter: Array, index: int | None = None) -> list[CounterCell]:
        async with self._counting_turn() as filled:
            return await cells.read_counters(filled.channel, _current(filled, counter), index)

    async def registers(self, register: Array, index: int | None = None) -> list[RegisterCell]:
        async with self._state.turn() as filled:
            return await cells.read_registers(filled.channel, _current(filled, register), index)

    async def meters(self, meter: Array, index: int | None = None) -> list[MeterCell]:
        async with self._state.turn() as filled:
            unset = (MeterCell(meter, each, None) for each in rules.indexes(meter, index))
            return [filled.holdings.find(each) or each for each in unset]

    async def send(self, packet_outs: Sequence[Packet]) -> None:
        """They enter the program on its cpuPort."""
        filled = await self._state.current()
        if not filled.holdings.count(CpuPort):
            raise Refusal(
                Code.FAILED_PRECONDITION, "the program has no port for packet-outs; set spec.cpuPort"
            )
        header = filled.holdings.encoder.info.packet_out
        try:
            await filled.channel.send([packets.frame_of(each, header) for each in packet_outs])
        except DeployError as error:
            raise Refusal(Code.UNAVAILABLE, str(error)) from None


def _current(filled: Filled, part: N) -> N:
    """A client's request may have been read by the P4Info of the program before this one."""
    own = filled.holdings.encoder.info.parts.get((type(part), part.id))
    if own is not part and own != part:
        raise Refusal(Code.UNAVAILABLE, f"{part} has just changed with the program; try again")
    return part


def _check_current(filled: Filled, entity: Entity) -> None:
    match entity:
        case Entry(table) | EntryKey(table):
            _current(filled, table)
        case EntryCounts(key) | EntryMeter(key):
            _current(filled, key.table)
        case CounterCell(array) | RegisterCell(array) | MeterCell(array) | InitialValue(array):
            _current(filled, array)
        case Member(profile) | ActionGroup(profile):
            _current(filled, profile)
        case Group() | Session() | DigestConfig() | CpuPort() | QueueLimit():
            pass
        case _:
            assert_never(entity)


def in_batches(rows: Iterable[T]) -> Iterator[list[T]]:
    """Small enough that other work can go on between two."""
    rest = iter(rows)
    return iter(lambda: list(islice(rest, _BATCH)), [])
