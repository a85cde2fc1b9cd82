"""p4fleet's annotations, the same on pods and programs."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, TypeVar

from p4fleet_api import names
from p4fleet_controller.placement.filters import regex
from p4fleet_controller.placement.policies import SCORERS
from p4fleet_controller.placement.selectors import Selector, equal_to
from p4fleet_controller.placement.workload import Policy

T = TypeVar("T")
MAX_LENGTH = 4096
MAX_WEIGHT = 1000
_KNOWN = {
    *names.PLACEMENT_ANNOTATIONS,
    names.CACHE,
    names.UNSUPPORTED,
    names.METRICS,
    names.PUSHED_CONFIG,
    names.REBALANCE,
    names.MOVE,
    names.REVISION,
    names.TEMPLATE_KEYS,
}
_LOAD_MODES: dict[str, Literal["usage", "mixed"]] = {"usage": "usage", "mixed": "mixed"}
_LOAD_RESOURCES = {"cpu": ("cpu",), "memory": ("memory",), "both": ("cpu", "memory")}


def ours(annotations: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((key, annotations[key]) for key in names.PLACEMENT_ANNOTATIONS if key in annotations)


def unknown(annotations: Mapping[str, str]) -> tuple[str, ...]:
    """Those that are meant for p4fleet, and mean nothing to it."""
    return tuple(key for key in annotations if key.startswith(f"{names.GROUP}/") and key not in _KNOWN)


@lru_cache(maxsize=1024)
def policy_of(annotations: tuple[tuple[str, str], ...]) -> Policy:
    """Raises ValueError, naming the annotation and its fault."""
    given = dict(annotations)

    def read(parse: Callable[[str], T], *keys: str) -> T | None:
        key = next((key for key in keys if key in given), None)
        if key is None:
            return None
        if len(given[key]) > MAX_LENGTH:
            raise ValueError(f"annotation {key} is longer than {MAX_LENGTH} characters")
        try:
            return parse(given[key].strip())
        except ValueError as error:
            raise ValueError(f'annotation {key}: "{given[key].strip()}" {error}') from None

    read(_name, names.FALLBACK_SCHEDULER)
    return Policy(
        node_regex=read(regex.check, *names.NODE_REGEX),
        siblings=read(_selector, *names.SIBLINGS),
        with_program=read(_name, names.WITH_PROGRAM),
        load_mode=read(_one_of(_LOAD_MODES), names.LOAD_MODE) or "mixed",
        load_resources=read(_one_of(_LOAD_RESOURCES), names.LOAD_RESOURCE) or ("cpu",),
        weights=read(_weights, names.WEIGHTS) or {},
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9.]*", text):
        raise ValueError("is no name; use lower-case letters, digits, '-' and '.'")
    return text


def _one_of(choices: Mapping[str, T]) -> Callable[[str], T]:
    def choose(text: str) -> T:
        if text.lower() not in choices:
            raise ValueError(f"is none of {', '.join(choices)}")
        return choices[text.lower()]

    return choose


def _pairs(text: str, example: str) -> dict[str, str]:
    pairs = {}
    for part in filter(None, map(str.strip, text.split(","))):
        pair = re.fullmatch(r"([-\w./]+)\s*==?\s*([-\w.]*)", part)
        if not pair:
            raise ValueError(f"is not of the form {example}")
        pairs[pair[1]] = pair[2]
    return pairs


def _selector(text: str) -> Selector:
    return equal_to(_pairs(text, "key=value,key=value"))


def _weights(text: str) -> dict[str, float]:
    weights = _pairs(text, "load=3,cached=0")
    for scorer, weight in weights.items():
        if scorer not in SCORERS:
            raise ValueError(f"names the unknown scorer {scorer}; there are {', '.join(SCORERS)}")
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", weight) or float(weight) > MAX_WEIGHT:
            raise ValueError(f"gives {scorer} a weight that is no number from 0 to {MAX_WEIGHT}")
    return {scorer: float(weight) for scorer, weight in weights.items()}
