"""Which members and groups of action profiles are in use, and how much of each profile."""

from collections import Counter
from collections.abc import Iterator
from typing import Self

from p4fleet_agent.p4 import records, rules
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Code,
    Entry,
    GroupId,
    Member,
    MemberId,
    OneShot,
    Refusal,
    Stored,
    invalid,
)
from p4fleet_agent.p4.p4info import Profile

Uses = dict[
    object, int
]  # Amounts, by the key of a member or a group, or by a pair of a profile and what is counted.
_LEAST_ROOM = (
    65536  # For weights. A selector's size often counts only its members, and each unit takes memory.
)


def referred_by(entity: Stored) -> Iterator[Member | ActionGroup]:
    match entity:
        case ActionGroup(profile):
            yield from (Member(profile, id) for id, _ in entity.members)
        case Entry(table, call=MemberId(id)) if table.profile:
            yield Member(table.profile, id)
        case Entry(table, call=GroupId(id)) if table.profile:
            yield ActionGroup(table.profile, id)


def uses_of(entity: Stored | None) -> Uses:
    match entity:
        case Entry(table, call=OneShot(calls)) if table.profile:
            return {
                (table.profile.name, "one shots"): 1,
                (table.profile.name, "weights"): sum(n for _, n in calls),
            }
        case Entry(table) if table.profile:
            own: Uses = {}
        case Member(profile):
            own = {(profile.name, "members"): 1}
        case ActionGroup(profile):
            own = {(profile.name, "groups"): 1, (profile.name, "weights"): sum(n for _, n in entity.members)}
        case _:
            return {}
    return own | {records.key_of(each): 1 for each in referred_by(entity)}


class References:
    def __init__(self) -> None:
        self.by_user: dict[str, Uses] = {}
        self._totals = Counter[object]()

    def copy(self) -> Self:
        other = type(self)()
        other.by_user, other._totals = self.by_user.copy(), self._totals.copy()
        return other

    def put(self, key: str, uses: Uses) -> None:
        if uses or key in self.by_user:
            self._totals.subtract(self.by_user.pop(key, {}))
            self._totals.update(uses)
            self.by_user |= {key: uses} if uses else {}

    def check_unused(self, key: str) -> None:
        if self._totals[key]:
            raise Refusal(
                Code.FAILED_PRECONDITION, f"{records.describe(key)} is in use; first remove what refers to it"
            )

    def check_room(self, key: str, entity: Stored, profile: Profile) -> None:
        before, after = self.by_user.get(key, {}), uses_of(entity)
        members, groups, one_shots, weights = (
            self._totals[name] - before.get(name, 0) + after.get(name, 0)
            for name in ((profile.name, each) for each in ("members", "groups", "one shots", "weights"))
        )
        if one_shots and (members or groups):
            raise invalid(f"{profile} takes either sets of actions or members and groups, and not both")
        if max(members, groups) > profile.size or weights > max(profile.size, _LEAST_ROOM):
            message = f"action profile {profile} has no room for {rules.describe(entity)}; raise its size"
            raise Refusal(Code.RESOURCE_EXHAUSTED, message)
