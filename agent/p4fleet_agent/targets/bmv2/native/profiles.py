"""The members and groups of simple_switch's action profiles. ../lines.py writes their lines.

BMv2 has no weights, and picks a group's member by its rank among the handles. So each group has members of its own,
one for each unit of weight and in the order given. A flow then takes the same way in any switch with the same lines.
"""

from __future__ import annotations

from functools import reduce
from math import gcd
from typing import Any, NamedTuple

import thrift_api
from thrift_api import CONTEXT, Refused

_NOTHING = ("p4fleet.nothing",)


class _Group(NamedTuple):
    profile: str
    handle: int
    slots: dict[int, tuple[str, ...]]  # The call of each of its members, by handle.


class Profiles:
    def __init__(self, services: thrift_api.Services) -> None:
        self._standard = services.standard
        self._members: dict[tuple[str, int], tuple[int, tuple[str, ...]]] = {}  # A handle and a call.
        self._groups: dict[object, _Group] = {}  # By profile and id, or by the id of an entry's line.
        self._weights: dict[tuple[str, int], list[list[int]]] = {}  # Of those with an id.
        self._users: dict[tuple[str, int], set[tuple[str, int]]] = {}  # The groups that have had each member.

    def put_member(self, profile: str, number: int, call: list[str]) -> None:
        if known := self._members.get((profile, number)):
            handle = known[0]
            self._standard.bm_mt_act_prof_modify_member(
                CONTEXT, profile, handle, *thrift_api.action_call(call)
            )
        else:
            handle = self._standard.bm_mt_act_prof_add_member(CONTEXT, profile, *thrift_api.action_call(call))
        self._members[profile, number] = handle, tuple(call)
        for group in self._users.get((profile, number), set()) & self._weights.keys():
            self.put_group(*group, self._weights[group])

    def remove_member(self, profile: str, number: int) -> None:
        self._standard.bm_mt_act_prof_delete_member(CONTEXT, profile, self._members[profile, number][0])
        del self._members[profile, number]
        self._users.pop((profile, number), None)

    def put_group(self, profile: str, number: int, weights: list[list[int]]) -> None:
        calls = [(self._member(profile, member)[1], weight) for member, weight in weights]
        self._fill((profile, number), profile, calls)
        self._weights[profile, number] = weights
        for member, _ in weights:
            self._users.setdefault((profile, member), set()).add((profile, number))

    def remove_group(self, key: Any) -> None:
        """If there is one."""
        if group := self._groups.get(key):
            self._standard.bm_mt_act_prof_delete_group(CONTEXT, group.profile, group.handle)
            del self._groups[key]
            self._weights.pop(key, None)
            for member in group.slots:
                self._standard.bm_mt_act_prof_delete_member(CONTEXT, group.profile, member)

    def target(self, entry_id: str, choice: dict[str, Any]) -> tuple[bool, int]:
        """Whether the entry is to point to a group, and the handle. A set is made, or changed, now."""
        profile = choice["profile"]
        if "member" in choice:
            return False, self._member(profile, choice["member"])[0]
        if "set" in choice:
            return True, self._fill(
                entry_id, profile, [(tuple(call), weight) for call, weight in choice["set"]]
            )
        if (profile, choice["group"]) not in self._groups:
            raise Refused(f"{profile} has no group {choice['group']}", "NOT_FOUND")
        return True, self._groups[profile, choice["group"]].handle

    def _member(self, profile: str, number: int) -> tuple[int, tuple[str, ...]]:
        if (profile, number) not in self._members:
            raise Refused(f"{profile} has no member {number}", "NOT_FOUND")
        return self._members[profile, number]

    def _fill(self, key: object, profile: str, weighted: list[tuple[tuple[str, ...], int]]) -> int:
        """The group is never empty meanwhile, and has only calls that it had or will have."""
        standard, unit = self._standard, reduce(gcd, (weight for _, weight in weighted), 0)
        calls = [call for call, weight in weighted for _ in range(weight // unit)] or [_NOTHING]
        if key not in self._groups:
            self._groups[key] = _Group(profile, standard.bm_mt_act_prof_create_group(CONTEXT, profile), {})
        _, group, slots = self._groups[key]
        for call in calls[len(slots) :]:
            member = standard.bm_mt_act_prof_add_member(CONTEXT, profile, *thrift_api.action_call(call))
            standard.bm_mt_act_prof_add_member_to_group(CONTEXT, profile, member, group)
            slots[member] = call
        for rank, member in enumerate(sorted(slots)):
            if rank >= len(calls):
                standard.bm_mt_act_prof_remove_member_from_group(CONTEXT, profile, member, group)
                standard.bm_mt_act_prof_delete_member(CONTEXT, profile, member)
                del slots[member]
            elif slots[member] != calls[rank]:
                standard.bm_mt_act_prof_modify_member(
                    CONTEXT, profile, member, *thrift_api.action_call(calls[rank])
                )
                slots[member] = calls[rank]
        return group
