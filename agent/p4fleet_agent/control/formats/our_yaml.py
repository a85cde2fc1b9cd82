"""A list like spec.tableEntries, alone or under that key."""

from typing import Any

import yaml

from p4fleet_agent.control.formats.checked import checked
from p4fleet_agent.control.written import Written, WrittenEntry
from p4fleet_agent.errors import InvalidEntry
from p4fleet_api.resources.program import TableEntry
from p4fleet_api.yaml_text import Loader


def items(name: str, text: str) -> list[tuple[str, TableEntry]]:
    """Each entry with its place."""
    try:
        loader = Loader(text)
        documents: list[Any] = []
        while loader.check_node():
            documents.append(loader.get_node())
        listed, *more = [each for each in documents if each and each.value != ""] or [None]
        if isinstance(listed, yaml.MappingNode):
            listed = next((value for key, value in listed.value if key.value == "tableEntries"), None)
        if more or not isinstance(listed, yaml.SequenceNode):
            raise InvalidEntry(f"{name} must be one YAML list of table entries")
        placed = [(f"{name}:{node.start_mark.line + 1}", node) for node in listed.value]
        return [(at, _entry(loader.construct_object(node, deep=True), at)) for at, node in placed]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidEntry(f"{name}:{line}: this is not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise InvalidEntry(f"{name} is not valid YAML: {error}") from None


def _entry(item: object, place: str) -> TableEntry:
    """With values that can be sent on as JSON: an alias can stand for a list of any size."""
    entry = checked(TableEntry, item, place)
    for field, value in (*(entry.match or {}).items(), *(entry.params or {}).items()):
        parts = value if isinstance(value, list) and len(value) <= 2 else [value]
        if not all(isinstance(each, str | int | float | None) for each in parts):
            raise InvalidEntry(f"{place}: {field} must be a number, an address, or a list of two of them")
    return entry


def read(name: str, text: str) -> Written:
    return Written([WrittenEntry.of(place, entry) for place, entry in items(name, text)])
