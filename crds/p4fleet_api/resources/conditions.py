"""A program's conditions, and the phase that follows from them."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from p4fleet_api.model import Model, now

SCHEDULED = "Scheduled"
RESERVED = "Reserved"
COMPILED = "Compiled"
READY = "Ready"
PROTECTED = "Protected"

MAX_MESSAGE = 4096

Phase = Literal["Pending", "Scheduled", "Compiling", "Suspended", "Starting", "Running", "Failed"]


class Reason(StrEnum):
    """Every reason that a condition can give. docs/troubleshooting.md has the cure for each."""

    # Scheduled
    PLACED = "Placed"
    UNSCHEDULABLE = "Unschedulable"
    PREEMPTED = "Preempted"
    INVALID_PLACEMENT = "InvalidPlacement"
    WAITING_FOR_SCHEDULER = "WaitingForScheduler"
    MOVE_FAILED = "MoveFailed"
    # Reserved
    POD_CREATED = "PodCreated"
    POD_REFUSED = "PodRefused"
    POD_FAILED = "PodFailed"
    # Compiled
    COMPILING = "Compiling"
    COMPILED = "Compiled"
    CACHE_HIT = "CacheHit"
    COMMAND_REFUSED = "CommandRefused"
    CONFIG_MAP_MISSING = "ConfigMapMissing"
    SOURCE_MISSING = "SourceMissing"
    SOURCE_REFUSED = "SourceRefused"
    COMPILER_MISSING = "CompilerMissing"
    COMPILE_ERROR = "CompileError"
    UNSUPPORTED = "Unsupported"
    COMPILE_LIMIT = "CompileLimit"
    # Compiled or Ready
    WAITING_FOR_PIPELINE = "WaitingForPipeline"
    INVALID_ENTRY = "InvalidEntry"
    DISK_FULL = "DiskFull"
    HOST_ERROR = "HostError"
    INTERNAL_ERROR = "InternalError"
    # Ready
    NOT_STARTED = "NotStarted"
    STARTING = "Starting"
    NO_CARRIER = "NoCarrier"
    FORWARDING = "Forwarding"
    ROLLED_BACK = "RolledBack"
    PORT_MISSING = "PortMissing"
    INTERCEPTED = "Intercepted"
    PORT_ORDER = "PortOrder"
    SWITCH_EXITED = "SwitchExited"
    STALLED = "Stalled"
    START_TIMEOUT = "StartTimeout"
    SUSPENDED = "Suspended"
    STOPPED = "Stopped"
    NODE_LOST = "NodeLost"
    # Protected
    BACKED_UP = "BackedUp"
    TOO_LARGE = "TooLarge"
    BACKUP_FAILED = "BackupFailed"
    # A set's Ready
    ROLLING_OUT = "RollingOut"
    HALTED = "Halted"
    # A link's Ready, besides NodeLost, HostError, Intercepted and Unsupported
    JOINED = "Joined"
    JOINING = "Joining"
    END_MISSING = "EndMissing"
    END_TAKEN = "EndTaken"
    END_REFUSED = "EndRefused"
    NO_AGENT = "NoAgent"
    END_DOWN = "EndDown"
    UNREACHABLE = "Unreachable"
    SET_DOWN = "SetDown"


_UNDER_WAY = {
    Reason.NOT_STARTED,
    Reason.STARTING,
    Reason.COMPILING,
    Reason.WAITING_FOR_PIPELINE,
    Reason.SUSPENDED,
    Reason.STOPPED,
}


class Condition(Model):
    type: str
    """Scheduled, Reserved, Compiled, Ready or Protected."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str = ""
    """Why, for people."""
    observed_generation: int
    """The generation of the spec that this is about."""
    last_transition_time: datetime
    """When the status last changed."""

    @property
    def holds(self) -> bool:
        return self.status == "True"

    @property
    def is_trouble(self) -> bool:
        """Whether it tells of a failure, rather than of success or of work under way."""
        return self.reason == Reason.ROLLED_BACK or not (self.holds or self.reason in _UNDER_WAY)


def with_condition(
    conditions: list[Condition], kind: str, holds: bool | None, reason: str, message: str, generation: int
) -> list[Condition]:
    """Sets one condition; None is Unknown. Setting it again changes nothing."""
    status: Literal["True", "False", "Unknown"] = "Unknown" if holds is None else "True" if holds else "False"
    old = next((each for each in conditions if each.type == kind), None)
    new = Condition(
        type=kind,
        status=status,
        reason=reason,
        message=message[:MAX_MESSAGE],
        observed_generation=generation,
        last_transition_time=old.last_transition_time
        if old and old.status == status
        else now().replace(microsecond=0),
    )
    return [new if each is old else each for each in conditions] if old else [*conditions, new]


def phase_of(conditions: list[Condition]) -> Phase:
    by_type = {condition.type: condition for condition in conditions}
    scheduled, compiled, ready = (by_type.get(name) for name in (SCHEDULED, COMPILED, READY))
    if ready and ready.holds:
        return "Running"
    if not scheduled or not scheduled.holds or (ready and ready.status == "Unknown"):
        return "Pending"
    if not compiled or compiled.reason == Reason.WAITING_FOR_PIPELINE:
        return "Scheduled"
    if not compiled.holds:
        return "Compiling" if compiled.reason == Reason.COMPILING else "Failed"
    if not ready or ready.reason in (Reason.NOT_STARTED, Reason.STARTING, Reason.NO_CARRIER):
        return "Starting"
    return "Suspended" if ready.reason in (Reason.SUSPENDED, Reason.STOPPED) else "Failed"
