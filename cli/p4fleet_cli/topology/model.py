"""A network, whichever format its file has, and the rules that both formats share.

Whatever is refused raises ValueError, with the reason.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_interface
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from p4fleet_api.model import Json
from p4fleet_api.resources.link import MAX_ROUTES, Neighbour, Route
from p4fleet_api.resources.program_spec import MAX_FIRST_PORT, MAX_PORTS

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?")
_TIME = re.compile(r"([0-9]+(?:\.[0-9]*)?) ?(?:(u|m|)s(?:ecs?)?)?", re.IGNORECASE)
_MICROSECONDS = {None: 1, "u": 1, "m": 1000, "": 1_000_000}  # As tc reads them, which Mininet hands them to.
_MININET_PREFIX = 8  # For an address that has none.
PRIORITY_QUEUES = 8  # What each port of BMv2 has here.


class Port(NamedTuple):
    switch: str
    number: int

    def __str__(self) -> str:
        return f"{self.switch}-p{self.number}"


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    mac: str | None
    routes: tuple[Route, ...]
    neighbours: tuple[Neighbour, ...]
    interface: str | None = None  # None: it depends on the cluster.

    def __post_init__(self) -> None:
        if max(len(self.routes), len(self.neighbours)) > MAX_ROUTES:
            raise ValueError(f"it may have {MAX_ROUTES} routes, and as many fixed ARP entries")

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Switch:
    name: str
    source: Path
    entries: Path | None
    ports: range
    cpu_port: int | None


@dataclass(frozen=True)
class Link:
    ends: tuple[Host | Port, Host | Port]
    mtu: int
    conditions: Json  # Fields of a P4Link's spec.


@dataclass(frozen=True)
class Topology:
    main: Path  # The source that it is named after.
    hosts: list[Host]
    switches: list[Switch]
    links: list[Link]
    command: str | None = None  # None: as for any source.
    notes: tuple[str, ...] = ()  # What was passed over.


class Conditions(BaseModel):
    """A link's, in Mininet's terms."""

    bw: float | None = Field(None, ge=0, le=100_000)  # Mbit/s.
    delay: str | float | None = None
    loss: float | None = Field(None, ge=0, le=100)
    down: bool | None = None

    def as_spec(self) -> Json:
        if self.bw and self.bw < 0.001:
            raise ValueError(f"its bandwidth is {self.bw} Mbit/s, and the least is 0.001")
        delay = _microseconds(self.delay or 0)
        fields = {
            "bandwidth": self.bw and _short(round(self.bw * 1000), "k", "M"),
            "delay": delay and _short(delay, "us", "ms"),
            "lossPercent": self.loss,
            "down": self.down,
        }
        return {name: value for name, value in fields.items() if value}


def _microseconds(written: str | float) -> int:
    if found := _TIME.fullmatch(str(written).strip().lower()):
        time = float(found[1]) * _MICROSECONDS[found[2]]
        if time <= 60 * _MICROSECONDS[""]:
            return round(time)
    raise ValueError(f'its delay is "{written}"; give a time of up to 60 s, such as "10ms"')


def _short(number: int, unit: str, thousand: str) -> str:
    return f"{number}{unit}" if number % 1000 else f"{number // 1000}{thousand}"


@contextmanager
def about(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None


def with_prefix(address: str) -> str:
    return str(ip_interface(address if "/" in address else f"{address}/{_MININET_PREFIX}"))


def check_names(hosts: Collection[str], switches: Collection[str]) -> None:
    for name in (*hosts, *switches):
        with about(f'the name "{name}"'):
            if not _NAME.fullmatch(name):
                raise ValueError("Kubernetes needs one of up to 50 small letters, digits and inner hyphens")
            if name in hosts and name in switches:
                raise ValueError("both a host and a switch have it")


def check_ends(ends: Iterable[str | Port], hosts: Iterable[str]) -> None:
    uses = Counter(ends)
    for end in (*uses, *hosts):
        if uses[end] != 1:
            raise ValueError(f"{end} is at {uses[end]} ends of links; give it exactly one")


def ports_of(switch: str, links: list[Link], cpu_port: int | None) -> range:
    """From the lowest that has a link to the highest."""
    numbers = [
        end.number for link in links for end in link.ends if isinstance(end, Port) and end.switch == switch
    ]
    spare = 2 if cpu_port == 1 else 1  # A program needs a port.
    ports = range(min(numbers, default=spare), max(numbers, default=spare) + 1)
    if len(ports) > MAX_PORTS or ports.start > MAX_FIRST_PORT:
        raise ValueError(
            f"its ports go from {ports[0]} to {ports[-1]}; they must lie within {MAX_PORTS} in a row, "
            f"and begin at {MAX_FIRST_PORT} or below"
        )
    if cpu_port in ports:
        raise ValueError(
            f"its cpu_port {cpu_port} lies among its ports, {ports[0]} to {ports[-1]}; number them so that it does not"
        )
    return ports


def find(name: str, *folders: Path) -> Path:
    """In these folders, and then in the current one."""
    places = dict.fromkeys([*folders, Path.cwd()])
    found = next((each / name for each in places if (each / name).is_file()), None)
    if found is None:
        raise ValueError(f"there is no file {name} in {' or '.join(map(str, places))}")
    return found
