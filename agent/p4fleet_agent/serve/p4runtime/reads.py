"""What one entity of a Read selects. An id of 0, and whatever else is left out, means all."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from math import ceil
from typing import Literal

from finsy.proto import p4r

from p4fleet_agent.p4 import rules
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Call,
    Code,
    CounterCell,
    DigestConfig,
    Entry,
    EntryCounts,
    EntryKey,
    Group,
    Member,
    Rates,
    Refusal,
    Replica,
    Session,
    invalid,
)
from p4fleet_agent.p4.p4info import Array, Table
from p4fleet_agent.serve.p4runtime.actions import group_message, member_message
from p4fleet_agent.serve.p4runtime.schema import Schema, canonical, data_of
from p4fleet_agent.serve.p4runtime.table_entries import match_in, put_entry, put_key
from p4fleet_agent.serve.p4runtime.writes import index_in, no_colour_counts, unknown_entity
from p4fleet_agent.state.runtime import Runtime, in_batches

Entities = AsyncIterator[p4r.Entity]


class Reader:
    def __init__(self, runtime: Runtime, schema: Schema) -> None:
        self._runtime = runtime
        self._schema = schema

    async def read(self, wanted: p4r.Entity) -> Entities:
        if found := self._source(wanted):
            async for entity in found:
                yield entity

    def _source(self, wanted: p4r.Entity) -> Entities | None:
        match kind := wanted.WhichOneof("entity"):
            case "table_entry":
                return self._table_entries(wanted.table_entry)
            case "direct_counter_entry":
                return self._direct_counters(wanted.direct_counter_entry.table_entry)
            case "direct_meter_entry":
                no_colour_counts(wanted.direct_meter_entry.HasField("counter_data"))
                return self._direct_meters(wanted.direct_meter_entry.table_entry)
            case "counter_entry":
                return self._counters(wanted.counter_entry)
            case "meter_entry":
                no_colour_counts(wanted.meter_entry.HasField("counter_data"))
                return self._meters(wanted.meter_entry)
            case "register_entry":
                return self._registers(wanted.register_entry)
            case "packet_replication_engine_entry":
                return self._copies(wanted.packet_replication_engine_entry)
            case "action_profile_member":
                return self._members(wanted.action_profile_member)
            case "action_profile_group":
                return self._action_groups(wanted.action_profile_group)
            case "digest_entry":
                return self._digests(wanted.digest_entry.digest_id)
        is_wildcard = kind is not None and not getattr(wanted, kind).ByteSize()
        if not is_wildcard or (kind == "value_set_entry" and self._schema.message.value_sets):
            raise unknown_entity(kind)
        return None  # Clients read all of these to clear a switch, and it is true that there are none.

    async def _selected(self, table: Table, wanted: p4r.TableEntry) -> Iterator[list[Entry]]:
        """Some hundreds at a time."""
        if wanted.is_default_action and (wanted.match or wanted.priority):
            raise invalid("a default entry has neither match nor priority")
        if wanted.match and not wanted.table_id:
            raise invalid("a match needs a table_id")
        match, action_id = match_in(wanted, table) if wanted.match else None, wanted.action.action.action_id
        priority, metadata, cookie = wanted.priority, wanted.metadata, wanted.controller_metadata
        entries: Iterable[Entry]
        if wanted.is_default_action or (match and (priority or not table.has_priorities)):
            entries = [one] if (one := await self._runtime.entry(EntryKey(table, match, priority))) else []
        else:
            entries = await self._runtime.all(Entry, table)
        if wanted.is_default_action and wanted.table_id and not entries:
            raise Refusal(
                Code.UNIMPLEMENTED, f"the compiler does not say what the default of table {table} is"
            )
        return (
            [
                entry
                for entry in some
                if match in (None, entry.match)
                and priority in (0, entry.priority)
                and action_id in (0, isinstance(entry.call, Call) and entry.call.action.id)
                and metadata in (b"", entry.metadata)
                and cookie in (0, entry.controller_metadata)
            ]
            for some in in_batches(entries)
        )

    async def _table_entries(self, wanted: p4r.TableEntry) -> Entities:
        no_colour_counts(wanted.HasField("meter_counter_data"))
        for table in self._schema.tables.matching(wanted.table_id):
            if wanted.HasField("time_since_last_hit"):
                code = Code.UNIMPLEMENTED if table.has_idle_timeout else Code.INVALID_ARGUMENT
                raise Refusal(code, f"table {table} does not tell the time since an entry's last hit")
            is_const = table.fixed_default if wanted.is_default_action else table.fixed_entries
            counted, metered = (
                _is_asked(table.counter, wanted, "counter_data"),
                _is_asked(table.meter, wanted, "meter_config"),
            )
            for entries in await self._selected(table, wanted):
                counts = await self._runtime.entry_counts(entries) if counted else []
                meters = await self._runtime.entry_meters(entries) if metered else []
                for position, entry in enumerate(entries):
                    entity = p4r.Entity()
                    put_entry(entity.table_entry, entry)
                    entity.table_entry.is_const = is_const or entry.is_const
                    if counts:
                        entity.table_entry.counter_data.CopyFrom(_data(counts[position]))
                    if meters and (config := _config(meters[position].rates)):
                        entity.table_entry.meter_config.CopyFrom(config)
                    yield entity
                await asyncio.sleep(0)

    async def _with_direct(self, wanted: p4r.TableEntry, kind: str) -> AsyncIterator[list[Entry]]:
        for table in self._schema.tables.matching(wanted.table_id):
            array, found = table.counter if kind == "counter" else table.meter, False
            if wanted.table_id or (array and not array.unsupported):
                rules.check_direct(EntryKey(table, None if wanted.is_default_action else ()), array, kind)
                for entries in await self._selected(table, wanted):
                    found = found or bool(entries)
                    yield entries
                if wanted.match and not found:
                    raise Refusal(Code.NOT_FOUND, f"table {table} has no entry with that key")

    async def _direct_counters(self, wanted: p4r.TableEntry) -> Entities:
        async for entries in self._with_direct(wanted, "counter"):
            for cell in await self._runtime.entry_counts(entries):
                entity = p4r.Entity(direct_counter_entry=p4r.DirectCounterEntry(data=_data(cell)))
                put_key(entity.direct_counter_entry.table_entry, cell.entry)
                yield entity

    async def _direct_meters(self, wanted: p4r.TableEntry) -> Entities:
        async for entries in self._with_direct(wanted, "meter"):
            for cell in await self._runtime.entry_meters(entries):
                entity = p4r.Entity(direct_meter_entry=p4r.DirectMeterEntry(config=_config(cell.rates)))
                put_key(entity.direct_meter_entry.table_entry, cell.entry)
                yield entity

    async def _members(self, wanted: p4r.ActionProfileMember) -> Entities:
        for profile in self._schema.profiles.matching(wanted.action_profile_id):
            for member in await self._runtime.all(Member, profile):
                if wanted.member_id in (0, member.id):
                    yield p4r.Entity(action_profile_member=member_message(member))

    async def _action_groups(self, wanted: p4r.ActionProfileGroup) -> Entities:
        for profile in self._schema.profiles.matching(wanted.action_profile_id):
            for group in await self._runtime.all(ActionGroup, profile):
                if wanted.group_id in (0, group.id):
                    yield p4r.Entity(action_profile_group=group_message(group))

    async def _counters(self, wanted: p4r.CounterEntry) -> Entities:
        for counter in self._schema.counters.matching(wanted.counter_id):
            for cell in await self._runtime.counters(counter, index_in(wanted)):
                index = p4r.Index(index=cell.index or 0)
                yield p4r.Entity(
                    counter_entry=p4r.CounterEntry(counter_id=counter.id, index=index, data=_data(cell))
                )

    async def _meters(self, wanted: p4r.MeterEntry) -> Entities:
        for meter in self._schema.meters.matching(wanted.meter_id):
            for cell in await self._runtime.meters(meter, index_in(wanted)):
                index, config = p4r.Index(index=cell.index or 0), _config(cell.rates)
                yield p4r.Entity(meter_entry=p4r.MeterEntry(meter_id=meter.id, index=index, config=config))

    async def _registers(self, wanted: p4r.RegisterEntry) -> Entities:
        for register in self._schema.registers.matching(wanted.register_id):
            for cell in await self._runtime.registers(register, index_in(wanted)):
                message = p4r.RegisterEntry(register_id=register.id, index=p4r.Index(index=cell.index or 0))
                message.data.CopyFrom(data_of(cell.value, register.bits, register.type))
                yield p4r.Entity(register_entry=message)

    async def _copies(self, wanted: p4r.PacketReplicationEngineEntry) -> Entities:
        kind = wanted.WhichOneof("type")
        for group in await self._runtime.all(Group) if kind != "clone_session_entry" else ():
            if wanted.multicast_group_entry.multicast_group_id in (0, group.id):
                entity = p4r.Entity()
                entity.packet_replication_engine_entry.multicast_group_entry.CopyFrom(
                    p4r.MulticastGroupEntry(multicast_group_id=group.id, replicas=_replicas(group.replicas))
                )
                yield entity
        for session in await self._runtime.all(Session) if kind != "multicast_group_entry" else ():
            if wanted.clone_session_entry.session_id in (0, session.id):
                entity, replicas = p4r.Entity(), _replicas(session.replicas)
                entity.packet_replication_engine_entry.clone_session_entry.CopyFrom(
                    p4r.CloneSessionEntry(
                        session_id=session.id, replicas=replicas, packet_length_bytes=session.max_bytes
                    )
                )
                yield entity

    async def _digests(self, id: int) -> Entities:
        wanted = {each.id for each in self._schema.digests.matching(id)}
        for each in await self._runtime.all(DigestConfig) if wanted else ():
            if each.digest.id in wanted:
                config = p4r.DigestEntry.Config(
                    max_timeout_ns=each.max_timeout_ns,
                    max_list_size=each.max_list_size,
                    ack_timeout_ns=each.ack_timeout_ns,
                )
                yield p4r.Entity(digest_entry=p4r.DigestEntry(digest_id=each.digest.id, config=config))


def _is_asked(
    direct: Array | None, wanted: p4r.TableEntry, field: Literal["counter_data", "meter_config"]
) -> bool:
    """Some clients always ask. They get the entries even where this switch keeps nothing more."""
    return (
        wanted.HasField(field)
        and not wanted.is_default_action
        and direct is not None
        and not direct.unsupported
    )


def _data(cell: CounterCell | EntryCounts) -> p4r.CounterData:
    return p4r.CounterData(packet_count=cell.packets, byte_count=cell.bytes)


def _config(rates: Rates | None) -> p4r.MeterConfig | None:
    if rates is None:
        return None
    return p4r.MeterConfig(
        cir=ceil(rates.committed_rate),
        cburst=rates.committed_burst,
        pir=ceil(rates.peak_rate),
        pburst=rates.peak_burst,
    )


def _replicas(replicas: Sequence[Replica]) -> list[p4r.Replica]:
    messages = [p4r.Replica(egress_port=each.port, instance=each.instance) for each in replicas]
    for message, replica in zip(messages, replicas, strict=True):
        if replica.in_bytes:
            message.port = canonical(replica.port)
    return messages
