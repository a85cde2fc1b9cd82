"""Answers `p4fleet read`, a few hundred rows at a time, so that a large table holds up nothing else."""

import asyncio
from collections.abc import AsyncIterator
from itertools import chain

from anyio.abc import ByteStream

from p4fleet_agent.p4 import notation, rules
from p4fleet_agent.p4.entities import (
    Call,
    Code,
    CounterCell,
    Entry,
    EntryCounts,
    EntryKey,
    EntryMeter,
    MeterCell,
    Rates,
    Refusal,
)
from p4fleet_agent.p4.names import find
from p4fleet_agent.p4.p4info import Array, Named, P4Info, Table
from p4fleet_agent.state.runtime import Runtime, in_batches
from p4fleet_agent.wire.readout import Held, HeldAction, HeldCell, HeldEntry, HeldRates, Readout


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
                else "meters"
                if thing in p4info.meters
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
    things: list[Table | Array] = [*p4info.tables, *p4info.counters, *p4info.registers, *p4info.meters]
    if name is None:
        return things
    direct: dict[Named, Table] = {
        each: table for table in p4info.tables for each in (table.counter, table.meter) if each
    }
    found = find(name, [*things, *direct], "table, counter, register or meter", "the program")
    return [thing for thing in things if thing is direct.get(found, found)]


async def _parts(runtime: Runtime, p4info: P4Info, thing: Table | Array) -> AsyncIterator[Held]:
    """At least one, so that what is empty is named too."""
    held = Held(name=str(thing), size=thing.size)
    if isinstance(thing, Table):
        is_counted = thing.counter and not thing.counter.unsupported
        for entries in in_batches(await runtime.all(Entry, thing)):
            counts = await runtime.entry_counts(entries) if is_counted else [None] * len(entries)
            meters = await runtime.entry_meters(entries) if thing.meter else [None] * len(entries)
            rows = zip(entries, counts, meters, strict=True)
            yield held.but(entries=[await held_entry(runtime, *each) for each in rows])
        default = await runtime.entry(EntryKey(thing, None))
        yield held.but(entries=[await held_entry(runtime, default)] if default else [])
        return
    if thing in p4info.counters:
        counted = (each for each in await runtime.counters(thing) if each.packets or each.bytes)
        cells = (HeldCell(index=each.index or 0, **counts_in(each, thing)) for each in counted)
    elif thing in p4info.meters:
        rules.check_kept(thing)
        every = await runtime.all(MeterCell)
        limited = await asyncio.to_thread(
            sorted, ((each.index or 0, each.rates) for each in every if each.meter == thing)
        )
        cells = (HeldCell(index=index, rates=_rates(rates)) for index, rates in limited)
    else:
        used = (each for each in await runtime.registers(thing) if each.value)
        cells = (HeldCell(index=each.index or 0, value=notation.cell_of(each.value, thing)) for each in used)
    for some in chain([[]], in_batches(cells)):
        yield held.but(cells=some)


def counts_in(cell: CounterCell | EntryCounts, counter: Array) -> dict[str, int]:
    """Only what the program declares that it counts."""
    both = {"packets": cell.packets, "bytes": cell.bytes}
    return {unit: count for unit, count in both.items() if counter.unit in (unit, "both")}


def _rates(rates: Rates | None) -> HeldRates | None:
    return HeldRates(**rates._asdict()) if rates else None


async def held_entry(
    runtime: Runtime, entry: Entry, hits: EntryCounts | None = None, meter: EntryMeter | None = None
) -> HeldEntry:
    actions = [_action(*each) for each in await runtime.calls_of(entry)]
    held = HeldEntry(
        default=entry.match is None or None,
        match=None if entry.match is None else notation.match_of(entry),
        priority=entry.priority or None,
        rates=_rates(meter.rates) if meter else None,
    ).but(**(counts_in(hits, entry.table.counter) if hits and entry.table.counter else {}))
    return (
        held.but(action=actions[0].action, params=actions[0].params)
        if len(actions) == 1
        else held.but(actions=actions)
    )


def _action(call: Call, weight: int) -> HeldAction:
    params = {
        str(field): notation.value_of(value, field)
        for field, value in zip(call.action.params, call.params, strict=True)
    }
    return HeldAction(action=str(call.action), params=params, weight=weight)
