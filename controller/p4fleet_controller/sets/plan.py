"""What a set needs done next, as pure functions of the set and its members."""

from collections.abc import Mapping
from dataclasses import dataclass

from p4fleet_api import names
from p4fleet_api.model import Json, digest
from p4fleet_api.resources.conditions import READY, Reason, with_condition
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_set import P4ProgramSet, SetStatus, TemplateMetadata
from p4fleet_controller.programs.status import is_placed_as_written

SET_LABEL = f"{names.GROUP}/set"


@dataclass(frozen=True)
class Plan:
    create: list[Json]
    update: list[Json]
    delete: list[P4Program]
    status: SetStatus


def _revision_of(program_set: P4ProgramSet) -> str:
    return digest(program_set.spec.template.model_dump(mode="json", exclude_defaults=True))[:10]


def member(program_set: P4ProgramSet, name: str, node: str | None) -> Json:
    owner, template = program_set.metadata, program_set.spec.template
    given = template.metadata or TemplateMetadata()
    reference = {
        "apiVersion": names.API_VERSION,
        "kind": "P4ProgramSet",
        "name": owner.name,
        "uid": owner.uid,
    }
    metadata = {
        "name": name,
        "namespace": owner.namespace,
        "labels": {**(given.labels or {}), SET_LABEL: owner.name},
        "annotations": {**(given.annotations or {}), names.REVISION: _revision_of(program_set)},
        "ownerReferences": [reference | {"controller": True}],
        "finalizers": [names.FINALIZER],  # It saves a write before the binding.
    }
    spec = template.spec.to_json() | ({"nodeName": node} if node else {})
    return {"apiVersion": names.API_VERSION, "kind": "P4Program", "metadata": metadata, "spec": spec}


def _is_settled(program: P4Program) -> bool:
    return program.is_deployed and is_placed_as_written(program)


def plan(
    program_set: P4ProgramSet, wanted: Mapping[str, str | None], members: Mapping[str, P4Program]
) -> Plan:
    """`wanted` has each member's name and, for everyNode, its node, in the order of a rollout."""
    revision = _revision_of(program_set)
    present = [
        members[name] for name in wanted if name in members and not members[name].metadata.deletion_timestamp
    ]

    def is_current(program: P4Program) -> bool:
        return program.metadata.annotations.get(names.REVISION) == revision

    outdated = [each for each in present if not is_current(each)]
    awaited = [each for each in present if is_current(each) and not _is_settled(each)]
    # A member that is failing has nothing to lose. A sound one waits until all before it are sound.
    due = [each for each in outdated if not _is_settled(each)]
    if not due and not awaited and len(present) == len(wanted):
        due = outdated[:1]

    updated = len(present) - len(outdated) - len(awaited)
    stuck = next(
        (f"{each.metadata.name}: {each.status.trouble}" for each in awaited if each.status.trouble), None
    )
    done = updated == len(wanted) == len(members)
    reason = Reason.FORWARDING if done else Reason.HALTED if stuck else Reason.ROLLING_OUT
    message = stuck or f"{updated} of {len(wanted)} members are up to date"
    generation = program_set.metadata.generation
    return Plan(
        create=[member(program_set, name, node) for name, node in wanted.items() if name not in members],
        update=[_replacing(each, program_set, wanted[each.metadata.name]) for each in due],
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


def _replacing(old: P4Program, program_set: P4ProgramSet, node: str | None) -> Json:
    """In place, so that its switch forwards on while the new one compiles."""
    body = member(program_set, old.metadata.name, node)
    kept = {"resourceVersion": old.metadata.resource_version, "finalizers": old.metadata.finalizers}
    return body | {"metadata": body["metadata"] | kept}
