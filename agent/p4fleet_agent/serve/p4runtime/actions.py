"""Turns the messages of actions and of action profiles into entities, and back."""

from typing import assert_never

from finsy.proto import p4r

from p4fleet_agent.p4 import rules
from p4fleet_agent.p4.entities import (
    ActionGroup,
    Call,
    Change,
    Choice,
    Code,
    GroupId,
    Member,
    MemberId,
    OneShot,
    Refusal,
    invalid,
)
from p4fleet_agent.p4.p4info import Profile, Table
from p4fleet_agent.serve.p4runtime.schema import Schema, canonical, values_of


def choice_in(message: p4r.TableAction, table: Table, schema: Schema) -> Choice:
    match message.WhichOneof("type"):
        case "action_profile_member_id":
            return MemberId(message.action_profile_member_id)
        case "action_profile_group_id":
            return GroupId(message.action_profile_group_id)
        case "action_profile_action_set":
            actions = message.action_profile_action_set.action_profile_actions
            if message.action_profile_action_set.action_selection_mode == p4r.ActionProfileActionSet.RANDOM:
                raise Refusal(Code.UNIMPLEMENTED, "a selector picks by the hash that the program gives it")
            return OneShot(
                tuple((_call_in(each.action, table, schema), _weight_of(each)) for each in actions)
            )
    return _call_in(message.action, table, schema)


def _call_in(message: p4r.Action, owner: Table | Profile, schema: Schema) -> Call:
    action = schema.actions.get((owner.id, message.action_id))
    if action is None:
        has = ", ".join(f"{each} (id {each.id})" for each in owner.actions)
        raise invalid(f"an entry of table {owner} needs one of the actions {has}")
    return Call(
        action, values_of([(each.param_id, each.value) for each in message.params], action.params, action)
    )


def _weight_of(message: p4r.ActionProfileAction | p4r.ActionProfileGroup.Member) -> int:
    if message.watch_port or message.watch:
        raise Refusal(
            Code.UNIMPLEMENTED, "no switch of p4fleet's watches a member's port; leave watch_port out"
        )
    return message.weight


def member_in(change: Change, message: p4r.ActionProfileMember, schema: Schema) -> Member:
    rules.check_kept(profile := schema.profiles[message.action_profile_id])
    has_call = change != Change.DELETE and message.HasField("action")
    return Member(profile, message.member_id, _call_in(message.action, profile, schema) if has_call else None)


def group_in(change: Change, message: p4r.ActionProfileGroup, schema: Schema) -> ActionGroup:
    members = tuple((each.member_id, _weight_of(each)) for each in message.members if change != Change.DELETE)
    return ActionGroup(
        schema.profiles[message.action_profile_id], message.group_id, members, message.max_size
    )


def put_choice(message: p4r.TableAction, choice: Choice) -> None:
    match choice:
        case Call():
            _put_call(message.action, choice)
        case MemberId():
            message.action_profile_member_id = choice.id
        case GroupId():
            message.action_profile_group_id = choice.id
        case OneShot():
            message.action_profile_action_set.SetInParent()
            for call, weight in choice.calls:
                _put_call(
                    message.action_profile_action_set.action_profile_actions.add(weight=weight).action, call
                )
        case _:
            assert_never(choice)


def _put_call(message: p4r.Action, call: Call) -> None:
    message.action_id = call.action.id
    for field, value in zip(call.action.params, call.params, strict=True):
        message.params.add(param_id=field.id, value=canonical(value))


def member_message(member: Member) -> p4r.ActionProfileMember:
    message = p4r.ActionProfileMember(action_profile_id=member.profile.id, member_id=member.id)
    if member.call:
        _put_call(message.action, member.call)
    return message


def group_message(group: ActionGroup) -> p4r.ActionProfileGroup:
    members = [p4r.ActionProfileGroup.Member(member_id=id, weight=weight) for id, weight in group.members]
    return p4r.ActionProfileGroup(
        action_profile_id=group.profile.id, group_id=group.id, members=members, max_size=group.max_size
    )
