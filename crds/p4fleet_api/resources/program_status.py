"""What became of a P4Program."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from p4fleet_api.model import Model, digest, now
from p4fleet_api.resources.conditions import (
    COMPILED,
    READY,
    SCHEDULED,
    Condition,
    Phase,
    phase_of,
    with_condition,
)
from p4fleet_api.resources.program_spec import Resources
from p4fleet_api.resources.request import StreamAnswer


class Grant(Model):
    resources: Resources
    """What is set aside on the node."""
    spec_hash: str
    """Of the fields and annotations that the node was chosen for."""
    schedule_ms: float
    """The first phase of the latest deploy."""
    coarse: bool | None = None
    """Whether scheduleMs counts from creationTimestamp."""


class Latency(Model):
    schedule_ms: float
    """From the controller's first sight of the change to its binding."""
    dispatch_ms: float
    """From there to the agent's first sight of it. It spans two clocks, and is floored at 0."""
    compile_ms: float
    """Getting the source and the artifact."""
    launch_ms: float
    """From there until the switch forwards."""
    total_ms: float
    """The sum of the four."""
    cache_hit: bool
    """Whether the artifact was on the node already."""
    coarse: bool | None = None
    """True if the start is known to a second only, as the controller saw the new object late."""
    order_ms: float | None = None
    """The part of launchMs until a switch had been told to run the program. Absent if none was launched."""
    spare: bool | None = None
    """Whether that switch was a spare, which had started before the program was known."""


class Release(Model):
    generation: int
    """The generation of the spec."""
    source_hash: str
    """Of the source files."""
    recipe: str
    """Hash of the source, the command and the file of entries."""
    artifact: str
    """Key in the node's cache."""
    resources: Resources
    """What it was launched with."""
    entries: str
    """Hash of its table entries."""
    ports: tuple[str, ...] = ()
    """The ports that it ran on."""
    first_port: int = 0
    """The P4 number of the first of them."""
    virtual_ports: int = 0
    """How many ports for links follow them."""
    pushed: bool | None = None
    """Whether its program is one that a client has pushed."""
    toolchain: str | None = None
    """The image that it was compiled with and runs in, if any."""

    def needs_new_switch(self, running: "Release") -> bool:
        """Or else at most other entries."""
        fields = ("artifact", "resources", "ports", "first_port", "virtual_ports")
        return any(getattr(self, each) != getattr(running, each) for each in fields)

    @property
    def virtual_numbers(self) -> range:
        first = self.first_port + len(self.ports)
        return range(first, first + self.virtual_ports)

    @property
    def virtual_names(self) -> tuple[str, ...]:
        """What counts and messages call them."""
        return tuple(f"virtual-{number}" for number in self.virtual_numbers)

    @property
    def id(self) -> str:
        return digest(self.generation, self.recipe)[:16]


class Rollback(Model):
    release: str
    """Hash of its generation and recipe."""
    message: str
    """How it failed."""


class Exit(Model):
    at: datetime
    """When the agent noticed."""
    exit_code: int | None = None
    """The exit code, unless a signal ended it."""
    signal: str | None = None
    """The signal that ended it."""
    log_tail: str = ""
    """The last lines that it printed."""


class Leaving(Model):
    cause: Literal["Asked", "Drained", "Preempted", "Rebalanced"]
    """Why, in one word."""
    message: str
    """Why, for people."""
    to: str | None = None
    """The only node that it may go to."""
    since: datetime = Field(default_factory=now)
    """When that was decided."""


class Move(Model):
    """The controller writes it, but for the last four, which are the agents'."""

    started_at: datetime
    """It also tells one move from the next."""
    generation: int
    """Of the spec that the destination is to run."""
    node: str | None = None
    """The destination. Absent if there was none."""
    agent: str | None = None
    """The destination's."""
    ports: list[str] | None = None
    """On the destination."""
    grant: Grant | None = None
    """On the destination."""
    tried: list[str] = []
    """Where the moves before it have failed."""
    failed_at: datetime | None = None
    """When the controller gave it up."""
    certificate: str | None = None
    """With which the destination asks for the state."""
    stream: StreamAnswer | None = None
    """Where the source hands it over, to the holder of that certificate's key."""
    arrived: Release | None = None
    """What forwards on the destination, once it has all of the state."""
    failure: str | None = None
    """Why the program stays where it was."""


class ProgramStatus(Model):
    phase: Phase = "Pending"
    """A summary of the conditions."""
    node: str | None = None
    """Where the program is placed."""
    moving_to: str | None = None
    """During a move, the node that it is going to."""
    leaving: Leaving | None = None
    """Why it is to leave its node, until it has."""
    move: Move | None = None
    """The latest move. Internal, but for its failure."""
    has_cells: bool | None = None
    """Whether it has had registers or counters, so that their loss is told. Internal."""
    journal_on: str | None = None
    """The node that has all that clients wrote. Any other gets it from the P4States. Internal."""
    nominated_node: str | None = None
    """Where others are being preempted to make room for it."""
    agent: str | None = None
    """The agent in charge: that of the node, or the one that drives an SSH host."""
    scheduled_at: datetime | None = None
    """When the controller bound the latest deploy."""
    ports: list[str] | None = None
    """Those of the newest spec, in the order of their P4 numbers. Until it forwards, those of lastGood are in use."""
    grant: Grant | None = None
    """The controller's note to the agent. Internal."""
    cpus: list[int] | None = None
    """The CPUs that the switch runs on."""
    observed_generation: int | None = None
    """The newest generation that the agent has taken up."""
    source_hash: str | None = None
    """Of the source that runs, with its file of entries. A ConfigMap edit raises no generation, but changes this."""
    toolchain: str | None = None
    """The image of what runs, by its digest. Absent for a node's own installation."""
    last_good: Release | None = None
    """What last forwarded on this node, and runs again if an edit fails. Internal."""
    rollback: Rollback | None = None
    """The edit that did not start, so that it is not tried again. Internal."""
    pushed: bool | None = None
    """True while a pipeline that a client has pushed runs in the place of the spec's source."""
    failed_generation: int | None = None
    """The generation that did not start, while an earlier one forwards in its place."""
    stopped_first: str | None = None
    """Why the latest change stopped the old switch before it launched the new one, and so lost frames."""
    restart_count: int = 0
    """How often the switch was started again after it exited."""
    last_exit: Exit | None = None
    """How the switch last ended by itself."""
    conditions: list[Condition] = Field(
        [], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Scheduled, Reserved, Compiled, Ready and, once clients have written, Protected."""
    latency: Latency | None = None
    """How long the latest deploy took, by phase."""

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)

    def holds(self, kind: str, generation: int) -> bool:
        condition = self.condition(kind)
        return bool(condition and condition.holds and condition.observed_generation == generation)

    def with_condition(
        self, kind: str, holds: bool | None, reason: str, message: str, generation: int
    ) -> Self:
        conditions = with_condition(self.conditions, kind, holds, reason, message, generation)
        return self.but(conditions=conditions, phase=phase_of(conditions))

    @property
    def move_under_way(self) -> Move | None:
        return self.move if self.moving_to else None

    @property
    def ports_in_use(self) -> tuple[str, ...]:
        running = self.last_good if self.cpus else None
        return running.ports if running and running.ports else tuple(self.ports or ())

    @property
    def trouble(self) -> str | None:
        """What stands between the newest spec and a forwarding switch."""
        conditions = filter(None, map(self.condition, (SCHEDULED, COMPILED, READY)))
        return next((f"{each.reason}: {each.message}" for each in conditions if each.is_trouble), None)
