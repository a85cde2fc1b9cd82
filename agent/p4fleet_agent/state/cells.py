"""Counters and registers, which are in the switch alone. Each function may raise Refusal."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

from p4fleet_agent.p4 import rules
from p4fleet_agent.p4.entities import (
    Cell,
    Code,
    CounterCell,
    Entry,
    EntryCounts,
    EntryKey,
    InitialValue,
    Refusal,
    RegisterCell,
)
from p4fleet_agent.p4.holdings import Holdings
from p4fleet_agent.p4.p4info import Array
from p4fleet_agent.switches.channel import Channel

CELLS_PER_REQUEST = 16384


async def read_counters(channel: Channel, counter: Array, index: int | None) -> list[CounterCell]:
    cells = await read_array(channel, "counter", counter, index)
    return [CounterCell(counter, number, *_counts(said, counter)) for number, said in cells]


async def read_registers(channel: Channel, register: Array, index: int | None) -> list[RegisterCell]:
    cells, mask = await read_array(channel, "register", register, index), (1 << register.bits) - 1
    return [RegisterCell(register, number, int(said, 16) & mask) for number, said in cells]


async def read_entry_counts(
    channel: Channel, holdings: Holdings, entries: Sequence[Entry]
) -> list[EntryCounts]:
    """One that has been deleted since it was read has counted nothing."""
    counts, held = {}, {n: now for n, each in enumerate(entries) if (now := holdings.entry(each.key))}
    if held:
        answers = await channel.get([f"hits {holdings.encoder.lines(each)[0]}" for each in held.values()])
        counts = {n: _counts(said, held[n].table.counter) for n, said in zip(held, answers, strict=True)}
    return [EntryCounts(each.key, *counts.get(n, ())) for n, each in enumerate(entries)]


def setting(holdings: Holdings, cell: Cell) -> str:
    """The line for the channel's `set`."""
    match cell:
        case RegisterCell():
            cells = rules.indexes(cell.register, cell.index)
            return f"register {cell.register.symbol} {cells.start} {len(cells)} {cell.value:x}"
        case CounterCell():
            cells = rules.indexes(cell.counter, cell.index)
            return f"counter {cell.counter.symbol} {cells.start} {len(cells)} {cell.packets} {cell.bytes}"
        case EntryCounts():
            return f"hits {cell.packets} {cell.bytes} {_line_of(holdings, cell.entry)}"
        case _:
            assert_never(cell)


def initial_values(holdings: Holdings) -> dict[tuple[str, int], InitialValue]:
    return {(each.register.name, each.index): each for each in holdings.all(InitialValue)}


def initial_setting(cell: InitialValue) -> str:
    return f"register {cell.register.symbol} {cell.index} 1 {cell.value:x}"


async def initialise(channel: Channel, holdings: Holdings, before: Holdings | None, is_in_use: bool) -> None:
    """Gives cells the values that the manifest has for them. `before` is what the switch has held so far.

    What frames and clients have written stays, but where the manifest has a new value.
    """
    old, new = initial_values(before) if before else {}, initial_values(holdings)
    if is_in_use:
        cells = [each for key, each in new.items() if old.get(key) != each]
    else:
        cells = [*(replace(each, value=0) for each in old.values()), *new.values()]
    for first in range(0, len(cells), CELLS_PER_REQUEST):
        await channel.set(list(map(initial_setting, cells[first : first + CELLS_PER_REQUEST])))


async def read_array(channel: Channel, kind: str, array: Array, index: int | None) -> list[tuple[int, str]]:
    wanted, answers = rules.indexes(array, index), []
    for first in wanted[::CELLS_PER_REQUEST]:
        answers += await channel.get(
            [f"{kind} {array.symbol} {first} {min(wanted.stop - first, CELLS_PER_REQUEST)}"]
        )
    return list(zip(wanted, answers, strict=True))


def _line_of(holdings: Holdings, key: EntryKey) -> str:
    entry = holdings.entry(key)
    if entry is None:
        raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(key)}")
    return holdings.encoder.lines(entry)[0]


def _counts(said: str, counter: Array | None) -> tuple[int, int]:
    """Some switches count both, whatever the counter's unit."""
    (packets, octets), unit = map(int, said.split()), counter and counter.unit
    return packets * (unit != "bytes"), octets * (unit != "packets")
