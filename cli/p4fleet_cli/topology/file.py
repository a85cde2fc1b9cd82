"""Reads topology.json, and refuses by name whatever in it p4fleet cannot honour."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_interface
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.formats.checked import checked
from p4fleet_agent.p4.text import text_of
from p4fleet_api.model import MIB
from p4fleet_api.resources.link import Neighbour, Route
from p4fleet_api.resources.program_spec import MAX_FIRST_PORT, MAX_PORTS
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology import host_commands

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?")
_PORT = re.compile(r"(.+)-p([0-9]{1,4})")
_NO_DELAY = re.compile(r"0+(\.0*)?([mu]?s)?")
_MININET_PREFIX = 8  # For an address that has none.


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

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Switch:
    name: str
    source: Path
    entries: Path | None
    ports: range  # From the lowest that has a link to the highest.
    cpu_port: int | None


Link = tuple[Host | Port, Host | Port]


@dataclass(frozen=True)
class Topology:
    hosts: list[Host]
    switches: list[Switch]
    links: list[Link]


class _Host(BaseModel):
    ip: str
    mac: str | None = None
    commands: list[str] = []


class _Switch(BaseModel):
    program: str | None = None
    runtime_json: str | None = None
    cli_input: str | None = None
    cpu_port: int | None = Field(None, ge=0, le=510)
    priority_queues: Any = None


class _File(BaseModel):
    hosts: dict[str, _Host] = {}
    switches: dict[str, _Switch] = Field(min_length=1)
    links: list[list[Any]] = []


def read(path: Path, main: Path) -> Topology:
    """`main` is the program of each switch that names none."""
    written = _parse(path)
    for name in (*written.hosts, *written.switches):
        with _about(path, f'the name "{name}"'):
            if not _NAME.fullmatch(name):
                raise ValueError("Kubernetes needs one of up to 50 small letters, digits and inner hyphens")
            if name in written.hosts and name in written.switches:
                raise ValueError("both a host and a switch have it")
    hosts = {name: _host(path, name, each) for name, each in written.hosts.items()}
    links = []
    for link in written.links:
        with _about(path, f"the link {json.dumps(link)}"):
            links.append(_link(link, hosts, set(written.switches)))
    uses = Counter(end for link in links for end in link)
    for end in (*uses, *hosts.values()):
        if uses[end] != 1:
            raise Failure(f"{path}: {end} is at {uses[end]} ends of links; give it exactly one")
    switches = []
    for name, each in written.switches.items():
        numbers = [end.number for end in uses if isinstance(end, Port) and end.switch == name]
        with _about(path, f"switch {name}"):
            switches.append(_switch(path, main, name, each, numbers))
    return Topology(list(hosts.values()), switches, links)


@contextmanager
def _about(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Failure(f"{path}: {what}: {error}") from None


def _parse(path: Path) -> _File:
    with path.open("rb") as file:
        content = file.read(MIB + 1)
    if len(content) > MIB:
        raise Failure(f"{path} is over 1 MiB, which is the most for a topology")
    try:
        return checked(_File, json.loads(text_of(content), object_pairs_hook=_without_repeats), str(path))
    except InvalidEntry as error:
        raise Failure(str(error)) from None
    except json.JSONDecodeError as error:
        raise Failure(f"{path}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise Failure(f"{path} is nested too deep") from None
    except ValueError as error:
        raise Failure(f"{path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Python would silently keep the last."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key}" is given {count} times')
    return dict(pairs)


def _host(path: Path, name: str, written: _Host) -> Host:
    with _about(path, f"host {name}"):
        address = ip_interface(written.ip if "/" in written.ip else f"{written.ip}/{_MININET_PREFIX}")
        mac = host_commands.checked_mac(written.mac) if written.mac else None
    settings = []
    for command in written.commands:
        with _about(path, f'the command "{command}" of host {name}'):
            settings.append(host_commands.read(command))
    routes = tuple(each for each in settings if isinstance(each, Route))
    neighbours = tuple(each for each in settings if isinstance(each, Neighbour))
    return Host(name, str(address), mac, routes, neighbours)


def _link(written: list[Any], hosts: dict[str, Host], switches: set[str]) -> Link:
    def end(text: object) -> Host | Port:
        if isinstance(text, str) and text in hosts:
            return hosts[text]
        if isinstance(text, str) and (port := _PORT.fullmatch(text)) and port[1] in switches:
            return Port(port[1], int(port[2]))
        raise ValueError(f"{json.dumps(text)} is neither a host nor a switch's port, such as s1-p2")

    if not 2 <= len(written) <= 4:
        raise ValueError('give its two ends, as in ["h1", "s1-p1"]')
    one, other, latency, bandwidth = [*written, None, None][:4]
    if bandwidth is not None:
        raise ValueError(f"p4fleet cannot limit its bandwidth to {bandwidth}; leave that out")
    if latency is not None and not _NO_DELAY.fullmatch(str(latency)):
        raise ValueError(f"p4fleet cannot give it a latency (delay) of {latency}; leave that out")
    return end(one), end(other)


def _switch(path: Path, main: Path, name: str, written: _Switch, numbers: list[int]) -> Switch:
    if written.priority_queues is not None:
        raise ValueError("p4fleet cannot set priority_queues; leave it out, and BMv2 has eight")
    if written.runtime_json and written.cli_input:
        raise ValueError("a program takes one file of entries; give runtime_json or cli_input, not both")
    ports = range(min(numbers, default=1), max(numbers, default=1) + 1)
    if len(ports) > MAX_PORTS or ports.start > MAX_FIRST_PORT:
        raise ValueError(
            f"its ports go from {ports[0]} to {ports[-1]}; they must lie within {MAX_PORTS} in a row, "
            f"and begin at {MAX_FIRST_PORT} or below"
        )
    if written.cpu_port in ports:
        raise ValueError(f"its cpu_port {written.cpu_port} lies among its ports; choose another, such as 510")
    entries = written.runtime_json or written.cli_input
    source = _source(path, main, written.program) if written.program else main
    return Switch(name, source, _find(path, entries) if entries else None, ports, written.cpu_port)


def _source(path: Path, main: Path, program: str) -> Path:
    if not program.endswith(".json"):
        return _find(path, program)
    source = main.with_name(f"{Path(program).stem}.p4")
    if not source.is_file():
        raise ValueError(f"its program {program} is compiled from {source}, and there is no such file")
    return source


def _find(path: Path, name: str) -> Path:
    """The tutorials' paths start at the exercise's folder, which holds either the topology or its folder."""
    folder = path.absolute().parent
    folders = dict.fromkeys([folder, folder.resolve().parent, Path.cwd()])
    found = next((each / name for each in folders if (each / name).is_file()), None)
    if found is None:
        raise ValueError(f"there is no file {name} in {' or '.join(map(str, folders))}")
    return found
