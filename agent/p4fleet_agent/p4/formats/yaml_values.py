"""Values from libyaml's events, one at a time. PyYAML's loader would first make a node of everything in a file."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import yaml
from yaml.constructor import ConstructorError

from p4fleet_api.yaml_text import MAX_MERGED, Loader

_MAX_DEPTH = 100
_DECIMAL = re.compile("[1-9][0-9]{0,17}")
_MERGE = object()
_PLAIN_TAGS = (None, "!", "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq")


class Events:
    """Its methods raise only YAMLError or RecursionError."""

    def __init__(self, text: str) -> None:
        self.next: Any = yaml.CSafeLoader(text).get_event
        self._anchors: dict[str, object] = {}
        self._scalar = lru_cache(1024)(partial(_scalar, Loader("")))  # Most are names, which repeat.

    def within(self) -> Iterator[Any]:
        """The first event of each item of the collection that has just begun. Take its value before the next."""
        while not isinstance(event := self.next(), yaml.CollectionEndEvent):
            yield event

    def value(self, event: Any, depth: int = 0) -> object:
        """Of the node that begins with this event."""
        value: object
        if type(event) is yaml.ScalarEvent:
            is_text = event.tag is None and not event.implicit[0]
            try:
                value = event.value if is_text else self._scalar(event.value, event.tag)
            except ConstructorError as error:
                raise _fault(str(error.problem), event) from None
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(f"found undefined alias {event.anchor}", event)
            return self._anchors[event.anchor]
        elif depth > _MAX_DEPTH:
            raise RecursionError
        elif event.tag not in _PLAIN_TAGS:
            raise _fault(f"the tag {event.tag} is not known", event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(each, depth + 1) for each in self.within()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[object, object]:
        own: dict[object, object] = {}
        while type(event := self.next()) is not yaml.MappingEndEvent:
            key, value = self.value(event, depth), self.value(self.next(), depth)
            if key is not _MERGE:
                try:
                    own[key] = value
                except TypeError:
                    raise _fault("a key must be one word or number", event) from None
                continue
            others: list[Any] = value if isinstance(value, list) else [value]
            if not all(isinstance(each, dict) for each in others):
                raise _fault("only mappings can be merged", event)
            if sum(map(len, others)) > MAX_MERGED:
                raise _fault("too many fields are merged here", event)
            for other in others:
                own = other | own
        return own


def _scalar(loader: Loader, text: str, tag: str | None) -> object:
    if tag is None and _DECIMAL.fullmatch(text):  # Too common to take the long way.
        return int(text)
    if tag in (None, "!"):
        tag = loader.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag == "tag:yaml.org,2002:merge":
        return _MERGE
    return (
        text if tag == "tag:yaml.org,2002:str" else loader.construct_document(yaml.ScalarNode(str(tag), text))
    )


def _fault(problem: str, event: Any) -> ConstructorError:
    return ConstructorError(None, None, problem, event.start_mark)
