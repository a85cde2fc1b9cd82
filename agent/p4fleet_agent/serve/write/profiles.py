"""The commands for action profiles."""

from dataclasses import replace
from itertools import count

from p4fleet_agent.p4 import resolve
from p4fleet_agent.p4.drafts import CallDraft, ProfileDraft
from p4fleet_agent.p4.entities import ActionGroup, Change, Member, Update
from p4fleet_agent.p4.formats.cli_commands import id_in_profile, values_in
from p4fleet_agent.p4.names import Names, find
from p4fleet_agent.p4.p4info import Profile
from p4fleet_agent.state.runtime import Runtime

USAGE = {
    "act_prof_modify_member": "PROFILE ACTION MEMBER PARAMETER...",
    "act_prof_delete_member": "PROFILE MEMBER",
    "act_prof_delete_group": "PROFILE GROUP",
    "act_prof_remove_member_from_group": "PROFILE MEMBER GROUP",
}


async def run(runtime: Runtime, words: list[str]) -> str | None:
    """None if the words do not fit the command."""
    if not words[1:]:
        return None
    profile = find(words[1], (await runtime.p4info()).profiles, "action profile", "the program")
    holdings, said = await runtime.holdings(), ""
    match [words[0].removeprefix("act_prof_"), *words[2:]]:
        case ["create_member", action, *params]:
            id = next(each for each in count(1) if not holdings.find(Member(profile, each)))
            update = Update(Change.INSERT, _member(profile, id, action, params))
            said = f"Member has been created with handle {id - 1}"
        case ["modify_member", action, member, *params]:
            update = Update(Change.MODIFY, _member(profile, id_in_profile(member), action, params))
        case ["delete_member", member]:
            update = Update(Change.DELETE, Member(profile, id_in_profile(member)))
        case ["create_group"]:
            id = next(each for each in count(1) if not holdings.find(ActionGroup(profile, each)))
            update, said = (
                Update(Change.INSERT, ActionGroup(profile, id)),
                f"Group has been created with handle {id - 1}",
            )
        case ["delete_group", group]:
            update = Update(Change.DELETE, ActionGroup(profile, id_in_profile(group)))
        case ["add_member_to_group" | "remove_member_from_group" as command, member, group]:
            if not (held := holdings.find(ActionGroup(profile, id_in_profile(group)))):
                raise ValueError(f"{profile} has no group {group}")
            id, adds = id_in_profile(member), command == "add_member_to_group"
            if (id in dict(held.members)) == adds:
                raise ValueError(f"member {member} is {'already' if adds else 'not'} in group {group}")
            members = (
                (*held.members, (id, 1)) if adds else tuple(each for each in held.members if each[0] != id)
            )
            update = Update(Change.MODIFY, replace(held, members=members))
        case _:
            return None
    await runtime.write_or_raise([update])
    return said


def _member(profile: Profile, id: int, action: str, params: list[str]) -> Member | ActionGroup:
    draft = ProfileDraft("", str(profile), id, CallDraft(action, values_in(params)))
    return resolve.member_or_group_of(draft, [profile], Names())
