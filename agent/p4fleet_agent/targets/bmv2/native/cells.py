"""The channel's `get` and `set`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import thrift_api
from contents import Contents

_WORD = 1 << 64  # Thrift's numbers have a sign.


def _runs(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    for kind, parts in groupby((line.partition(" ") for line in lines), key=lambda each: each[0]):
        yield kind, [rest for _, _, rest in parts]


def _cells(request: str) -> list[tuple[str, int]]:
    name, first, count = request.split()[:3]
    return [(name, int(first) + n) for n in range(int(count))]


def get(contents: Contents, lines: list[str]) -> list[str]:
    call_all, answers = contents.services.call_all, []
    for kind, requests in _runs(lines):
        if kind == "hits":
            values = call_all("bm_mt_read_counter", [contents.table_and_handle(each) for each in requests])
        else:
            values = call_all(f"bm_{kind}_read", [cell for each in requests for cell in _cells(each)])
        answers += [
            f"{each % _WORD:x}" if kind == "register" else f"{each.packets} {each.bytes}" for each in values
        ]
    return answers


def put(contents: Contents, lines: list[str]) -> None:
    for kind, requests in _runs(lines):
        calls: list[tuple[Any, ...]] = []
        for request in requests:
            if kind == "hits":
                packets, octets, line = request.split(" ", 2)
                calls.append(
                    (*contents.table_and_handle(line), thrift_api.counter_value(int(packets), int(octets)))
                )
            else:
                value = _value(kind, request.split()[3:])
                calls += [(*cell, value) for cell in _cells(request)]
        contents.services.call_all("bm_mt_write_counter" if kind == "hits" else f"bm_{kind}_write", calls)


def _value(kind: str, words: list[str]) -> Any:
    if kind == "register":
        return (int(words[0], 16) + _WORD // 2) % _WORD - _WORD // 2
    return thrift_api.counter_value(*map(int, words))
