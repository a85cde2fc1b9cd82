"""p4-utils' p4app.json: what its fields mean here, and which of them are passed over or refused."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from p4fleet_agent.p4.formats.checked import checked
from p4fleet_cli.choice import BMV2_COMMAND
from p4fleet_cli.topology import assignment, model
from p4fleet_cli.topology.assignment import Cable, Plug
from p4fleet_cli.topology.model import Conditions, Link, Port, Switch, Topology, about

_MTU_AT_HOSTS, _MTU_BETWEEN_SWITCHES = 9500, 9520
_INSTEAD = {
    "cli": "`p4fleet local exec`, `pingall` and `link` do what Mininet's prompt does",
    "enable_log log_enabled log_dir enable_debugger": "see `p4fleet trace` and `p4fleet logs`",
    "pcap_dump pcap_dir": "see `p4fleet capture`",
    "thrift_port grpc_port": "see `p4fleet write` and `p4fleet connect`",
    "program auto_arp_tables auto_gw_arp": "p4-utils does not read that there either",
}
_REFUSED = {
    "routers": "it runs no FRRouting",
    "dhcp": "a host's address is fixed",
    "max_queue_size": "frames wait in the switch, so use set_queue_depth in its commands",
    "host_node switch_node router_node compiler_module client_module mininet_module": "it loads no Python class",
}
_OWN_CLASSES = {"P4Host", "P4Switch", "P4RuntimeSwitch", "FRRouter", "P4C", "ThriftClient", "P4Mininet"}


class _CompilerOptions(BaseModel):
    opts: str = ""
    p4rt: bool = False
    outdir: str | None = None


class _Class(BaseModel):
    file_path: str | None = None
    module_name: str | None = None
    object_name: str | None = None

    def __bool__(self) -> bool:
        """Whether it asks for anything but a class of p4-utils' own that p4fleet stands in for."""
        is_own = (self.module_name or "").startswith("p4utils.") and self.object_name in _OWN_CLASSES
        return bool(self.object_name) and not is_own


class _Compiler(_Class):
    options: _CompilerOptions = _CompilerOptions()


class _Client(_Class):
    options: dict[str, Any] = {}  # p4-utils drops them.


class _Node(BaseModel):
    log_enabled: bool = False
    log_dir: str | None = None
    scheduler: bool = False  # For tasks_file.
    socket_path: str | None = None


class _Host(_Node):
    default_route: str | None = Field(None, alias="defaultRoute")
    dhcp: bool = False
    host_node: _Class | None = None


class _Switch(_Node):
    p4_src: str | None = None
    cli_input: str | None = None
    cpu_port: bool = False
    device_id: int | None = Field(None, ge=0, le=65535)
    priority_queues_num: int = Field(1, ge=0, le=model.PRIORITY_QUEUES)
    sw_bin: Literal["simple_switch", "simple_switch_grpc"] | None = None
    switch_node: _Class | None = None
    program: str | None = None
    pcap_dump: bool = False
    pcap_dir: str | None = None
    enable_debugger: bool = False
    thrift_port: int | None = None
    grpc_port: int | None = None


class _Address(BaseModel):
    ip: str | None = None


class _Settings(Conditions):
    weight: float | None = None  # Only a controller reads it.
    max_queue_size: int | None = None


class _Link(_Settings):
    port1: int | None = Field(None, ge=0)
    port2: int | None = Field(None, ge=0)
    interface1: str | None = Field(None, alias="intfName1")
    interface2: str | None = Field(None, alias="intfName2")
    addr1: str | None = None
    addr2: str | None = None
    params1: _Address = _Address()
    params2: _Address = _Address()
    sw_ip1: str | None = None
    sw_ip2: str | None = None


class _Default(_Settings):
    auto_arp_tables: bool = True
    auto_gw_arp: bool = True


class _Topology(BaseModel):
    assignment_strategy: Literal["l2", "l3", "mixed", "manual"] | None = None
    default: _Default = _Default()
    hosts: dict[str, _Host] = {}
    switches: dict[str, _Switch] = Field(min_length=1)
    routers: dict[str, Any] | None = None
    links: list[list[Any]] = []
    auto_arp_tables: bool | None = None
    auto_gw_arp: bool | None = None


class _Script(BaseModel):
    cmd: str
    reboot_run: bool = False


class File(BaseModel):
    topology: _Topology
    p4_src: str | None = None
    cli: bool = False
    pcap_dump: bool = False
    enable_log: bool = False
    exec_scripts: list[_Script] | None = None
    tasks_file: str | None = None
    host_node: _Class | None = None
    switch_node: _Class | None = None
    router_node: _Class | None = None
    mininet_module: _Class | None = None
    client_module: _Client | None = None
    compiler_module: _Compiler | None = None


def read(written: File, folder: Path, main: Path | None) -> Topology:
    """`main` takes the place of the file's p4_src."""
    net = written.topology
    model.check_names(net.hosts, net.switches)
    parts = [("the file", written), ("topology", net), ("default", net.default)]
    for name, part in (*parts, *net.hosts.items(), *net.switches.items()):
        with about(name):
            _refuse(part)
    settings = net.default.model_dump(include=set(Conditions.model_fields))
    cables = []
    for link in net.links:
        with about(f"the link {json.dumps(link)}"):
            cables.append(_cable(link, settings, net))
    model.check_ends((plug.node for cable in cables for plug in cable.plugs if plug.is_host), net.hosts)

    with_cpu = [name for name, each in net.switches.items() if each.cpu_port]
    cpu_ports = assignment.number_ports(cables, with_cpu)
    gateways = {name: each.default_route for name, each in net.hosts.items()}
    if net.assignment_strategy not in (None, "manual"):
        ids = {name: each.device_id for name, each in net.switches.items()}
        gateways |= assignment.apply_strategy(str(net.assignment_strategy), cables, ids, with_cpu)
    hosts = assignment.hosts_of(cables, gateways, net.default.auto_arp_tables, net.default.auto_gw_arp)
    links = []
    for cable in cables:
        one, other = (hosts.get(plug.node) or Port(plug.node, plug.port or 0) for plug in cable.plugs)
        mtu = _MTU_AT_HOSTS if any(plug.is_host for plug in cable.plugs) else _MTU_BETWEEN_SWITCHES
        links.append(Link((one, other), mtu, cable.conditions))

    switches = []
    for name, each in net.switches.items():
        with about(f"switch {name}"):
            named = each.p4_src or (None if main else written.p4_src)
            if not (source := model.find(named, folder) if named else main):
                raise ValueError("it has no p4_src; name one, or give a file before --topology")
            entries = model.find(each.cli_input, folder) if each.cli_input else None
            cpu_port = cpu_ports.get(name)
            switches.append(Switch(name, source, entries, model.ports_of(name, links, cpu_port), cpu_port))
    options = written.compiler_module.options.opts if written.compiler_module is not None else ""
    command = f"{BMV2_COMMAND} {options}".strip()
    return Topology(
        main or switches[0].source, list(hosts.values()), switches, links, command, _notes(written)
    )


def _refuse(part: BaseModel) -> None:
    for fields, why in _REFUSED.items():
        for field in fields.split():
            if getattr(part, field, None):
                raise ValueError(f"p4fleet cannot honour {field}, as {why}")


def _notes(written: File) -> tuple[str, ...]:
    net = written.topology
    parts = [written, net, *net.hosts.values(), *net.switches.values()]
    notes = []
    for fields, instead in _INSTEAD.items():
        if given := [field for field in fields.split() if any(getattr(part, field, None) for part in parts)]:
            notes.append(f"Passing over {', '.join(given)}: {instead}.")
    notes += [f"Not running the script `{script.cmd}`." for script in written.exec_scripts or ()]
    if written.tasks_file:
        notes.append(f"Not running the tasks of {written.tasks_file}.")
    return tuple(notes)


def _cable(written: list[Any], default: dict[str, Any], net: _Topology) -> Cable:
    def plug(
        node: str, port: int | None, interface: str | None, mac: str | None, ip: str | None, sw_ip: str | None
    ) -> Plug:
        if node not in net.hosts and node not in net.switches:
            raise ValueError(f'"{node}" is neither a host nor a switch')
        if ip and node in net.switches:
            raise ValueError(f"a switch takes no ip in params; give {node} sw_ip1 or sw_ip2")
        return Plug(node, node in net.hosts, port, interface, mac, ip if node in net.hosts else sw_ip)

    match [*written, {}][: max(len(written), 3)]:
        case [str(one), str(other), dict(options)]:
            link = checked(_Link, default | options, f"the link {json.dumps(written)}")
        case _:
            raise ValueError('give its two ends and then any options, as in ["h1", "s1", {"bw": 10}]')
    _refuse(link)
    plugs = (
        plug(one, link.port1, link.interface1, link.addr1, link.params1.ip, link.sw_ip1),
        plug(other, link.port2, link.interface2, link.addr2, link.params2.ip, link.sw_ip2),
    )
    return Cable(plugs, link.as_spec())
