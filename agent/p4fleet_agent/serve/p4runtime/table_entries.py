"""Turns a TableEntry message into an entry, and back. What only the message can get wrong is checked here."""

from finsy.proto import p4r

from p4fleet_agent.p4.entities import Choice, Code, Entry, EntryKey, Match, Refusal, invalid
from p4fleet_agent.p4.p4info import Field, Table
from p4fleet_agent.serve.p4runtime.actions import put_choice
from p4fleet_agent.serve.p4runtime.schema import Schema, canonical, number

_MAX_METADATA = 1024


def key_in(message: p4r.TableEntry, schema: Schema) -> EntryKey:
    table = schema.tables[message.table_id]
    if message.is_default_action:
        if message.match or message.priority:
            raise invalid("a default entry has neither match nor priority")
        return EntryKey(table, None)
    return EntryKey(table, match_in(message, table), message.priority)


def match_in(message: p4r.TableEntry, table: Table) -> Match:
    given = {each.field_id: each for each in message.match}
    if len(given) < len(message.match):
        raise invalid(f"a field of table {table} is given twice")
    match = tuple([_field_in(given.pop(field.id, None), field) for field in table.keys])
    if given:
        raise invalid(f"table {table} has no field with id {min(given)}")
    return match


def _field_in(given: p4r.FieldMatch | None, field: Field) -> tuple[int, int]:
    if given is None:
        if field.match == "exact":
            raise invalid(f"field {field} is matched exactly, so it needs a value")
        return field.anything
    if given.WhichOneof("field_match_type") != field.match:
        raise invalid(f"field {field} needs a match of the kind {field.match}")
    everything = (1 << field.bits) - 1
    match field.match:
        case "exact":
            return number(given.exact.value, field), everything
        case "optional":
            return number(given.optional.value, field), everything
        case "lpm":
            if not 0 <= given.lpm.prefix_len <= field.bits:
                raise invalid(f"field {field} has {field.bits} bits, so no prefix of {given.lpm.prefix_len}")
            first, second = number(given.lpm.value, field), everything ^ (everything >> given.lpm.prefix_len)
        case "ternary":
            first, second = number(given.ternary.value, field), number(given.ternary.mask, field)
        case _:
            first, second = number(given.range.low, field), number(given.range.high, field)
    if field.match == "range" and first > second:
        raise invalid(f"the range of field {field} ends before it begins")
    if field.match != "range" and first & ~second:
        raise invalid(f"the value of field {field} has bits set outside its mask or prefix")
    if (first, second) == field.anything:
        raise invalid(f"the match of field {field} takes every value, so leave it out")
    return first, second


def entry_in(message: p4r.TableEntry, key: EntryKey, call: Choice) -> Entry:
    if message.HasField("time_since_last_hit"):
        raise invalid("time_since_last_hit is for reads only")
    if len(message.metadata) > _MAX_METADATA:
        raise Refusal(Code.RESOURCE_EXHAUSTED, f"an entry's metadata may have {_MAX_METADATA} bytes")
    return Entry(*key, call, message.idle_timeout_ns, message.metadata, message.controller_metadata)


def put_key(message: p4r.TableEntry, key: Entry | EntryKey) -> None:
    message.table_id, message.priority, message.is_default_action = (
        key.table.id,
        key.priority,
        key.match is None,
    )
    for field, (first, second) in zip(key.table.keys, key.match or (), strict=False):
        if field.match != "exact" and (first, second) == field.anything:
            continue
        each = message.match.add(field_id=field.id)
        match field.match:
            case "exact":
                each.exact.value = canonical(first)
            case "optional":
                each.optional.value = canonical(first)
            case "lpm":
                each.lpm.value, each.lpm.prefix_len = canonical(first), second.bit_count()
            case "ternary":
                each.ternary.value, each.ternary.mask = canonical(first), canonical(second)
            case _:
                each.range.low, each.range.high = canonical(first), canonical(second)


def put_entry(message: p4r.TableEntry, entry: Entry) -> None:
    put_key(message, entry)
    message.idle_timeout_ns, message.metadata = entry.idle_timeout_ns, entry.metadata
    message.controller_metadata = entry.controller_metadata
    put_choice(message.action, entry.call)
