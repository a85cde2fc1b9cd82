"""The updates of a Write, each with an outcome of its own."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from finsy.proto import p4r

from p4fleet_agent.p4 import rules
from p4fleet_agent.p4.entities import (
    Change,
    Code,
    CounterCell,
    DigestConfig,
    Entity,
    EntryCounts,
    EntryKey,
    EntryMeter,
    Group,
    MeterCell,
    Rates,
    Refusal,
    RegisterCell,
    Replica,
    Session,
    Update,
    invalid,
)
from p4fleet_agent.p4.p4info import Field
from p4fleet_agent.serve.p4runtime.actions import choice_in, group_in, member_in
from p4fleet_agent.serve.p4runtime.schema import Schema, number, value_in
from p4fleet_agent.serve.p4runtime.table_entries import entry_in, key_in
from p4fleet_agent.state.runtime import Runtime

_CHANGES = {
    p4r.Update.INSERT: Change.INSERT,
    p4r.Update.MODIFY: Change.MODIFY,
    p4r.Update.DELETE: Change.DELETE,
}
_PORT = Field(name="a replica's port", bits=32)
_AT_A_TIME = 500  # Then the agent's other work gets its turn.


class _Request(NamedTuple):
    update: Update | None  # None if there is nothing to change.
    direct: Sequence[EntryCounts | EntryMeter] = ()  # Set once the update has succeeded.


async def write(runtime: Runtime, schema: Schema, updates: Sequence[p4r.Update]) -> list[Refusal | None]:
    outcomes: list[Refusal | None] = [None] * len(updates)
    requests: dict[int, _Request] = {}
    for position, update in enumerate(updates):
        try:
            requests[position] = await _decode(runtime, schema, update)
        except Refusal as refusal:
            outcomes[position] = refusal.with_traceback(None)
        if position % _AT_A_TIME == _AT_A_TIME - 1:
            await asyncio.sleep(0)

    async def carry_out(numbered: list[tuple[int, Update]]) -> None:
        refusals = await runtime.write([update for _, update in numbered]) if numbered else []
        for (position, _), refusal in zip(numbered, refusals, strict=True):
            outcomes[position] = outcomes[position] or refusal

    await carry_out([(position, request.update) for position, request in requests.items() if request.update])
    await carry_out(
        [
            (n, Update(Change.MODIFY, each))
            for n, request in requests.items()
            for each in request.direct
            if not outcomes[n]
        ]
    )
    return outcomes


async def _decode(runtime: Runtime, schema: Schema, update: p4r.Update) -> _Request:
    change, entity = _CHANGES.get(update.type), update.entity
    if change is None:
        raise invalid("an update needs a type: INSERT, MODIFY or DELETE")
    match entity.WhichOneof("entity"):
        case "table_entry":
            return await _table_entry(runtime, schema, change, entity.table_entry)
        case "packet_replication_engine_entry":
            return _Request(Update(change, _copies(change, entity.packet_replication_engine_entry)))
        case "action_profile_member":
            return _Request(Update(change, member_in(change, entity.action_profile_member, schema)))
        case "action_profile_group":
            return _Request(Update(change, group_in(change, entity.action_profile_group, schema)))
        case "digest_entry":
            return _Request(Update(change, _digest(entity.digest_entry, schema)))
    cell = _cell(entity, schema)
    return _Request(Update(change, cell) if cell else None)


async def _table_entry(runtime: Runtime, schema: Schema, change: Change, message: p4r.TableEntry) -> _Request:
    key = key_in(message, schema)
    has_action = message.HasField("action")
    if change == Change.DELETE:
        return _Request(Update(change, key))
    if message.is_const:
        raise invalid("is_const is for reads only")
    if change == Change.INSERT and key.match and key.table.has_priorities and not key.priority:
        raise invalid(f"table {key.table} is ternary, so give a priority over 0")
    direct = _direct(change, message, key)
    if has_action or change == Change.INSERT:
        return _Request(
            Update(change, entry_in(message, key, choice_in(message.action, key.table, schema))), direct
        )
    if key.match is None:
        return _Request(Update(change, key), direct)
    held = await runtime.entry(key)  # With no action, an entry keeps the one that it has.
    if held is None:
        raise Refusal(Code.NOT_FOUND, f"table {key.table} has no entry with that key")
    entry = entry_in(message, key, held.call)
    return _Request(None if key.table.fixed_entries or held.is_const else Update(change, entry), direct)


def unknown_entity(kind: str | None) -> Refusal:
    if kind is None:
        return invalid("the entity is empty")
    return Refusal(Code.UNIMPLEMENTED, f"p4fleet serves no {kind}, on any switch")


def index_in(message: p4r.CounterEntry | p4r.MeterEntry | p4r.RegisterEntry) -> int | None:
    if not message.HasField("index"):
        return None
    if message.index.index < 0:
        raise invalid("an index cannot be negative")
    return message.index.index


def no_colour_counts(is_asked_for: bool) -> None:
    if is_asked_for:
        raise Refusal(Code.UNIMPLEMENTED, "no switch of p4fleet's counts a meter's colours")


def _direct(change: Change, message: p4r.TableEntry, key: EntryKey) -> list[EntryCounts | EntryMeter]:
    table, direct = key.table, list[EntryCounts | EntryMeter]()
    no_colour_counts(message.HasField("meter_counter_data"))
    if message.HasField("counter_data"):
        rules.check_direct(key, table.counter, "counter")
        if any(counts := _counts(message.counter_data)) or change == Change.MODIFY:
            direct.append(EntryCounts(key, *counts))
    if message.HasField("meter_config"):
        rules.check_direct(key, table.meter, "meter")
        direct.append(EntryMeter(key, _rates(message.meter_config)))
    elif change == Change.MODIFY and key.match is not None and table.meter and not table.meter.unsupported:
        direct.append(EntryMeter(key, None))
    return direct


def _cell(entity: p4r.Entity, schema: Schema) -> Entity | None:
    """None for a counter's cell with no data, which stays as it is."""
    match entity.WhichOneof("entity"):
        case "counter_entry":
            counted = entity.counter_entry
            counter = schema.counters[counted.counter_id]
            cell = CounterCell(counter, index_in(counted), *_counts(counted.data))
            return cell if counted.HasField("data") else None
        case "direct_counter_entry":
            hits = entity.direct_counter_entry
            key = key_in(hits.table_entry, schema)
            return EntryCounts(key, *_counts(hits.data)) if hits.HasField("data") else None
        case "meter_entry":
            metered = entity.meter_entry
            no_colour_counts(metered.HasField("counter_data"))
            meter = schema.meters[metered.meter_id]
            rates = _rates(metered.config) if metered.HasField("config") else None
            return MeterCell(meter, index_in(metered), rates)
        case "direct_meter_entry":
            limited = entity.direct_meter_entry
            no_colour_counts(limited.HasField("counter_data"))
            key = key_in(limited.table_entry, schema)
            return EntryMeter(key, _rates(limited.config) if limited.HasField("config") else None)
        case "register_entry":
            return _register_cell(entity.register_entry, schema)
    raise unknown_entity(entity.WhichOneof("entity"))


def _register_cell(message: p4r.RegisterEntry, schema: Schema) -> RegisterCell:
    rules.check_kept(register := schema.registers[message.register_id])
    return RegisterCell(register, index_in(message), value_in(message.data, register))


def _counts(data: p4r.CounterData) -> tuple[int, int]:
    if data.packet_count < 0 or data.byte_count < 0:
        raise invalid("a count cannot be negative")
    return data.packet_count, data.byte_count


def _rates(config: p4r.MeterConfig) -> Rates:
    if config.eburst:
        raise invalid("a meter with two rates has no eburst")
    return Rates(config.cir, config.cburst, config.pir, config.pburst)


def _digest(message: p4r.DigestEntry, schema: Schema) -> DigestConfig:
    limits = message.config.max_timeout_ns, message.config.max_list_size, message.config.ack_timeout_ns
    if min(limits) < 0:
        raise invalid("a digest's timeouts and list size cannot be negative")
    return DigestConfig(schema.digests[message.digest_id], *limits)


def _copies(change: Change, message: p4r.PacketReplicationEngineEntry) -> Group | Session:
    group, session, is_whole = (
        message.multicast_group_entry,
        message.clone_session_entry,
        change != Change.DELETE,
    )
    match message.WhichOneof("type"):
        case "multicast_group_entry" if group.multicast_group_id:
            if is_whole and group.metadata:
                raise Refusal(Code.UNIMPLEMENTED, "p4fleet keeps no metadata with a multicast group")
            return Group(group.multicast_group_id, tuple(map(_replica, group.replicas if is_whole else ())))
        case "clone_session_entry" if session.session_id:
            if is_whole and session.class_of_service:
                raise Refusal(Code.UNIMPLEMENTED, "no switch of p4fleet's has classes of service")
            if is_whole and session.packet_length_bytes < 0:
                raise invalid("packet_length_bytes cannot be negative")
            replicas = tuple(map(_replica, session.replicas if is_whole else ()))
            return Session(session.session_id, replicas, session.packet_length_bytes)
    raise invalid("give a multicast group or a clone session, with an id above 0")


def _replica(message: p4r.Replica) -> Replica:
    if message.backup_replicas:
        raise Refusal(Code.UNIMPLEMENTED, "no switch of p4fleet's has backup replicas")
    if message.HasField("port"):
        return Replica(number(message.port, _PORT), message.instance, in_bytes=True)
    return Replica(message.egress_port, message.instance)
