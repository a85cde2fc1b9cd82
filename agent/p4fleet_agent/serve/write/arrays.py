"""The commands for registers, counters and meters. The index of a direct one is the handle of an entry."""

from p4fleet_agent.p4 import resolve, rules
from p4fleet_agent.p4.drafts import MeterDraft, RegisterDraft
from p4fleet_agent.p4.entities import (
    Change,
    CounterCell,
    Entity,
    Entry,
    EntryCounts,
    InitialValue,
    RegisterCell,
    Update,
)
from p4fleet_agent.p4.formats.cli_commands import index_in
from p4fleet_agent.p4.names import find
from p4fleet_agent.p4.p4info import Table
from p4fleet_agent.serve.write.tables import Tables
from p4fleet_agent.state.runtime import Runtime

USAGE = {
    "counter_read": "COUNTER INDEX",
    "counter_write": "COUNTER INDEX PACKETS BYTES",
    "counter_reset": "COUNTER",
    "register_read": "REGISTER [INDEX]",
    "register_reset": "REGISTER",
    "meter_get_rates": "METER INDEX",
}


async def put(runtime: Runtime, tables: Tables, draft: MeterDraft | RegisterDraft) -> str:
    info = await runtime.p4info()
    if isinstance(draft, RegisterDraft):
        cell = resolve.value_of(draft, info)
        return await _set(runtime, RegisterCell(cell.register, cell.index, cell.value))
    meter, table = resolve.array_in(draft.meter, info, "meter")
    return await _set(
        runtime, *resolve.rates_of(draft, meter, table, await tables.entries_of(table) if table else {})
    )


async def reset(runtime: Runtime) -> str:
    """Sets every cell to what it has in a new switch."""
    info = await runtime.p4info()
    cells: list[Entity] = [CounterCell(each, None) for each in info.counters if not each.unsupported]
    cells += (RegisterCell(each, None, 0) for each in info.registers if not each.unsupported)
    cells += (RegisterCell(each.register, each.index, each.value) for each in await runtime.all(InitialValue))
    for table in (each for each in info.tables if each.counter and not each.counter.unsupported):
        cells += (EntryCounts(each.key) for each in await runtime.all(Entry, table))
    return await _set(runtime, *cells)


async def _set(runtime: Runtime, *cells: Entity) -> str:
    await runtime.write_or_raise([Update(Change.MODIFY, each) for each in cells])
    return ""


async def run(runtime: Runtime, tables: Tables, words: list[str]) -> str | None:
    """None if the words do not fit the command. Scripts parse these answers, so they have BMv2's form."""
    info = await runtime.p4info()

    async def entry(table: Table, handle: str) -> Entry:
        return resolve.entry_at(index_in(handle), await tables.entries_of(table), table)

    match words:
        case ["register_read", name, *index] if len(index) < 2:
            register = find(name, info.registers, "register", "the program")
            cells = await runtime.registers(register, *map(index_in, index))
            return f"{name}{''.join(f'[{each}]' for each in index)}= {', '.join(str(each.value) for each in cells)}"
        case ["register_reset", name]:
            return await _set(
                runtime, RegisterCell(find(name, info.registers, "register", "the program"), None, 0)
            )
        case ["counter_read", name, at]:
            counter, table = resolve.array_in(name, info, "counter")
            rules.check_kept(counter)
            counts: CounterCell | EntryCounts = (
                (await runtime.entry_counts([await entry(table, at)]))[0]
                if table
                else (await runtime.counters(counter, index_in(at)))[0]
            )
            return f"{name}[{at}]= ({counts.bytes} bytes, {counts.packets} packets)"
        case ["counter_write", name, at, packets, octets]:
            (counter, table), numbers = (
                resolve.array_in(name, info, "counter"),
                (index_in(packets), index_in(octets)),
            )
            if table:
                return await _set(runtime, EntryCounts((await entry(table, at)).key, *numbers))
            return await _set(runtime, CounterCell(counter, index_in(at), *numbers))
        case ["counter_reset", name]:
            counter, table = resolve.array_in(name, info, "counter")
            if table:
                return await _set(
                    runtime, *(EntryCounts(each.key) for each in await runtime.all(Entry, table))
                )
            return await _set(runtime, CounterCell(counter, None))
        case ["meter_get_rates", name, at]:
            meter, table = resolve.array_in(name, info, "meter")
            rates = (
                (await runtime.entry_meters([await entry(table, at)]))[0].rates
                if table
                else (await runtime.meters(meter, index_in(at)))[0].rates
            )
            pairs = enumerate((rates[:2], rates[2:]) if rates else ())
            said = (f"{n}: info rate = {rate / 1e6}, burst size = {burst}" for n, (rate, burst) in pairs)
            return "\n".join(said) or f"{name}[{at}] has no rates, and marks every frame green"
    return None
