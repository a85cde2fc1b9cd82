"""Checks the items of a file: each against a model, and their number."""

from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import EntryDraft

M = TypeVar("M", bound=BaseModel)
MAX_FILE_ENTRIES = 100_000  # Defaults apart.


def check_count(count: int, place: str) -> None:
    if count > MAX_FILE_ENTRIES:
        raise InvalidEntry(f"{place}: a file may have {MAX_FILE_ENTRIES:,} entries, and this is one more")


def counted(entries: Iterable[EntryDraft]) -> list[EntryDraft]:
    """Reads no further than the limit."""
    taken, count = [], 0
    for entry in entries:
        count += not entry.default
        check_count(count, entry.place)
        taken.append(entry)
    return taken


def checked(model: type[M], item: object, place: str) -> M:
    try:
        return model.model_validate(item, extra="forbid")
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")  # Likely a typo.
        field = ".".join(map(str, fault["loc"]))
        said = {
            "extra_forbidden": f'"{field}" is no known field',
            "missing": f'"{field}" is missing',
            "model_type": f"{field or 'this'} must be an object with named fields",
        }
        raise InvalidEntry(f"{place}: {said.get(fault['type'], f'{field}: ' + fault['msg'])}") from None
