"""The objects of a topology: a program for each switch, a pod for each host, and the links."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from p4fleet_agent.p4.text import text_of
from p4fleet_api import names
from p4fleet_api.model import Json
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_api.resources.link import End
from p4fleet_api.resources.program_spec import COMPILED_JSON, Resources
from p4fleet_cli import manifests
from p4fleet_cli.choice import BMV2_COMMAND
from p4fleet_cli.manifests import Manifests
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology.model import Host, Link, Port, Switch, Topology

LABEL = f"{names.GROUP}/topology"
_HOST_IMAGE = "busybox:1.37"
_SHARE = "25m"  # Fifty switches fit on two CPUs, and most of them can be swapped at once.
_BMV2_MEMORY = "128Mi"  # With its channel and the rings of eight ports.
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


class Options(NamedTuple):
    """Those of `run` that apply to a whole network."""

    name: str | None = None
    image: str | None = None
    command: str | None = None
    node: str | None = None
    cores: int | str | None = None
    cpu_port: int | None = None


@dataclass(frozen=True)
class Network:
    name: str
    links: list[Json]
    switches: list[Manifests]
    pods: list[Json]

    @property
    def objects(self) -> list[Json]:
        """Links come first, so that placement knows them, and pods last, to be drawn to their switches."""
        return [*self.links, *(each for made in self.switches for each in made.objects), *self.pods]

    @property
    def selector(self) -> str:
        return f"{LABEL}={self.name}"


def make(topology: Topology, options: Options, is_local: bool) -> Network:
    name = options.name or manifests.name_after(topology.main)
    if not _LABEL_VALUE.fullmatch(name):
        raise Failure(f'--name "{name}" goes in a label: give up to 63 letters, digits and inner hyphens')
    interface = "eth0" if is_local else "net1"  # A real pod's eth0 is the cluster network's.
    network = Network(
        name,
        [_link(each, interface) for each in topology.links],
        [_program(each, options, options.command or topology.command) for each in topology.switches],
        [_pod(name, options.image or _HOST_IMAGE) for name in dict.fromkeys(map(str, topology.hosts))],
    )
    for each in network.objects:
        each["metadata"].setdefault("labels", {})[LABEL] = name
    return network


def _program(switch: Switch, options: Options, command: str | None) -> Manifests:
    cpu_port = options.cpu_port if switch.cpu_port is None else switch.cpu_port
    if cpu_port in switch.ports:
        raise Failure(
            f"--cpu-port {cpu_port} lies among the ports of {switch.name}; choose another, such as 510"
        )
    made = manifests.make(
        switch.source,
        switch.name,
        switch.entries if switch.entries and not _is_blank(switch.entries) else None,
        compilerCommand=command,
        nodeName=options.node,
        portCount=0,
        firstPort=switch.ports.start,
        virtualPorts=len(switch.ports),
        cpuPort=cpu_port,
        resources={"cores": options.cores or _SHARE},
        stateOnEdit="Reset",  # Students expect a fresh start.
    )
    return with_memory(replace(made, replaces=("cpuPort", "entriesFrom", "tableEntries")))


def _is_blank(path: Path) -> bool:
    """As an exercise's file is, until the student fills it."""
    return path.stat().st_size < 1024 and not text_of(path.read_bytes()).strip()


def with_memory(made: Manifests) -> Manifests:
    """As much as its compiler's switch needs: DPDK takes a heap of that size, and BMv2 far less."""
    try:
        is_bmv2 = CompilerCommand.parse(made.command).compiler in (BMV2_COMMAND, "p4c", COMPILED_JSON)
    except ValueError as error:
        raise Failure(str(error)) from None
    memory = _BMV2_MEMORY if is_bmv2 else Resources().memory
    return made.with_fields(resources=made.program["spec"]["resources"] | {"memory": memory})


def _pod(name: str, image: str) -> Json:
    spec = {
        "schedulerName": names.SCHEDULER,
        "nodeSelector": {names.SWITCH_LABEL: "true"},  # Only an agent can give it its interface.
        "terminationGracePeriodSeconds": 0,  # It has nothing to save, and goes even with no kubelet.
        "automountServiceAccountToken": False,
        "containers": [{"name": "host", "image": image, "command": ["sleep", "infinity"]}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def _link(link: Link, interface: str) -> Json:
    """It is named after its ends, with a dot, which no end's name has."""
    spec = {
        "ends": [_end(each, interface).to_json() for each in link.ends],
        "mtu": link.mtu,
        **link.conditions,
    }
    metadata = {"name": ".".join(map(str, link.ends))}
    return {"apiVersion": names.API_VERSION, "kind": "P4Link", "metadata": metadata, "spec": spec}


def _end(end: Host | Port, interface: str) -> End:
    if isinstance(end, Port):
        return End(program=end.switch, port=end.number)
    return End(
        pod=end.name,
        interface=end.interface or interface,
        address=end.address or None,
        mac=end.mac,
        routes=list(end.routes) or None,
        neighbours=list(end.neighbours) or None,
    )
