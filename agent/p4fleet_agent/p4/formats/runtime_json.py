"""The P4 tutorials' runtime JSON, as in s1-runtime.json."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, Field

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import Drafts, EntryDraft
from p4fleet_agent.p4.entities import MAX_PRIORITY, Group, Replica, Session
from p4fleet_agent.p4.formats.checked import checked, counted

M = TypeVar("M", bound=BaseModel)
_SEPARATORS = re.compile(r"[\s,:]*")


class _File(BaseModel):
    target: Any = None  # These three name what the tutorials' own tools build.
    p4info: Any = None
    bmv2_json: Any = None
    table_entries: list[Any] = []
    multicast_group_entries: list[Any] = []
    clone_session_entries: list[Any] = []


class _Entry(BaseModel):
    table: str
    match: dict[str, Any] = {}
    default_action: bool = False
    action_name: str
    action_params: dict[str, Any] = {}
    priority: int | None = Field(None, ge=0, le=MAX_PRIORITY)


class _Replica(BaseModel):
    egress_port: int
    instance: int = 0


class _Group(BaseModel):
    multicast_group_id: int
    replicas: list[_Replica]


class _Session(BaseModel):
    clone_session_id: int
    replicas: list[_Replica]
    packet_length_bytes: int = Field(0, ge=0)


def _number(text: str) -> float | int:
    """Some tools write 1 as 1.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _decode(text: str) -> object:
    """Each item of a list at the top comes as a pair, after its line.

    json tells of no places. So once it has found the text valid, it is given the values one by one.
    """
    if not isinstance(json.loads(text), dict):
        return None
    decoder = json.JSONDecoder(parse_float=_number)
    fields: dict[str, object] = {}
    at, line = 0, 1

    def move_past(end: int) -> None:
        nonlocal at, line
        start = next(_SEPARATORS.finditer(text, end)).end()
        at, line = start, line + text.count("\n", at, start)

    def take_value() -> Any:
        value, end = decoder.raw_decode(text, at)
        move_past(end)
        return value

    def take_list() -> Iterator[tuple[int, object]]:
        move_past(at + 1)
        while text[at] != "]":
            yield line, take_value()
        move_past(at + 1)

    move_past(text.index("{") + 1)
    while text[at] != "}":
        name = take_value()
        fields[name] = list(take_list()) if text[at] == "[" else take_value()
    return fields


def read(name: str, text: str) -> Drafts:
    try:
        whole = checked(_File, _decode(text), name)
    except json.JSONDecodeError as error:
        raise InvalidEntry(f"{name}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except ValueError:
        raise InvalidEntry(f"{name} has a number that is malformed or far too long") from None

    def each_of(model: type[M], items: list[Any]) -> Iterator[tuple[str, M]]:
        for line, item in items:
            yield f"{name}:{line}", checked(model, item, f"{name}:{line}")

    drafts = Drafts(counted(_entry(*each) for each in each_of(_Entry, whole.table_entries)))
    for place, group in each_of(_Group, whole.multicast_group_entries):
        drafts.settings.append((place, Group(group.multicast_group_id, _replicas(group.replicas))))
    for place, clones in each_of(_Session, whole.clone_session_entries):
        session = Session(clones.clone_session_id, _replicas(clones.replicas), clones.packet_length_bytes)
        drafts.settings.append((place, session))
    return drafts


def _entry(place: str, entry: _Entry) -> EntryDraft:
    priority = entry.priority or None  # For P4Runtime, 0 is none.
    return EntryDraft(
        place,
        entry.table,
        entry.action_name,
        entry.match,
        entry.action_params,
        priority,
        entry.default_action,
        dialect="json",
    )


def _replicas(replicas: list[_Replica]) -> tuple[Replica, ...]:
    return tuple(Replica(each.egress_port, each.instance) for each in replicas)
