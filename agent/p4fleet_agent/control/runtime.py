"""What a client may do with a running program, in its P4Info's terms."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from p4fleet_agent.control.entities import (
    CounterCell,
    DigestConfig,
    EntryCounts,
    EntryMeter,
    Group,
    MeterCell,
    Notification,
    Packet,
    Refusal,
    RegisterCell,
    Session,
    Update,
)
from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Array, Digest, P4Info, Table


class Runtime(Protocol):
    """One for each program. It outlives the program's switches, and always means the one that forwards.

    Every coroutine may raise Refusal: UNAVAILABLE while no switch forwards, UNIMPLEMENTED for what this
    switch cannot do, OUT_OF_RANGE for an index. An index of None means all.
    """

    async def p4info(self) -> P4Info:
        """The same object until another program is swapped in. Entities are made of its parts."""

    async def write(self, updates: Sequence[Update]) -> list[Refusal | None]:
        """In order, and each whatever became of the others. What is accepted is in the switch, and stored.

        The caller sees to it that each value fits its field and has no bit outside its mask.
        """

    async def clear(self) -> None:
        """Removes all that clients have written."""

    async def entries(self, table: Table) -> list[Entry]:
        """The program's, the manifest's and the clients', without the default."""

    async def default(self, table: Table) -> Entry | None:
        """None if it is the program's own, and its compiler does not say which that is."""

    async def entry_counts(self, entries: Sequence[Entry]) -> list[EntryCounts]:
        """Of entries that `entries` gave, from tables with a direct counter."""

    async def entry_meters(self, entries: Sequence[Entry]) -> list[EntryMeter]: ...

    async def counters(self, counter: Array, index: int | None = None) -> list[CounterCell]: ...

    async def registers(self, register: Array, index: int | None = None) -> list[RegisterCell]: ...

    async def meters(self, meter: Array, index: int | None = None) -> list[MeterCell]: ...

    async def groups(self) -> list[Group]: ...

    async def sessions(self) -> list[Session]: ...

    async def digests(self) -> list[DigestConfig]: ...

    async def send(self, packets: Sequence[Packet], /) -> None:
        """Packet-outs. They enter the program on its cpuPort."""

    def subscribe(self) -> AbstractAsyncContextManager[AsyncIterator[Notification]]:
        """Lasts through crashes and swaps. A reader that falls behind loses notifications, and delays nobody."""

    def acknowledge(self, digest: Digest, list_id: int) -> None:
        """From now on, the samples of that list are reported again."""
