"""P4Links on a local cluster, and the pods at their ends."""

import json
import os
import re
import socket
from contextlib import ExitStack, contextmanager

from p4fleet_api.kube import kinds
from p4fleet_cli.local import network, pods
from p4fleet_cli.local.hosts import Host
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import condition, is_ready

VIRTUAL = {"portCount": 0, "virtualPorts": 2}
TAKING_FILTER = 'protocol all bpf direct-action bytecode "1,6 0 0 2"'  # Another tool's, which drops all.
CLIENT, SERVER = ("10.0.0.2", 40000), ("10.0.1.2", 443)


def port(number, program="stamp"):
    return {"program": program, "port": number}


def interface(pod, **more):
    return {"pod": pod, "interface": "net1", **more}


def link(fleet, name, *ends, **spec):
    return fleet.create(kinds.LINK, name, spec={"ends": ends, **spec})


def joined(fleet, *names, saying=""):
    def holds(each):
        return is_ready(each) and saying in condition(each, "Ready")["message"]

    return [fleet.wait(name, holds, kinds.LINK) for name in names]


def not_ready(fleet, name, reason, saying):
    def holds(each):
        ready = condition(each, "Ready")
        return (ready.get("status"), ready.get("reason")) == ("False", reason) and saying in ready["message"]

    fleet.wait(name, holds, kinds.LINK)


def host(fleet, pod, address=""):
    return Host(pods.holder_of(fleet.folder, fleet.namespace, pod), address)


def in_pod(fleet, pod, *argv):
    return fleet.local("exec", "-n", fleet.namespace, f"pod/{pod}", "--", *argv)


@contextmanager
def wires(fleet, *names):
    """A packet socket on net1 of each of these pods."""
    with ExitStack() as stack:
        holders = (host(fleet, name).namespace for name in names)
        yield [stack.enter_context(network.open_interface(each, "net1")) for each in holders]


def two_pods(fleet, node, **spec):
    """a, on node-1, is linked straight to b."""
    fleet.pod("a", nodeName="node-1")
    fleet.pod("b", nodeName=node)
    link(fleet, "direct", interface("a"), interface("b"), **spec)
    return joined(fleet, "direct")[0]


def _shown(fleet, pod):
    return json.loads(host(fleet, pod).run("ip", "-json", "-s", "-s", "link", "show", "net1").stdout)[0]


def carriers(fleet, *names):
    return ["LOWER_UP" in _shown(fleet, each)["flags"] for each in names]


def carrier_changes(fleet, *names):
    return [_shown(fleet, each)["stats64"]["tx"]["carrier_changes"] for each in names]


def interfaces_of_links(fleet):
    """On all nodes, with their indexes."""
    shown = "".join(fleet.on_node(node, "ip", "link") for node in fleet.folder.load().nodes)
    return re.findall(r"^\d+: p4[vsp]\w+", shown, re.MULTILINE)


def chain(fleet, node, **spec):
    """client ── firewall ── router ── server, for TCP between their ports 40000 and 443."""
    rules = [
        {"table": "rules", "match": {"dstAddr": to, "protocol": 6, "dstPort": number}, "action": "allow"}
        for to, number in (CLIENT, SERVER)
    ]
    routes = []
    for side, (name, address, end) in enumerate(
        [("client", CLIENT[0], port(0, "firewall")), ("server", SERVER[0], port(1, "router"))]
    ):
        mac, gateway = f"02:00:00:00:0{side}:02", f"10.0.{side}.1"
        own = interface(
            name,
            address=f"{address}/24",
            mac=mac,
            routes=[{"to": "0.0.0.0/0", "via": gateway}],
            neighbours=[{"address": gateway, "mac": f"02:00:00:00:0{side}:01"}],
        )
        link(fleet, name, own, end)
        match, params = {"dstAddr": f"{address}/32"}, {"nextHop": mac, "port": side}
        routes.append({"table": "routes", "match": match, "action": "forward", "params": params})
    link(fleet, "middle", port(1, "firewall"), port(0, "router"))
    for name, entries in (("firewall", rules), ("router", routes)):
        text = (EXAMPLES / name / "psa.spec").read_text()
        fleet.apply(name, text, tableEntries=entries, nodeName=node, **VIRTUAL, **spec)
    return "client", "middle", "server"


def talk(client, server):
    """Across the chain: what the firewall allows arrives, and a connection to another port does not."""
    data = os.urandom(50_000)
    with ExitStack() as stack:
        listener, barred, caller, stranger = (
            stack.enter_context(each.open_socket(socket.SOCK_STREAM))
            for each in (server, server, client, client)
        )
        for each, address in ((listener, SERVER), (barred, (SERVER[0], 22))):
            each.bind(address)
            each.listen()
        stranger.setblocking(False)
        stranger.connect_ex(barred.getsockname())
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        caller.bind(CLIENT)
        caller.connect(SERVER)
        with listener.accept()[0] as connection:
            connection.settimeout(20)
            caller.sendall(data)
            assert connection.makefile("rb").read(len(data)) == data
        assert ":0016" in (listed := server.run("cat", "/proc/net/tcp").stdout) and listed.count(":0016") == 1


@contextmanager
def between_pods(fleet, program="stamp", nodes=("node-1", "node-1")):
    """A packet socket in each of two pods, which are linked to the program's ports 0 and 1."""
    for number, (pod, node) in enumerate(zip(("left", "right"), nodes, strict=True)):
        fleet.pod(pod, nodeName=node)
        link(fleet, pod, interface(pod), port(number, program))
    joined(fleet, "left", "right")
    with wires(fleet, "left", "right") as sockets:
        yield sockets
