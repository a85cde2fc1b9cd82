"""Reads the P4Info that p4c writes for --p4runtime-files, in protobuf's JSON."""

from dataclasses import replace

from p4fleet_agent.p4.p4info import Action, Field, P4Info, Profile, Table
from p4fleet_agent.p4.p4info_messages import FieldMessage, P4InfoMessage, ProfileMessage, TableMessage


def read_p4info(text: str) -> P4Info:
    info = P4InfoMessage.model_validate_json(text)
    types = info.type_info

    def fields(messages: list[FieldMessage]) -> tuple[Field, ...]:
        return tuple(each.typed(types) for each in messages)

    actions = {
        each.preamble.id: Action(name=each.preamble.name, id=each.preamble.id, params=fields(each.params))
        for each in info.actions
    }

    def actions_of(table: TableMessage) -> tuple[Action, ...]:
        return tuple(replace(actions[own.id], scope=own.scope) for own in table.action_refs)

    def profile(each: ProfileMessage) -> Profile:
        users = (table for table in info.tables if table.implementation_id == each.preamble.id)
        return Profile(
            name=each.preamble.name,
            id=each.preamble.id,
            actions=next(map(actions_of, users), ()),
            size=each.size,
            has_selector=each.with_selector,
            max_group_size=each.max_group_size,
            counts_members=each.sum_of_members is not None,
        )

    profiles = {each.preamble.id: profile(each) for each in info.action_profiles}
    counters = {each.direct_table_id: each.typed(types) for each in info.direct_counters}
    meters = {each.direct_table_id: each.typed(types) for each in info.direct_meters}
    headers = {each.preamble.name: each.metadata for each in info.controller_packet_metadata}

    def table(each: TableMessage) -> Table:
        return Table(
            name=each.preamble.name,
            id=each.preamble.id,
            keys=fields(each.match_fields),
            actions=actions_of(each),
            size=each.size,
            fixed_default=bool(each.const_default_action_id or each.implementation_id),
            fixed_entries=each.is_const_table,
            counter=counters.get(each.preamble.id),
            meter=meters.get(each.preamble.id),
            profile=profiles.get(each.implementation_id),
            has_idle_timeout=each.idle_timeout_behavior == "NOTIFY_CONTROL",
        )

    return P4Info(
        text=text,
        tables=tuple(map(table, info.tables)),
        counters=tuple(each.typed(types) for each in info.counters),
        registers=tuple(each.typed(types) for each in info.registers),
        meters=tuple(each.typed(types) for each in info.meters),
        profiles=tuple(profiles.values()),
        digests=tuple(each.typed(types) for each in info.digests),
        packet_in=fields(headers.get("packet_in", [])),
        packet_out=fields(headers.get("packet_out", [])),
    )
