"""What a switch holds, whether a manifest or a client has given it, and what a client hears from a switch."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from p4fleet_agent.p4.p4info import Action, Array, Digest, Profile, Table

MAX_PRIORITY = 2**31 - 1
Match = tuple[tuple[int, int], ...]  # For each key a value and a mask, or the ends of a range.


class Code(Enum):
    """By gRPC's names."""

    UNKNOWN = auto()
    INVALID_ARGUMENT = auto()
    NOT_FOUND = auto()
    ALREADY_EXISTS = auto()
    PERMISSION_DENIED = auto()
    RESOURCE_EXHAUSTED = auto()
    FAILED_PRECONDITION = auto()
    OUT_OF_RANGE = auto()
    UNIMPLEMENTED = auto()
    UNAVAILABLE = auto()


class Refusal(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def invalid(message: str) -> Refusal:
    return Refusal(Code.INVALID_ARGUMENT, message)


class EntryKey(NamedTuple):
    """Enough to delete an entry. To modify one with no match brings the program's own default back."""

    table: Table
    match: Match | None
    priority: int = 0


class Call(NamedTuple):
    action: Action
    params: tuple[int, ...] = ()


@dataclass(frozen=True)
class MemberId:
    id: int


@dataclass(frozen=True)
class GroupId:
    id: int


@dataclass(frozen=True)
class OneShot:
    """A group of a selector that belongs to one entry."""

    calls: tuple[tuple[Call, int], ...]  # Each with its weight.


Choice = Call | MemberId | GroupId | OneShot  # All but the first are for a table with an action profile.


class Entry(NamedTuple):
    table: Table
    match: Match | None  # None for the table's default.
    priority: int  # The highest wins.
    call: Choice
    idle_timeout_ns: int = 0
    metadata: bytes = b""  # A client's own, which it gets back unchanged.
    controller_metadata: int = 0  # The same, in P4Runtime's older form.
    is_const: bool = False  # Only one of the program's own can be.

    @property
    def key(self) -> EntryKey:
        return EntryKey(self.table, self.match, self.priority)


@dataclass(frozen=True)
class Member:
    profile: Profile
    id: int
    call: Call | None = None  # To delete it, none is needed.


@dataclass(frozen=True)
class ActionGroup:
    profile: Profile
    id: int
    members: tuple[tuple[int, int], ...] = ()  # Each is an id and a weight.
    max_size: int = 0


class Rates(NamedTuple):
    """In the meter's unit, and that a second. Only simple_switch_CLI's commands give rates that are not whole."""

    committed_rate: float
    committed_burst: int
    peak_rate: float
    peak_burst: int


@dataclass(frozen=True)
class CounterCell:
    counter: Array
    index: int | None  # In a write, None means all.
    packets: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class RegisterCell:
    register: Array
    index: int | None
    value: int


@dataclass(frozen=True)
class InitialValue:
    """What a register's cell has where it would otherwise start at 0. Only a manifest gives one."""

    register: Array
    index: int
    value: int


@dataclass(frozen=True)
class MeterCell:
    meter: Array
    index: int | None
    rates: Rates | None  # None lets everything through.


@dataclass(frozen=True)
class EntryCounts:
    """A cell of a direct counter."""

    entry: EntryKey
    packets: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class EntryMeter:
    """A cell of a direct meter."""

    entry: EntryKey
    rates: Rates | None


class Replica(NamedTuple):
    port: int
    instance: int = 0
    in_bytes: bool = (
        False  # P4Runtime has two forms of a port, and a client reads back the one that it wrote.
    )


@dataclass(frozen=True)
class Group:
    id: int
    replicas: tuple[Replica, ...] = ()


@dataclass(frozen=True)
class Session:
    id: int
    replicas: tuple[Replica, ...] = ()
    max_bytes: int = 0  # Of a clone. 0 is all of it.


@dataclass(frozen=True)
class QueueLimit:
    """Of the egress queues. Where two apply, the one with the longer scope does."""

    kind: str  # "depth" in frames, or "rate" in frames a second. A rate of 0 is no limit.
    scope: tuple[int, ...]  # Empty for all queues, a port, or a port and a priority.
    value: int


@dataclass(frozen=True)
class CpuPort:
    number: int


@dataclass(frozen=True)
class DigestConfig:
    """A digest is reported only while it has one."""

    digest: Digest
    max_timeout_ns: int = 0
    max_list_size: int = 0
    ack_timeout_ns: int = 0


# Each of these has a record.
Stored = (
    Entry
    | Member
    | ActionGroup
    | EntryMeter
    | MeterCell
    | Group
    | Session
    | CpuPort
    | DigestConfig
    | QueueLimit
    | InitialValue
)
Cell = EntryCounts | CounterCell | RegisterCell  # Frames change these too.
Entity = Stored | Cell | EntryKey


class Change(Enum):
    INSERT = auto()
    MODIFY = auto()
    DELETE = auto()


class Update(NamedTuple):
    change: Change
    entity: Entity


@dataclass(frozen=True)
class Packet:
    """A packet-in or a packet-out."""

    payload: bytes
    metadata: tuple[int, ...] = ()  # A value for each field of the P4Info's packet_in, or packet_out.


@dataclass(frozen=True)
class DigestList:
    digest: Digest
    list_id: int
    samples: tuple[tuple[int, ...], ...]  # Each has a value for each field of the digest.


@dataclass(frozen=True)
class IdleEntries:
    entries: tuple[Entry, ...]


Notification = Packet | DigestList | IdleEntries
