"""A link's Ready and its pods' carriers tell the truth, beside a CNI and other tools."""

import socket
from contextlib import contextmanager

import pytest

from p4fleet_api.kube import kinds
from p4fleet_api.resources.link import UDP_PORT, agent_label
from p4fleet_cli import frames
from p4fleet_cli.frames import ethernet
from p4fleet_cli.local import network
from tests.e2e.harness import frozen
from tests.e2e.links import (
    TAKING_FILTER,
    carriers,
    in_pod,
    interface,
    interfaces_of_links,
    joined,
    link,
    not_ready,
    two_pods,
    wires,
)
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic, exchange

FRAME = ethernet(b"any")


@contextmanager
def changed(fleet, node, command, undo):
    fleet.on_node(node, *command.split())
    try:
        yield
    finally:
        fleet.on_node(node, *undo.split())


def test_a_link_comes_up_beside_a_cnis_tunnel_and_takes_nothing_from_a_stranger(fleet):
    calico = "ip link add cni up type vxlan external dstport 4789"
    with changed(fleet, "node-2", calico, "ip link del cni"):
        vni = two_pods(fleet, "node-2")["status"]["vni"]
    header, tagged = (
        bytes([8, 0, 0, 0]) + (vni << 8).to_bytes(4),
        ethernet(b"\0\5\x88\xb5tagged", kind=0x8100),
    )
    with wires(fleet, "b") as (b,):
        for node in ("node-3", "node-1"):
            holder = fleet.folder.load().nodes[node].ports
            with network.open_socket(holder, socket.AF_INET, socket.SOCK_DGRAM) as sender:
                for frame in (FRAME, tagged):
                    sender.sendto(header + frame + node.encode(), (network.address_of(2), UDP_PORT))
        b.settimeout(20)
        assert [frames.receive(b), frames.receive(b)] == [FRAME + b"node-1", tagged + b"node-1"]
    counted = f'p4fleet_link_drops_total{{link="direct",namespace="{fleet.namespace}"}} 2.0'
    assert counted in fleet.fetch("agent/node-2", "/metrics").text


def test_a_cut_between_two_nodes_shows_and_no_probe_reaches_a_pod(fleet):
    two_pods(fleet, "node-2")
    with wires(fleet, "a", "b") as (a, b):
        with changed(fleet, "node-2", "ip route add blackhole 192.0.2.1", "ip route del 192.0.2.1"):
            saying = f"nothing passes between 192.0.2.1 and 192.0.2.2 on UDP port {UDP_PORT}"
            not_ready(fleet, "direct", "Unreachable", saying)
            until(lambda: carriers(fleet, "a", "b") == [False, False])
        joined(fleet, "direct")
        assert frames.waiting([a, b], 0) is None and exchange(a, FRAME, [b])


def test_a_network_that_drops_the_largest_frames_shows(fleet):
    with changed(fleet, "node-2", "ip link set eth0 mtu 1400", "ip link set eth0 mtu 1500"):
        two_pods(fleet, "node-2", mtu=1300)
        fleet.patch("direct", kinds.LINK, spec={"mtu": 1500})
        not_ready(fleet, "direct", "Unreachable", "but not those of the link's mtu")


@pytest.mark.parametrize("node", ["node-1", "node-2"])
def test_a_pods_carrier_follows_the_far_end(fleet, node):
    two_pods(fleet, node)
    in_pod(fleet, "a", "ip", "link", "set", "net1", "down")
    until(lambda: carriers(fleet, "b") == [False])
    in_pod(fleet, "b", "ip", "link", "set", "net1", "down")
    in_pod(fleet, "a", "ip", "link", "set", "net1", "up")
    not_ready(fleet, "direct", "EndDown", "interface net1 of pod b is down")
    until(lambda: carriers(fleet, "a") == [False])
    in_pod(fleet, "b", "ip", "link", "set", "net1", "up")
    joined(fleet, "direct")
    assert carriers(fleet, "a", "b") == [True, True]
    fleet.delete("b", kinds.POD)
    until(lambda: carriers(fleet, "a") == [False])


def test_a_links_filters_are_put_back_and_go_first_or_ready_names_the_other(fleet):
    two_pods(fleet, "node-2")
    socket_of_a = next(each.split()[1] for each in interfaces_of_links(fleet) if "p4s" in each)

    assert "generic-receive-offload: off" in fleet.on_node("node-1", "ethtool", "-k", socket_of_a)

    def tc(command):
        fleet.on_node("node-1", "sh", "-c", f"tc {command.format(socket_of_a)}")

    with wires(fleet, "a", "b") as (a, b):
        for damage in ("qdisc del dev {} clsact", f"filter add dev {{}} ingress pref 10 {TAKING_FILTER}"):
            tc(damage)
            until(lambda: exchange(b, FRAME, [a], seconds=0.2))
        tc(f"filter add dev {{}} ingress pref 1 {TAKING_FILTER}")
        not_ready(fleet, "direct", "Intercepted", f"bpf filter gets the frames of {socket_of_a} first")
        tc("filter del dev {} ingress pref 1")
        joined(fleet, "direct")
        assert exchange(b, FRAME, [a])


def test_an_agent_watches_only_its_own_links_and_keeps_one_that_loses_its_labels(fleet):
    two_pods(fleet, "node-2")
    link(fleet, "near", interface("a", interface="net2"), interface("a", interface="net3"))
    joined(fleet, "near")
    watched = [len(fleet.list(kinds.LINK, labelSelector=agent_label(f"node-{n}"))) for n in (1, 2, 3)]
    assert watched == [2, 1, 0]
    with wires(fleet, "a", "b") as ends, Traffic(*ends) as traffic:
        with frozen(fleet.component("controller").pid):
            fleet.patch("direct", kinds.LINK, metadata={"labels": None})
            fleet.kill("agent/node-2")
            fleet.local("start", "agent/node-2")
            traffic.flows(500)
        fleet.wait("direct", lambda each: len(each["metadata"].get("labels", ())) == 2, kinds.LINK)
        assert traffic.gaps() == []
