"""A list like spec.tableEntries, alone or under that key."""

from collections.abc import Iterator
from typing import Any

import yaml

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import Drafts, EntryDraft
from p4fleet_agent.p4.formats.checked import checked, counted
from p4fleet_agent.p4.formats.yaml_values import Events
from p4fleet_api.resources.program_spec import TableEntry

_SCALARS = {str, int, bool, float, type(None)}


def items(name: str, text: str) -> Iterator[tuple[str, TableEntry]]:
    """Each entry with its place."""
    try:
        events = Events(text)
        for event in _starts_of_items(name, events):
            place = f"{name}:{event.start_mark.line + 1}"
            yield place, _entry(events.value(event), place)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidEntry(f"{name}:{line}: this is not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InvalidEntry(f"{name} is not valid YAML: {error}") from None


def _starts_of_items(name: str, events: Events) -> Iterator[Any]:
    lists = others = 0
    while not isinstance(event := events.next(), yaml.StreamEndEvent):
        if isinstance(event, yaml.SequenceStartEvent):
            lists += 1
            yield from events.within()
        elif isinstance(event, yaml.MappingStartEvent):
            others += 1
            for key in map(events.value, events.within()):
                first = events.next()
                if key == "tableEntries" and isinstance(first, yaml.SequenceStartEvent):
                    lists, others = lists + 1, others - 1
                    yield from events.within()
                else:
                    events.value(first)
        elif isinstance(event, yaml.ScalarEvent) and event.value:
            others += 1
    if lists != 1 or others:
        raise InvalidEntry(f"{name} must be one YAML list of table entries")


def _entry(item: object, place: str) -> TableEntry:
    """With values that can be sent on as JSON: an alias can stand for a list of any size."""
    entry = checked(TableEntry, item, place)
    if (entry.action is None) == (entry.actions is None):
        raise InvalidEntry(
            f'{place}: "action" is missing' if entry.action is None else f"{place}: give action or actions"
        )
    named = [entry.match, entry.params, *(each.params for each in entry.actions or ())]
    for field, value in (pair for values in named for pair in (values or {}).items()):
        is_pair = (
            isinstance(value, list) and len(value) <= 2 and all(type(each) in _SCALARS for each in value)
        )
        if type(value) not in _SCALARS and not is_pair:
            raise InvalidEntry(f"{place}: {field} must be a number, an address, or a list of two of them")
    return entry


def read(name: str, text: str) -> Drafts:
    return Drafts(counted(EntryDraft.of(place, entry) for place, entry in items(name, text)))
