"""The commands of BMv2's simple_switch_CLI that fill a fresh switch, and the two that a packet test adds."""

import re
from collections import Counter

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import stf_entries, values
from p4fleet_agent.p4.drafts import CallDraft, Drafts, EntryDraft, ProfileDraft
from p4fleet_agent.p4.entities import Group, GroupId, MemberId, Replica, Session
from p4fleet_agent.p4.formats.checked import check_count
from p4fleet_agent.p4.names import means

_COMMENT = re.compile(r"(#|//).*")
_USAGE = {
    "table_add": "TABLE ACTION KEY... => PARAMETER... [PRIORITY]",
    "table_set_default": "TABLE ACTION PARAMETER...",
    "table_clear": "TABLE",
    "act_prof_create_member": "PROFILE ACTION PARAMETER...",
    "act_prof_create_group": "PROFILE",
    "act_prof_add_member_to_group": "PROFILE MEMBER GROUP",
    "table_indirect_add": "TABLE KEY... => MEMBER [PRIORITY]",
    "table_indirect_add_with_group": "TABLE KEY... => GROUP [PRIORITY]",
    "mc_mgrp_create": "GROUP",
    "mc_node_create": "INSTANCE PORT...",
    "mc_node_associate": "GROUP NODE",
    "mirroring_add": "SESSION PORT",
    "mirroring_add_mc": "SESSION GROUP",
}


def read(name: str, text: str) -> Drafts:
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
    return switch.drafts()


def _values(words: list[str]) -> list[object]:
    """Here twelve digits are a number, never a MAC address."""
    return [int(word) if word.isdecimal() else word for word in words]


def _id(word: str) -> int:
    return values.number(word, 16)


def _handle(word: str) -> int:
    """A fresh switch numbers a profile's members and groups from 0, and P4Runtime from 1."""
    return values.number(word, 31) + 1


class _Profiles:
    """One file may spell the name of a profile in several ways."""

    def __init__(self) -> None:
        self.drafts: dict[tuple[str, type, int], ProfileDraft] = {}
        self._counts = Counter[tuple[str, type]]()
        self._names: list[str] = []

    def _name(self, written: str) -> str:
        known = next((each for each in self._names if means(written, each) or means(each, written)), None)
        self._names += [] if known else [written]
        return known or written

    def create(self, place: str, profile: str, content: CallDraft | list[int]) -> None:
        kind = self._name(profile), type(content)
        self._counts[kind] += 1
        check_count(len(self.drafts) + 1, place)
        self.drafts[*kind, self._counts[kind]] = ProfileDraft(place, profile, self._counts[kind], content)

    def members_of(self, profile: str, group: int) -> list[int]:
        draft = self.drafts.get((self._name(profile), list, group))
        if not (draft and isinstance(draft.content, list)):
            raise ValueError(f"{profile} has no group {group - 1}; act_prof_create_group numbers them from 0")
        return draft.content


class _Switch:
    """What the commands so far would have left in BMv2."""

    def __init__(self) -> None:
        self._entries: list[EntryDraft] = []
        self._count = 0  # Of the entries that were added, but for defaults.
        self._nodes: list[tuple[Replica, ...]] = []  # A fresh switch numbers them from 0.
        self._groups: dict[int, tuple[str, tuple[Replica, ...]]] = {}
        self._sessions: dict[int, tuple[str, tuple[Replica, ...]]] = {}
        self._session_groups: dict[int, int] = {}
        self._profiles = _Profiles()

    def run(self, place: str, words: list[str]) -> None:
        match words:
            case ["table_add", table, action, *rest]:
                arrow = rest.index("=>") if "=>" in rest else len(rest)
                match, params = _values(rest[:arrow]), _values(rest[arrow + 1 :])
                self._add(EntryDraft(place, table, action, match, params, dialect="cli"))
            case ["table_set_default", table, action, *rest]:
                params = _values([word for word in rest if word != "=>"])
                self._add(EntryDraft(place, table, action, (), params, None, True, dialect="cli"))
            case ["add" | "setdefault" as command, *rest]:
                self._add(stf_entries.read(place, command, rest))
            case ["table_clear", table]:
                self._entries = [
                    each
                    for each in self._entries
                    if each.default or not (means(table, each.table) or means(each.table, table))
                ]
            case ["table_indirect_add" | "table_indirect_add_with_group" as command, table, *rest] if (
                "=>" in rest[:-1]
            ):
                arrow, kind = rest.index("=>"), MemberId if command == "table_indirect_add" else GroupId
                handle, priority = kind(_handle(rest[arrow + 1])), _values(rest[arrow + 2 :])
                self._add(EntryDraft(place, table, handle, _values(rest[:arrow]), priority, dialect="cli"))
            case ["act_prof_create_member", profile, action, *rest]:
                self._profiles.create(
                    place, profile, CallDraft(action, _values([each for each in rest if each != "=>"]))
                )
            case ["act_prof_create_group", profile]:
                self._profiles.create(place, profile, [])
            case ["act_prof_add_member_to_group", profile, member, group]:
                self._profiles.members_of(profile, _handle(group)).append(_handle(member))
            case ["mc_mgrp_create", group]:
                self._groups.setdefault(_id(group), (place, ()))
            case ["mc_node_create", instance, *ports] if "|" not in ports:
                self._nodes.append(tuple(Replica(_id(port), _id(instance)) for port in ports))
            case ["mc_node_associate", group, node]:
                if _id(node) >= len(self._nodes):
                    raise ValueError(f"there is no node {node}; mc_node_create numbers them from 0")
                if _id(group) not in self._groups:
                    raise ValueError(f"there is no group {group}; add mc_mgrp_create {group} before this")
                made_at, replicas = self._groups[_id(group)]
                self._groups[_id(group)] = made_at, replicas + self._nodes[_id(node)]
            case ["mirroring_add", session, port]:
                self._sessions[_id(session)] = place, (Replica(_id(port)),)
                self._session_groups.pop(_id(session), None)
            case ["mirroring_add_mc", session, group]:
                self._sessions[_id(session)] = place, ()
                self._session_groups[_id(session)] = _id(group)
            case [command, *_] if command in _USAGE:
                raise ValueError(f"write {command} {_USAGE[command]}")
            case _:
                raise ValueError(f'p4fleet cannot apply "{words[0][:40]}"; it takes {", ".join(_USAGE)}')

    def _add(self, entry: EntryDraft) -> None:
        self._count += not entry.default
        check_count(self._count, entry.place)
        self._entries.append(entry)

    def drafts(self) -> Drafts:
        drafts = Drafts(self._entries, [(at, Group(id, each)) for id, (at, each) in self._groups.items()])
        drafts.in_profiles.extend(self._profiles.drafts.values())
        for id, (place, replicas) in self._sessions.items():
            if (group := self._session_groups.get(id)) is not None:
                if group not in self._groups:
                    raise InvalidEntry(f"{place}: there is no group {group}")
                replicas = self._groups[group][1]
            drafts.copies.append((place, Session(id, replicas)))
        return drafts
