"""The commands of BMv2's simple_switch_CLI that fill a fresh switch, and the two that a packet test adds."""

import re
from dataclasses import replace

from p4fleet_agent.control import stf_entries, values
from p4fleet_agent.control.entries import means
from p4fleet_agent.control.formats.checked import check_count
from p4fleet_agent.control.written import Copies, Written, WrittenEntry
from p4fleet_agent.errors import InvalidEntry

_COMMENT = re.compile(r"(#|//).*")
_USAGE = {
    "table_add": "TABLE ACTION KEY... => PARAMETER... [PRIORITY]",
    "table_set_default": "TABLE ACTION PARAMETER...",
    "table_clear": "TABLE",
    "mc_mgrp_create": "GROUP",
    "mc_node_create": "INSTANCE PORT...",
    "mc_node_associate": "GROUP NODE",
    "mirroring_add": "SESSION PORT",
    "mirroring_add_mc": "SESSION GROUP",
}


def read(name: str, text: str) -> Written:
    switch = _Switch()
    for number, line in enumerate(text.split("\n"), 1):
        spaced = " ".join(_COMMENT.sub("", line).split())
        for operator in ("&&&", "->", "/"):
            spaced = spaced.replace(f" {operator}", operator).replace(f"{operator} ", operator)
        words = spaced.replace("=>", " => ").split()
        try:
            if words:
                switch.run(f"{name}:{number}", words)
        except ValueError as error:
            raise InvalidEntry(f"{name}:{number}: {error}") from None
    return switch.written()


def _values(words: list[str]) -> list[object]:
    """Here twelve digits are a number, never a MAC address."""
    return [int(word) if word.isdecimal() else word for word in words]


def _id(word: str) -> int:
    return values.number(word, 16)


class _Switch:
    """What the commands so far would have left in BMv2."""

    def __init__(self) -> None:
        self._entries: list[WrittenEntry] = []
        self._count = 0  # Of the entries that were added, but for defaults.
        self._nodes: list[tuple[tuple[int, int], ...]] = []  # A fresh switch numbers them from 0.
        self._groups: dict[int, Copies] = {}
        self._sessions: dict[int, Copies] = {}
        self._session_groups: dict[int, int] = {}

    def run(self, place: str, words: list[str]) -> None:
        match words:
            case ["table_add", table, action, *rest]:
                arrow = rest.index("=>") if "=>" in rest else len(rest)
                match, params = _values(rest[:arrow]), _values(rest[arrow + 1 :])
                self._add(WrittenEntry(place, table, action, match, params, from_cli=True))
            case ["table_set_default", table, action, *rest]:
                params = _values([word for word in rest if word != "=>"])
                self._add(WrittenEntry(place, table, action, (), params, None, True, from_cli=True))
            case ["add" | "setdefault" as command, *rest]:
                self._add(stf_entries.read(place, command, rest))
            case ["table_clear", table]:
                self._entries = [
                    each
                    for each in self._entries
                    if each.default or not (means(table, each.table) or means(each.table, table))
                ]
            case ["mc_mgrp_create", group]:
                self._groups.setdefault(_id(group), Copies(place, _id(group), ()))
            case ["mc_node_create", instance, *ports] if "|" not in ports:
                self._nodes.append(tuple((_id(port), _id(instance)) for port in ports))
            case ["mc_node_associate", group, node]:
                if _id(node) >= len(self._nodes):
                    raise ValueError(f"there is no node {node}; mc_node_create numbers them from 0")
                made = self._group(group)
                self._groups[made.id] = replace(made, replicas=made.replicas + self._nodes[_id(node)])
            case ["mirroring_add", session, port]:
                self._sessions[_id(session)] = Copies(place, _id(session), ((_id(port), 0),))
                self._session_groups.pop(_id(session), None)
            case ["mirroring_add_mc", session, group]:
                self._sessions[_id(session)] = Copies(place, _id(session), ())
                self._session_groups[_id(session)] = _id(group)
            case [command, *_] if command in _USAGE:
                raise ValueError(f"write {command} {_USAGE[command]}")
            case _:
                raise ValueError(f'p4fleet cannot apply "{words[0][:40]}"; it takes {", ".join(_USAGE)}')

    def _add(self, entry: WrittenEntry) -> None:
        self._count += not entry.default
        check_count(self._count, entry.place)
        self._entries.append(entry)

    def _group(self, word: str) -> Copies:
        if _id(word) not in self._groups:
            raise ValueError(f"there is no group {word}; add mc_mgrp_create {word} before this")
        return self._groups[_id(word)]

    def written(self) -> Written:
        for session, group in self._session_groups.items():
            if group not in self._groups:
                raise InvalidEntry(f"{self._sessions[session].place}: there is no group {group}")
            self._sessions[session] = replace(self._sessions[session], replicas=self._groups[group].replicas)
        return Written(self._entries, list(self._groups.values()), list(self._sessions.values()))
