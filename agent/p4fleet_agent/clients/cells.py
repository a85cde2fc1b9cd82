"""Counters and registers, which are in the switch alone. Each function may raise Refusal."""

from collections.abc import Sequence

from p4fleet_agent.control import rules
from p4fleet_agent.control.entities import (
    Code,
    CounterCell,
    EntryCounts,
    EntryKey,
    Passing,
    Refusal,
    RegisterCell,
    Update,
)
from p4fleet_agent.control.holdings import Holdings
from p4fleet_agent.control.p4info import Array
from p4fleet_agent.switches.channel import Channel

_CELLS_PER_REQUEST = 16384


async def read_counters(channel: Channel, counter: Array, index: int | None) -> list[CounterCell]:
    cells = await _read_array(channel, "counter", counter, index)
    return [CounterCell(counter, number, *_counts(said, counter)) for number, said in cells]


async def read_registers(channel: Channel, register: Array, index: int | None) -> list[RegisterCell]:
    cells, mask = await _read_array(channel, "register", register, index), (1 << register.bits) - 1
    return [RegisterCell(register, number, int(said, 16) & mask) for number, said in cells]


async def read_entry_counts(
    channel: Channel, holdings: Holdings, keys: Sequence[EntryKey]
) -> list[EntryCounts]:
    requests, answers = [f"hits {_line_of(holdings, key)}" for key in keys], []
    for at in range(0, len(requests), _CELLS_PER_REQUEST):
        answers += await channel.get(requests[at : at + _CELLS_PER_REQUEST])
    return [
        EntryCounts(key, *_counts(said, key.table.counter)) for key, said in zip(keys, answers, strict=True)
    ]


def setting(holdings: Holdings, update: Update) -> str:
    """The line for the channel's `set`."""
    rules.check(*update)
    cell = update.entity
    assert isinstance(cell, Passing)
    if isinstance(cell, RegisterCell):
        cells = rules.indexes(cell.register, cell.index)
        return f"register {cell.register.symbol} {cells.start} {len(cells)} {cell.value:x}"
    if min(cell.packets, cell.bytes) < 0:
        raise Refusal(Code.INVALID_ARGUMENT, f"{rules.describe(cell)} cannot count below 0")
    if isinstance(cell, EntryCounts):
        return f"hits {cell.packets} {cell.bytes} {_line_of(holdings, cell.entry)}"
    cells = rules.indexes(cell.counter, cell.index)
    return f"counter {cell.counter.symbol} {cells.start} {len(cells)} {cell.packets} {cell.bytes}"


async def _read_array(channel: Channel, kind: str, array: Array, index: int | None) -> list[tuple[int, str]]:
    wanted, answers = rules.indexes(array, index), []
    for first in wanted[::_CELLS_PER_REQUEST]:
        answers += await channel.get(
            [f"{kind} {array.symbol} {first} {min(wanted.stop - first, _CELLS_PER_REQUEST)}"]
        )
    return list(zip(wanted, answers, strict=True))


def _line_of(holdings: Holdings, key: EntryKey) -> str:
    rules.check_direct(key, key.table.counter, "counter")
    entry = holdings.entry(key)
    if entry is None:
        raise Refusal(Code.NOT_FOUND, f"the switch does not hold {rules.describe(key)}")
    return holdings.encoder.lines(entry)[0]


def _counts(said: str, counter: Array | None) -> tuple[int, int]:
    """Some switches count both, whatever the counter's unit."""
    (packets, octets), unit = map(int, said.split()), counter and counter.unit
    return packets * (unit != "bytes"), octets * (unit != "packets")
