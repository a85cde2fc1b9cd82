"""What a set needs done next, as a pure function of the set and its members."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from p4fleet_api import names
from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet, SetStatus
from p4fleet_controller.programs.status import is_placed_as_written
from p4fleet_controller.sets.members import SET_LABEL, revision_of


@dataclass(frozen=True)
class Rollout:
    create: list[str]
    update: list[P4Program]  # In place, so that a switch forwards on while the new one compiles.
    unnoted: list[P4Program]  # Made by an earlier release, which did not note the template's keys.
    delete: list[P4Program]
    status: SetStatus


def _is_settled(program: P4Program) -> bool:
    return program.outcome.state == "deployed" and is_placed_as_written(program)


def plan(
    program_set: P4ProgramSet,
    wanted: Collection[str],
    members: Mapping[str, P4Program],
    cut_off: Collection[str] = (),
) -> Rollout:
    """`wanted` is in the order of a rollout. Members that are `cut_off` wait for their node to return."""
    revision = revision_of(program_set)
    present = [
        members[name] for name in wanted if name in members and not members[name].metadata.deletion_timestamp
    ]

    def is_current(program: P4Program) -> bool:
        return program.metadata.annotations.get(names.REVISION) == revision

    def is_left_for_later(program: P4Program) -> bool:
        """Not if its agent had taken up the update, which may be what cut it off."""
        taken_up = is_current(program) and program.status.observed_generation == program.metadata.generation
        return program.metadata.name in cut_off and not taken_up

    later = {each.metadata.name for each in present if is_left_for_later(each)}
    reachable = [each for each in present if each.metadata.name not in later]
    outdated = [each for each in reachable if not is_current(each)]
    awaited = [each for each in reachable if is_current(each) and not _is_settled(each)]
    stuck = next(
        (f"{each.metadata.name}: {each.status.trouble}" for each in awaited if each.status.trouble), None
    )
    # A member that is failing has nothing to lose. A sound one waits for its turn.
    due = [each for each in outdated if not _is_settled(each)]
    unavailable = len(due) + len(awaited) + len(wanted) - len(present)
    if not stuck:
        room = max(program_set.spec.most_unavailable(len(wanted)) - unavailable, 0)
        due += [each for each in outdated if _is_settled(each)][:room]

    updated = len(reachable) - len(outdated) - len(awaited)
    done = updated == len(wanted) == len(members)
    reason = Reason.FORWARDING if done else Reason.HALTED if stuck else Reason.ROLLING_OUT
    message = stuck or f"{updated} of {len(wanted)} members are up to date"
    if later and not stuck:
        message += f"; waiting for the node of {', '.join(sorted(later))}"
    generation = program_set.metadata.generation
    return Rollout(
        create=[name for name in wanted if name not in members],
        update=due,
        unnoted=[
            each
            for each in present
            if is_current(each) and names.TEMPLATE_KEYS not in each.metadata.annotations
        ],
        delete=[
            each
            for name, each in members.items()
            if name not in wanted and not each.metadata.deletion_timestamp
        ],
        status=SetStatus(
            observed_generation=generation,
            replicas=len(members),
            ready_replicas=sum(each.status.phase == "Running" for each in present),
            updated_replicas=updated,
            selector=f"{SET_LABEL}={program_set.metadata.name}",
            conditions=with_condition(
                program_set.status.conditions, READY, done, reason, message, generation
            ),
        ),
    )
