"""The peer of `bench network`: the steps of the tutorials' `make run` as a shell script, with no pause."""

import json
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from p4fleet_agent.hosts.sandbox import SYSTEM_PATH
from p4fleet_agent.p4.drafts import EntryDraft
from p4fleet_agent.p4.formats import runtime_json
from p4fleet_agent.targets.bmv2.compiler import P4cBm2
from p4fleet_api.model import Json
from p4fleet_cli.terminal import Failure
from p4fleet_cli.topology.model import Host, Switch, Topology

PID_FILE = "switch.pid"  # The script ends when the network is up. This switch still has its namespaces.
_FIRST_THRIFT_PORT = 9090


class Script:
    """It is to run in network and mount namespaces of its own, in `folder`."""

    def __init__(self, topology: Topology, compiler: P4cBm2, folder: Path) -> None:
        """Compiles once, to turn runtime JSON into commands. That is no part of what is timed."""
        self._topology = topology
        self._compiler = compiler
        sources = dict.fromkeys(switch.source for switch in topology.switches)
        self._built = {source: f"program{number}.json" for number, source in enumerate(sources)}
        for line in self._compiles():
            done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise Failure(f"`{line}` failed:\n{done.stderr.strip()}")
        for switch in topology.switches:
            program = json.loads((folder / self._built[switch.source]).read_text())
            (folder / f"{switch.name}.txt").write_text(_commands_for(switch, program))

    def text(self, compiles: bool) -> str:
        lines = [
            f"set -e; PATH=$PATH:{SYSTEM_PATH}",
            *(self._compiles() if compiles else ()),
            "mount -t tmpfs none /run; ip link set lo up",
            *self._wiring(),
            *self._switches(),
        ]
        return "\n".join(lines) + "\n"

    def _compiles(self) -> Iterator[str]:
        for source, built in self._built.items():
            yield shlex.join([self._compiler.path, str(source.absolute()), "-o", built])

    def _wiring(self) -> Iterator[str]:
        for host in self._topology.hosts:
            yield f"ip netns add {host.name}"
        for number, link in enumerate(self._topology.links):
            ends = [
                f"eth0 netns {end.name}" if isinstance(end, Host) else f"link{number}-{side}"
                for side, end in enumerate(link.ends)
            ]
            yield f"ip link add {ends[0]} type veth peer name {ends[1]}"
            yield from (f"ip link set {name} up" for name in ends if name.startswith("link"))
        for host in self._topology.hosts:
            steps = [
                f"link set eth0 {f'address {host.mac} ' if host.mac else ''}up",
                f"address add {host.address} dev eth0",
                *(f"route replace {r.to} {f'via {r.via} ' if r.via else ''}dev eth0" for r in host.routes),
                *(f"neighbour add {n.address} lladdr {n.mac} dev eth0" for n in host.neighbours),
            ]
            yield from (f"ip -n {host.name} {step}" for step in steps)
            yield f"ip netns exec {host.name} ethtool --offload eth0 tx off"

    def _switches(self) -> Iterator[str]:
        """All start at once, and each gets its entries as soon as it listens."""
        client = f'{shlex.quote(self._compiler.install.python)} "$(command -v simple_switch_CLI)"'
        for index, switch in enumerate(self._topology.switches):
            ports = [
                f"-i {end.number}@link{number}-{side}"
                for number, link in enumerate(self._topology.links)
                for side, end in enumerate(link.ends)
                if not isinstance(end, Host) and end.switch == switch.name
            ]
            port = _FIRST_THRIFT_PORT + index
            options = f"--thrift-port {port} --notifications-addr inproc://notifications"
            yield f"simple_switch {' '.join(ports)} {options} {self._built[switch.source]} &"
            yield f"echo $! >{PID_FILE}"
            yield f"(until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do sleep 0.02; done"
            yield f" {client} --thrift-port {port} <{switch.name}.txt) & loads+=($!)"
        yield 'for load in "${loads[@]}"; do wait "$load"; done'


def _commands_for(switch: Switch, program: Json) -> str:
    text = switch.entries.read_text() if switch.entries else ""
    if not text.lstrip().startswith("{"):
        return text
    written = runtime_json.read(str(switch.entries), text)
    for place, _ in written.settings:
        raise _needs_commands(place)
    return "".join(f"{_command(entry, program)}\n" for entry in written.entries)


def _command(entry: EntryDraft, program: Json) -> str:
    """simple_switch_CLI goes by position, where the runtime JSON goes by name."""
    assert isinstance(entry.match, Mapping) and isinstance(entry.params, Mapping)
    assert isinstance(entry.action, str)
    tables = {each["name"]: each for pipeline in program["pipelines"] for each in pipeline["tables"]}
    actions = {each["name"]: each for each in program["actions"]}
    try:
        params = [str(entry.params[each["name"]]) for each in actions[entry.action]["runtime_data"]]
        if entry.default:
            return " ".join(["table_set_default", entry.table, entry.action, *params])
        values = [entry.match[key["name"]] for key in tables[entry.table]["key"]]
    except KeyError:
        raise _needs_commands(entry.place) from None
    if entry.priority:
        raise _needs_commands(entry.place)
    keys = ["/".join(map(str, each)) if isinstance(each, list) else str(each) for each in values]
    return " ".join(["table_add", entry.table, entry.action, *keys, "=>", *params])


def _needs_commands(place: str) -> Failure:
    return Failure(
        f"{place}: of runtime JSON, the script takes only exact and lpm entries with their whole names; "
        "give that switch a cli_input"
    )
