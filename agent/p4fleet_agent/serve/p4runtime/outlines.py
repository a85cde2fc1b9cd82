"""Compares two P4Infos, in all that a message's meaning depends on."""

from collections.abc import Iterator
from typing import Any

from finsy.proto import p4i
from google.protobuf.json_format import MessageToDict

from p4fleet_api.model import Json

# These change the meaning of no message. The last row is what only some versions of p4c write.
_IGNORED = {
    *("pkg_info", "alias", "doc", "annotations", "annotation_locations", "structured_annotations"),
    *("initial_default_action", "has_initial_entries", "error", "enums", "serializable_enums", "new_types"),
}


def _outline(part: Any) -> Any:
    """With each list of named things as a dictionary by name, so that their order does not count."""
    if isinstance(part, dict):
        flat = part | part.get("preamble", {})
        kept = {key: _outline(value) for key, value in flat.items() if key not in {*_IGNORED, "preamble"}}
        return {key: value for key, value in kept.items() if value != {}}
    if isinstance(part, list):
        items = [_outline(each) for each in part]
        if all(isinstance(each, dict) and "id" in each for each in items):
            return {each.pop("name", None) or str(each["id"]): each for each in items}
        return items
    return part


def outline(p4info: p4i.P4Info) -> Json:
    return dict(_outline(MessageToDict(p4info, preserving_proto_field_name=True)))


def differences(pushed: Any, running: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Between two outlines."""
    if pushed == running:
        return
    place = " > ".join(path)
    if len(path) == 1:  # Name the tables that one side lacks, even if it has none.
        pushed, running = pushed or {}, running or {}
    if isinstance(pushed, dict) and isinstance(running, dict):
        for key in running | pushed:
            yield from differences(pushed.get(key), running.get(key), (*path, key))
    elif isinstance(pushed or running, dict):
        yield f"{place} is only in the {'pushed' if pushed else 'running'} one"
    else:
        yield f"{place} is {pushed or 'unset'}, and in the running one {running or 'unset'}"
