"""Answers `p4fleet read`, a few hundred rows at a time, so that a large table holds up nothing else."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TypeVar

from anyio.abc import ByteStream

from p4fleet_agent.control import notation
from p4fleet_agent.control.entities import Code, CounterCell, EntryCounts, Refusal
from p4fleet_agent.control.entries import Entry, find
from p4fleet_agent.control.p4info import Array, Named, P4Info, Table
from p4fleet_agent.control.runtime import Runtime
from p4fleet_agent.streams.readout import Held, HeldCell, HeldEntry, Readout

T = TypeVar("T")
_ROWS = 300


async def serve(runtime: Runtime, name: str | None, stream: ByteStream) -> None:
    async def send(part: Readout) -> None:
        await stream.send(part.model_dump_json(exclude_none=True).encode() + b"\n")
        await asyncio.sleep(0)

    try:
        p4info = await runtime.p4info()
        for thing in _named(p4info, name):
            kind = (
                "tables"
                if isinstance(thing, Table)
                else "counters"
                if thing in p4info.counters
                else "registers"
            )
            try:
                async for held in _parts(runtime, p4info, thing):
                    await send(Readout(more=True).but(**{kind: [held]}))
            except Refusal as refusal:
                if name or refusal.code != Code.UNIMPLEMENTED:
                    raise
                held = Held(name=str(thing), size=thing.size, unreadable=str(refusal))
                await send(Readout(more=True).but(**{kind: [held]}))
        await send(Readout())
    except (Refusal, ValueError) as error:
        await send(Readout(error=str(error)))


def _named(p4info: P4Info, name: str | None) -> list[Table | Array]:
    things: list[Table | Array] = [*p4info.tables, *p4info.counters, *p4info.registers]
    if name is None:
        return things
    direct: dict[Named, Table] = {table.counter: table for table in p4info.tables if table.counter}
    found = find(name, [*things, *direct], "table, counter or register", "the program")
    return [thing for thing in things if thing is direct.get(found, found)]


async def _parts(runtime: Runtime, p4info: P4Info, thing: Table | Array) -> AsyncIterator[Held]:
    held = Held(name=str(thing), size=thing.size)
    if isinstance(thing, Table):
        entries, default = await runtime.entries(thing), await runtime.default(thing)
        is_counted = entries and thing.counter and not thing.counter.unsupported
        counts = await runtime.entry_counts(entries) if is_counted else [None] * len(entries)
        for some in _slices([*zip(entries, counts, strict=True), *([(default, None)] if default else [])]):
            yield held.but(entries=[_entry(*each) for each in some])
    elif thing in p4info.counters:
        for counted in _slices(
            [each for each in await runtime.counters(thing) if each.packets or each.bytes]
        ):
            yield held.but(
                cells=[HeldCell(index=each.index or 0, **counts_in(each, thing)) for each in counted]
            )
    else:
        for cells in _slices([each for each in await runtime.registers(thing) if each.value]):
            yield held.but(
                cells=[
                    HeldCell(index=each.index or 0, value=notation.cell_of(each.value, thing))
                    for each in cells
                ]
            )


def _slices(rows: Sequence[T]) -> Iterator[Sequence[T]]:
    """At least one, so that what is empty is named too."""
    return (rows[start : start + _ROWS] for start in range(0, len(rows) or 1, _ROWS))


def counts_in(cell: CounterCell | EntryCounts, counter: Array) -> dict[str, int]:
    """Only what the program declares that it counts."""
    both = {"packets": cell.packets, "bytes": cell.bytes}
    return {unit: count for unit, count in both.items() if counter.unit in (unit, "both")}


def _entry(entry: Entry, hits: EntryCounts | None) -> HeldEntry:
    params = zip(entry.action.params, entry.params, strict=True)
    return HeldEntry(
        default=entry.match is None or None,
        match=None if entry.match is None else notation.match_of(entry),
        priority=entry.priority or None,
        action=str(entry.action),
        params={str(field): notation.value_of(value, field) for field, value in params},
    ).but(**(counts_in(hits, entry.table.counter) if hits and entry.table.counter else {}))
