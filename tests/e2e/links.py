"""P4Links on a local cluster, and the pods at their ends."""

import re
from contextlib import ExitStack, contextmanager

from p4fleet_api.kube import kinds
from p4fleet_cli.local import network, pods
from p4fleet_cli.local.hosts import Host
from tests.e2e.harness import condition, is_ready

VIRTUAL = {"portCount": 0, "virtualPorts": 2}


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


def interfaces_of_links(fleet):
    """On all nodes, with their indexes."""
    shown = "".join(fleet.on_node(node, "ip", "link") for node in fleet.folder.load().nodes)
    return re.findall(r"^\d+: p4[vsp]\w+", shown, re.MULTILINE)
