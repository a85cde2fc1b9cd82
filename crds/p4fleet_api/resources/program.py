"""P4Program: a network function, and what became of it."""

from typing import Literal, NamedTuple

from pydantic import Field

from p4fleet_api.model import Metadata, Model, digest
from p4fleet_api.resources.conditions import (
    COMPILED,
    READY,
    SCHEDULED,
    Condition,
    Reason,
)
from p4fleet_api.resources.program_spec import ProgramSpec
from p4fleet_api.resources.program_status import ProgramStatus


class Outcome(NamedTuple):
    state: Literal["deployed", "failed", "waiting"]
    cause: Condition | None = None  # Why it failed, or why it waits for a node.


class P4Program(Model):
    """A P4 program that p4fleet places on a node, compiles there and keeps forwarding."""

    metadata: Metadata
    spec: ProgramSpec
    """What to run, and where it may run."""
    status: ProgramStatus = Field(default_factory=ProgramStatus)
    """Where it runs, whether it forwards, and how long the deploy took."""

    @property
    def outcome(self) -> Outcome:
        """Of the newest spec. It is deployed once it forwards or, if it is suspended, is compiled."""
        status, generation = self.status, self.metadata.generation
        for each in filter(None, map(status.condition, (SCHEDULED, COMPILED, READY))):
            stands_in = each.reason == Reason.ROLLED_BACK and status.failed_generation == generation
            if each.is_trouble and (each.observed_generation == generation or stands_in):
                has_no_room = each.reason in (Reason.UNSCHEDULABLE, Reason.WAITING_FOR_SCHEDULER)
                return Outcome("waiting" if has_no_room else "failed", each)
        return Outcome(
            "deployed" if status.holds(COMPILED if self.spec.suspend else READY, generation) else "waiting"
        )

    @property
    def cache_hint(self) -> str:
        """Names the source and command as written, so the controller can tell who has compiled them."""
        source = self.spec.source.to_json() if self.spec.source else None
        return digest(
            self.metadata.namespace, source, self.spec.compiler_command + (self.spec.toolchain or "")
        )[:16]
