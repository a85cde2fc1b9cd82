"""What a client writes to a running switch, reads from it, and hears from it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from p4fleet_agent.control.entries import Entry
from p4fleet_agent.control.p4info import Array, Digest, Table


class Code(Enum):
    """By gRPC's names."""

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


@dataclass(frozen=True)
class EntryKey:
    """Enough to delete an entry. To modify one with no match brings the program's own default back."""

    table: Table
    match: tuple[tuple[int, int], ...] | None
    priority: int = 0


class Rates(NamedTuple):
    """In the meter's unit, and that a second."""

    committed_rate: int
    committed_burst: int
    peak_rate: int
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


@dataclass(frozen=True)
class Group:
    id: int
    replicas: tuple[tuple[int, int], ...] = ()  # Each is a port and an instance.


@dataclass(frozen=True)
class Session:
    id: int
    replicas: tuple[tuple[int, int], ...] = ()
    max_bytes: int = 0  # Of a clone. 0 is all of it.


@dataclass(frozen=True)
class DigestConfig:
    """A digest is reported only while it has one."""

    digest: Digest
    max_timeout_ns: int = 0
    max_list_size: int = 0
    ack_timeout_ns: int = 0


Lasting = Entry | EntryMeter | MeterCell | Group | Session | DigestConfig  # It outlives its switch.
Passing = EntryCounts | CounterCell | RegisterCell  # Frames change it too.
Entity = Lasting | Passing | EntryKey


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
