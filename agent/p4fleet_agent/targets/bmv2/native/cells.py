"""The channel's `get` and `set`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any

import thrift_api
from contents import Contents
from thrift_api import Refused

_PART_BITS, _PART_STEP = 63, 31  # ../wide_registers.py says why a register may be in parts.
_TRIES = 1000
_WORTH_READING_ALL = 64  # Cells. One call reads a whole register.


def _runs(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    for kind, parts in groupby((line.partition(" ") for line in lines), key=lambda each: each[0]):
        yield kind, [rest for _, _, rest in parts]


def _cells(request: str) -> list[tuple[str, int]]:
    name, first, count = request.split()[:3]
    return [(name, int(first) + n) for n in range(int(count))]


def get(contents: Contents, lines: list[str]) -> list[str]:
    call_all, answers = contents.services.call_all, []
    for kind, requests in _runs(lines):
        if kind == "register":
            answers += [
                f"{value:x}" for each in requests for value in _read_register(contents.services, each)
            ]
            continue
        if kind == "hits":
            values = call_all("bm_mt_read_counter", [contents.table_and_handle(each) for each in requests])
        else:
            values = call_all("bm_counter_read", [cell for each in requests for cell in _cells(each)])
        answers += [f"{each.packets} {each.bytes}" for each in values]
    return answers


def _read_register(services: thrift_api.Services, request: str) -> list[int]:
    cells = _cells(request)
    names, first = cells[0][0].split(","), cells[0][1]
    if len(cells) >= _WORTH_READING_ALL:
        whole = services.call_all("bm_register_read_all", [(name,) for name in names])
        parts = [each[first : first + len(cells)] for each in whole]
    else:
        parts = [
            services.call_all("bm_register_read", [(name, index) for _, index in cells]) for name in names
        ]
    if len(names) == 1:
        return list(parts[0])
    return [_joined(services, names, index, list(each)) for index, each in enumerate(zip(*parts), first)]  # noqa: B905 - Python 3.8.


def _joined(services: thrift_api.Services, names: list[str], index: int, parts: list[int]) -> int:
    for _ in range(_TRIES):
        whole = reduce(or_, (part << n * _PART_STEP for n, part in enumerate(parts)))
        if _parts(whole, len(names)) == parts:
            return whole
        parts = services.call_all("bm_register_read", [(name, index) for name in names])
    raise Refused(f"frames change {names[0]}[{index}] faster than it can be read", "UNAVAILABLE")


def _parts(value: int, count: int) -> list[int]:
    return [value >> n * _PART_STEP & (1 << _PART_BITS) - 1 for n in range(count)]


def put(contents: Contents, lines: list[str]) -> None:
    for kind, requests in _runs(lines):
        calls = [call for each in requests for call in _settings(contents, kind, each)]
        contents.services.call_all("bm_mt_write_counter" if kind == "hits" else f"bm_{kind}_write", calls)


def _settings(contents: Contents, kind: str, request: str) -> list[tuple[Any, ...]]:
    if kind == "hits":
        packets, octets, line = request.split(" ", 2)
        return [(*contents.table_and_handle(line), thrift_api.counter_value(int(packets), int(octets)))]
    symbol, _, _, *values = request.split()
    if kind == "counter":
        return [(*cell, thrift_api.counter_value(*map(int, values))) for cell in _cells(request)]
    names = symbol.split(",")
    parts = _parts(int(values[0], 16), len(names))
    return [(name, index, parts[n]) for _, index in _cells(request) for n, name in enumerate(names)]
