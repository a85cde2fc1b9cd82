"""The controller's part of a program's status, as pure functions."""

from contextlib import suppress

from p4fleet_api.model import digest, now
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.conditions import MAX_MESSAGE, READY, RESERVED, SCHEDULED, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Grant, Move, ProgramStatus
from p4fleet_controller.parsing import annotations


def spec_hash(program: P4Program, *also: str) -> str:
    """Changes when the program must be placed again."""
    spec = program.spec.model_dump(
        mode="json", exclude_defaults=True, include={*program.spec.PLACEMENT, *also}
    )
    with suppress(ValueError):
        spec["compiler"] = CompilerCommand.parse(program.spec.compiler_command).compiler
    return digest(spec, annotations.ours(program.metadata.annotations))[:16]


def is_placed_as_written(program: P4Program) -> bool:
    """An edit of an annotation raises no generation, so the conditions alone cannot tell."""
    return program.status.grant is not None and program.status.grant.spec_hash == spec_hash(program)


def migrated(program: P4Program) -> ProgramStatus:
    """A stored grant's hash may cover cpuPort, which has no bearing on placement."""
    status = program.status
    if (
        program.spec.cpu_port is not None
        and status.grant
        and status.grant.spec_hash == spec_hash(program, "cpu_port")
    ):
        return status.but(grant=status.grant.but(spec_hash=spec_hash(program)))
    return status


def unbound(program: P4Program) -> ProgramStatus:
    """Without all that described its time on a node."""
    old = program.status
    fresh = ProgramStatus(
        restart_count=old.restart_count,
        scheduled_at=old.scheduled_at,
        has_cells=old.has_cells,
        journal_on=old.journal_on,
    )
    return fresh.with_condition(READY, False, Reason.NOT_STARTED, "", program.metadata.generation)


def bound(program: P4Program, node: str, agent: str, ports: tuple[str, ...], grant: Grant) -> ProgramStatus:
    status = program.status if program.status.node == node else unbound(program)
    if status.grant and status.grant.spec_hash != grant.spec_hash:
        status = status.but(conditions=[each for each in status.conditions if each.type != RESERVED])
    status = status.but(
        node=node, nominated_node=None, agent=agent, ports=list(ports), grant=grant, scheduled_at=now()
    )
    return _placed(status, program.metadata.generation)


def _placed(status: ProgramStatus, generation: int) -> ProgramStatus:
    ports = f", ports {', '.join(status.ports)}" if status.ports else ""
    return status.with_condition(
        SCHEDULED, True, Reason.PLACED, f"placed on {status.node}{ports}", generation
    )


def arrived(program: P4Program, move: Move) -> ProgramStatus:
    """It stays Ready throughout. The new agent fills in the rest."""
    old = program.status
    status = unbound(program).but(
        node=move.node,
        agent=move.agent,
        ports=move.ports,
        grant=move.grant,
        scheduled_at=move.started_at,
        last_good=move.arrived,
        journal_on=old.journal_on and move.node,
        move=move.but(certificate=None, stream=None, tried=[]),
        conditions=[each for each in old.conditions if each.type != RESERVED],
    )
    return _placed(status, move.generation)


def stayed(program: P4Program, move: Move, failure: str) -> ProgramStatus:
    move = move.but(failure=failure[:MAX_MESSAGE], failed_at=now(), certificate=None, stream=None)
    status = program.status.but(moving_to=None, leaving=None, move=move)
    if is_placed_as_written(program) or not move.node:
        return status
    return status.with_condition(SCHEDULED, False, Reason.MOVE_FAILED, failure, program.metadata.generation)


def waiting(program: P4Program, reason: Reason, message: str, leave: bool, lost: bool) -> ProgramStatus:
    """Unless it must `leave`, a program with nowhere to go forwards on where it is."""
    status = unbound(program) if leave or not program.status.node else program.status
    ready = status.condition(READY)
    if not lost and ready and ready.reason == Reason.NODE_LOST:  # Its agent is back, and has the word again.
        status = status.but(conditions=[each for each in status.conditions if each is not ready])
    if lost and status.node:
        generation = ready.observed_generation if ready else program.metadata.generation
        silence = f"the agent of {status.node} is silent; its switch may still forward"
        status = status.with_condition(READY, None, Reason.NODE_LOST, silence, generation)
    return status.with_condition(SCHEDULED, False, reason, message, program.metadata.generation)
