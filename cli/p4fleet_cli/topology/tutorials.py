"""The P4 tutorials' topology.json."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from p4fleet_agent.p4.formats.checked import checked
from p4fleet_api.resources.link import USUAL_MTU, Neighbour, Route
from p4fleet_api.resources.program_spec import MAX_CPU_PORT
from p4fleet_cli.topology import host_commands, model
from p4fleet_cli.topology.model import Conditions, Host, Link, Port, Switch, Topology, about

_PORT = re.compile(r"(.+)-p([0-9]{1,4})")
_MTU_BETWEEN_SWITCHES = 1600  # A host's longest frame still fits when a program adds a header.


class _Host(BaseModel):
    ip: str
    mac: str | None = None
    commands: list[str] = []


class _Switch(BaseModel):
    program: str | None = None
    runtime_json: str | None = None
    cli_input: str | None = None
    cpu_port: int | None = Field(None, ge=0, le=MAX_CPU_PORT)
    priority_queues: int | None = Field(None, ge=1, le=model.PRIORITY_QUEUES)


class File(BaseModel):
    hosts: dict[str, _Host] = {}
    switches: dict[str, _Switch] = Field(min_length=1)
    links: list[list[Any]] = []


def read(written: File, folder: Path, main: Path | None) -> Topology:
    if main is None:
        raise ValueError("this format names no source; give one, as in `p4fleet run basic.p4 --topology ...`")
    model.check_names(written.hosts, written.switches)
    hosts = {name: _host(name, each) for name, each in written.hosts.items()}
    links, switches = [], []
    for link in written.links:
        with about(f"the link {json.dumps(link)}"):
            links.append(_link(link, hosts, written.switches))
    model.check_ends(
        (end.name if isinstance(end, Host) else end for link in links for end in link.ends), hosts
    )
    for name, each in written.switches.items():
        with about(f"switch {name}"):
            switches.append(_switch(name, each, links, folder, main))
    return Topology(main, list(hosts.values()), switches, links)


def _host(name: str, written: _Host) -> Host:
    settings = []
    for command in written.commands:
        with about(f'the command "{command}" of host {name}'):
            settings.append(host_commands.read(command))
    routes = tuple(each for each in settings if isinstance(each, Route))
    neighbours = tuple(each for each in settings if isinstance(each, Neighbour))
    with about(f"host {name}"):
        mac = host_commands.checked_mac(written.mac) if written.mac else None
        return Host(name, model.with_prefix(written.ip), mac, routes, neighbours)


def _link(written: list[Any], hosts: dict[str, Host], switches: Collection[str]) -> Link:
    def end(text: object) -> Host | Port:
        if isinstance(text, str) and text in hosts:
            return hosts[text]
        if isinstance(text, str) and (port := _PORT.fullmatch(text)) and port[1] in switches:
            return Port(port[1], int(port[2]))
        raise ValueError(f"{json.dumps(text)} is neither a host nor a switch's port, such as s1-p2")

    *given, more = written if written and isinstance(written[-1], dict) else [*written, {}]
    if not 2 <= len(given) <= 4:
        raise ValueError(
            'give its two ends, as in ["h1", "s1-p1"], and then its latency and bandwidth, if any'
        )
    one, other, latency, bandwidth = [*given, None, None][:4]
    delay = latency if isinstance(latency, str | None) else f"{latency}ms"
    conditions = checked(
        Conditions, {"delay": delay, "bw": bandwidth} | more, f"the link {json.dumps(written)}"
    )
    ends = end(one), end(other)
    mtu = USUAL_MTU if any(isinstance(each, Host) for each in ends) else _MTU_BETWEEN_SWITCHES
    return Link(ends, mtu, conditions.as_spec())


def _switch(name: str, written: _Switch, links: list[Link], folder: Path, main: Path) -> Switch:
    def find(file: str) -> Path:
        """Paths start at the exercise's folder, which holds either the topology or its folder."""
        return model.find(file, folder, folder.resolve().parent)

    if written.runtime_json and written.cli_input:
        raise ValueError("a program takes one file of entries; give runtime_json or cli_input, not both")
    source, program = main, written.program
    if program and program.endswith(".json"):
        source = main.with_name(f"{Path(program).stem}.p4")
        if not source.is_file():
            raise ValueError(f"its program {program} is compiled from {source}, and there is no such file")
    elif program:
        source = find(program)
    entries = written.runtime_json or written.cli_input
    ports = model.ports_of(name, links, written.cpu_port)
    return Switch(name, source, find(entries) if entries else None, ports, written.cpu_port)
