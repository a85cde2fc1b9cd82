"""Reads the API server's JSON, so that no one object makes a whole listing unreadable."""

import re

import orjson

from p4fleet_api.model import Json

_DEEPEST = 100  # No field that we read lies anywhere near so deep.
_STRUCTURE = re.compile(rb'"(?:[^"\\]|\\.)*+"|([\[{])|([\]}])')


def read_reply(text: bytes) -> Json:
    """Raises ValueError unless it is a JSON object."""
    try:
        reply = orjson.loads(text)
    except orjson.JSONDecodeError:  # The API server stores 10,000 levels, and orjson reads 1,024.
        reply = orjson.loads(_pruned(text))
    if not isinstance(reply, dict):
        raise ValueError("it is no JSON object")
    return reply


def _pruned(text: bytes) -> bytes:
    """With null for whatever lies too deep."""
    kept, start, depth = [], 0, 0
    for found in _STRUCTURE.finditer(text):
        if found[1] and (depth := depth + 1) == _DEEPEST:
            kept += [text[start : found.start()], b"null"]
        elif found[2] and (depth := depth - 1) == _DEEPEST - 1:
            start = found.end()
    return b"".join([*kept, text[start:]])
