"""The channel's requests about cells."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any

import thrift_api
from contents import Contents, Line
from thrift_api import Refused

_PART_BITS, _PART_STEP = 63, 31  # ../wide_registers.py says why a register may be in parts.
_TRIES = 1000
_COMPARED_AT_ONCE = 256
_WORTH_READING_ALL = 64  # Cells. One call reads a whole register.


def _runs(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    for kind, parts in groupby((line.partition(" ") for line in lines), key=lambda each: each[0]):
        yield kind, [rest for _, _, rest in parts]


def _cells(request: str) -> list[tuple[str, int]]:
    name, first, count = request.split()[:3]
    return [(name, int(first) + n) for n in range(int(count))]


class Cells:
    """Thrift cannot add to a counter while frames do, so what the switch has inherited is kept here."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._services = contents.services
        self._inherited: dict[tuple[str, int], tuple[int, int]] = {}
        self._has_inherited = False
        self._answered: dict[str, list[int]] = {}  # Each part of each register.

    def get(self, lines: list[str]) -> list[str]:
        call_all, answers = self._services.call_all, []
        for kind, requests in _runs(lines):
            if kind == "register":
                answers += [
                    f"{value:x}" for each in requests for value in _read_register(self._services, each)
                ]
                continue
            if kind == "hits":
                values = call_all("bm_mt_read_counter", list(map(self._contents.table_and_handle, requests)))
                more = [self._contents.inherited_hits.get(Line.of(each).id, (0, 0)) for each in requests]
            else:
                cells = [cell for each in requests for cell in _cells(each)]
                values, more = (
                    call_all("bm_counter_read", cells),
                    [self._inherited.get(each, (0, 0)) for each in cells],
                )
            answers += [
                f"{each.packets + more[n][0]} {each.bytes + more[n][1]}" for n, each in enumerate(values)
            ]
        return answers

    def put(self, lines: list[str]) -> None:
        methods = {
            "hits": "bm_mt_write_counter",
            "counter": "bm_counter_write",
            "register": "bm_register_write_range",
        }
        for kind, requests in _runs(lines):
            self._services.call_all(
                methods[kind], [call for each in requests for call in self._settings(kind, each)]
            )

    def _settings(self, kind: str, request: str) -> list[tuple[Any, ...]]:
        if kind == "hits":
            packets, octets, line = request.split(" ", 2)
            self._contents.inherited_hits.pop(Line.of(line).id, None)
            return [
                (*self._contents.table_and_handle(line), thrift_api.counter_value(int(packets), int(octets)))
            ]
        symbol, first, count, *values = request.split()
        if kind == "counter":
            for cell in _cells(request):
                self._inherited.pop(cell, None)
            return [(*cell, thrift_api.counter_value(*map(int, values))) for cell in _cells(request)]
        names = symbol.split(",")
        parts = _parts(int(values[0], 16), len(names))
        return [(name, int(first), int(first) + int(count), parts[n]) for n, name in enumerate(names)]

    def inherit(self, lines: list[str]) -> None:
        for line in [] if self._has_inherited else lines:
            if line.startswith("hits "):
                _, packets, octets, entry = line.split(" ", 3)
                self._contents.inherited_hits[Line.of(entry).id] = int(packets), int(octets)
            else:
                _, name, index, _, packets, octets = line.split()
                self._inherited[name, int(index)] = int(packets), int(octets)
        self._has_inherited = True

    def changes(self, registers: list[str], afresh: bool) -> Iterator[str]:
        before, self._answered = {} if afresh else self._answered, {}
        for position, register in enumerate(registers):
            names = register.split()[0].split(",")
            parts = self._services.call_all("bm_register_read_all", [(name,) for name in names])
            self._answered.update(zip(names, parts))  # noqa: B905 - Python 3.8.
            changed = {
                index for name in names for index in _differences(before.get(name), self._answered[name])
            }
            for index in changed:
                yield f"{position} {index} {_whole([part[index] for part in parts]):x}"


def _differences(old: list[int] | None, new: list[int]) -> Iterator[int]:
    old = old or [0] * len(new)
    for start in range(0, len(new), _COMPARED_AT_ONCE):
        end = min(start + _COMPARED_AT_ONCE, len(new))
        if old[start:end] != new[start:end]:
            yield from (index for index in range(start, end) if old[index] != new[index])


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
        whole = _whole(parts)
        if _parts(whole, len(names)) == parts:
            return whole
        parts = services.call_all("bm_register_read", [(name, index) for name in names])
    raise Refused(f"frames change {names[0]}[{index}] faster than it can be read", "UNAVAILABLE")


def _whole(parts: list[int]) -> int:
    return reduce(or_, (part << n * _PART_STEP for n, part in enumerate(parts)))


def _parts(value: int, count: int) -> list[int]:
    return [value >> n * _PART_STEP & (1 << _PART_BITS) - 1 for n in range(count)]
