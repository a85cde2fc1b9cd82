"""The objects of a topology: a program for each switch, a pod for each host, and the links."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.model import Json
from p4fleet_api.resources.link import USUAL_MTU, End
from p4fleet_cli import manifests
from p4fleet_cli.manifests import Manifests
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology import file
from p4fleet_cli.topology.file import Host, Link, Port, Switch

LABEL = f"{names.GROUP}/topology"
_HOST_IMAGE = "busybox:1.37"
_MTU_BETWEEN_SWITCHES = 1600  # A host's longest frame still fits when a program adds a header.
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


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


def make(
    path: Path,
    main: Path,
    name: str | None,
    image: str | None,
    is_local: bool,
    command: str | None,
    node: str | None,
) -> Network:
    name = name or manifests.name_after(main)
    if not _LABEL_VALUE.fullmatch(name):
        raise Failure(f'--name "{name}" goes in a label: give up to 63 letters, digits and inner hyphens')
    topology = file.read(path, main)
    interface = "eth0" if is_local else "net1"  # A real pod's eth0 is the cluster network's.
    network = Network(
        name,
        [_link(each, interface) for each in topology.links],
        [_program(each, command, node) for each in topology.switches],
        [_pod(each, image or _HOST_IMAGE) for each in topology.hosts],
    )
    for each in network.objects:
        each["metadata"].setdefault("labels", {})[LABEL] = name
    return network


def _program(switch: Switch, command: str | None, node: str | None) -> Manifests:
    made = manifests.make(
        switch.source,
        switch.name,
        switch.entries,
        compilerCommand=command,
        nodeName=node,
        portCount=0,
        firstPort=switch.ports.start,
        virtualPorts=len(switch.ports),
        cpuPort=switch.cpu_port,
        stateOnEdit="Reset",  # Students expect a fresh start.
    )
    return replace(made, replaces=("cpuPort", "entriesFrom", "tableEntries"))


def _pod(host: Host, image: str) -> Json:
    spec = {
        "schedulerName": names.SCHEDULER,
        "nodeSelector": {names.SWITCH_LABEL: "true"},  # Only an agent can give it its interface.
        "terminationGracePeriodSeconds": 0,  # It has nothing to save, and goes even with no kubelet.
        "automountServiceAccountToken": False,
        "containers": [{"name": "host", "image": image, "command": ["sleep", "infinity"]}],
    }
    return _object(kinds.POD, host.name, spec)


def _link(link: Link, interface: str) -> Json:
    """It is named after its ends, with a dot, which no end's name has."""
    ends = [_end(each, interface).to_json() for each in link]
    mtu = USUAL_MTU if any(isinstance(end, Host) for end in link) else _MTU_BETWEEN_SWITCHES
    return _object(kinds.LINK, ".".join(map(str, link)), {"ends": ends, "mtu": mtu})


def _end(end: Host | Port, interface: str) -> End:
    if isinstance(end, Port):
        return End(program=end.switch, port=end.number)
    return End(
        pod=end.name,
        interface=interface,
        address=end.address,
        mac=end.mac,
        routes=list(end.routes) or None,
        neighbours=list(end.neighbours) or None,
    )


def _object(kind: kinds.Kind, name: str, spec: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec}
