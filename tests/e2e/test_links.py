"""A P4Link carries frames between programs and pods, on one node and across two."""

import os
import socket

import pytest

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_cli.frames import ethernet, mac
from p4fleet_cli.local.hosts import arrives_whole
from tests.e2e.harness import STAMP, Kube, Refused, edit, frozen, stamping, traffic_of
from tests.e2e.links import (
    VIRTUAL,
    chain,
    host,
    in_pod,
    interface,
    interfaces_of_links,
    joined,
    link,
    not_ready,
    port,
    talk,
    two_pods,
    wires,
)
from tests.e2e.test_panel import SWITCHES
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic, exchange, stamp_through

TAIL = 16  # What `exchange` adds to a frame.


def between_pods(fleet, **program):
    """a ── stamp ── b, with a on the program's node and b on another."""
    fleet.pod("a", nodeName="node-1")
    fleet.pod("b", nodeName="node-2")
    link(fleet, "in", interface("a", address="10.0.0.1/24"), port(0))
    link(fleet, "out", port(1), interface("b", address="10.0.0.2/24"))
    fleet.apply(nodeName="node-1", **VIRTUAL, **program)
    fleet.ready()
    joined(fleet, "in", saying="a veth on node-1, MTU 1500")
    joined(fleet, "out", saying="VXLAN between node-1 and node-2, MTU 1500")


@SWITCHES
def test_pods_talk_through_a_program_and_lose_no_frame_as_it_is_swapped(fleet, command, source):
    between_pods(fleet, text=source, compilerCommand=command)
    with (
        wires(fleet, "a", "b") as there,
        Traffic(*there) as one_way,
        wires(fleet, "b", "a") as back,
        Traffic(*back) as other_way,
    ):
        (old,) = fleet.switches("node-1")
        fleet.patch("stamp", spec={"resources": {"memory": "640Mi"}})
        fleet.ready()
        assert old not in fleet.switches("node-1")
        assert [(each.stamp(), each.gaps()) for each in (one_way, other_way)] == [(STAMP, [])] * 2
    assert arrives_whole(host(fleet, "a"), host(fleet, "b", "10.0.0.2"), os.urandom(1 << 20))


@pytest.mark.parametrize(("node", "mtu"), [("node-1", 1500), ("node-2", 576), ("node-2", 9000)])
def test_any_frame_up_to_the_mtu_arrives_unchanged(fleet, node, mtu):
    two_pods(fleet, node, mtu=mtu)
    full = os.urandom(mtu - TAIL)
    frames = [
        ethernet(full),
        ethernet(bytes.fromhex("0005 88b5") + full, kind=0x8100),
        ethernet(bytes.fromhex("0005 8100 0006 88b5"), kind=0x88A8),
        ethernet(b"lldp", to="01:80:c2:00:00:0e", kind=0x88CC),
        ethernet(b"pause", to="01:80:c2:00:00:01", kind=0x8808),
        ethernet(b"nobody's", to="00:00:00:00:00:00", source="00:00:00:00:00:00"),
        ethernet(b"everybody's", to="ff:ff:ff:ff:ff:ff", source="ff:ff:ff:ff:ff:ff"),
        ethernet(b"no IP header", kind=0x0800),
    ]
    with wires(fleet, "a", "b") as (a, b):
        assert [exchange(a, frame, [b]) for frame in frames] == [(frame, 0) for frame in frames]
        with pytest.raises(OSError, match="too long"):
            a.send(ethernet(bytes(mtu + 1)))


def test_a_link_follows_a_program_that_moves_and_a_pod_that_is_made_again(fleet):
    between_pods(fleet)
    with wires(fleet, "a", "b") as (a, b):  # These would fail if an interface were made again.
        fleet.patch("stamp", spec={"nodeName": "node-2"})
        joined(fleet, "in", saying="VXLAN between node-1 and node-2")
        joined(fleet, "out", saying="a veth on node-2")
        assert stamp_through(a, b) == STAMP
    before = in_pod(fleet, "b", "ip", "-brief", "link", "show", "net1").split()[2]
    fleet.delete("b", kinds.POD)
    not_ready(fleet, "out", "EndMissing", "there is no pod b")
    fleet.pod("b", nodeName="node-3")
    joined(fleet, "out", saying="VXLAN between node-2 and node-3")
    with wires(fleet, "a", "b") as (a, b):
        assert (stamp_through(a, b), stamp_through(b, a)) == (STAMP, STAMP)
        assert b.getsockname()[4] == mac(before)


def test_a_link_outlives_its_agents_and_leaves_nothing_even_if_deleted_meanwhile(fleet):
    between_pods(fleet)
    link(fleet, "doomed", interface("a", interface="net2"), interface("b", interface="net2"))
    joined(fleet, "doomed")
    before, holder = interfaces_of_links(fleet), host(fleet, "a").namespace
    with wires(fleet, "a", "b") as ends, Traffic(*ends) as traffic:
        for agent in ("agent/node-1", "agent/node-2"):
            fleet.kill(agent)
        fleet.delete("doomed", kinds.LINK)
        traffic.flows()
        for agent in ("agent/node-1", "agent/node-2"):
            fleet.local("start", agent)
        until(lambda: len(interfaces_of_links(fleet)) == len(before) - 4)
        edit(fleet, stamping(1))
        fleet.ready()
        assert (traffic.stamp(), traffic.gaps()) == ("02:00:00:c0:ff:01", [])
    assert set(interfaces_of_links(fleet)) < set(before) and "net2" not in in_pod(fleet, "a", "ip", "link")
    for name in ("in", "out"):
        fleet.delete(name, kinds.LINK)
    until(lambda: not interfaces_of_links(fleet) and not holder.running)
    assert fleet.ready()["status"]["restartCount"] == 0


def test_virtual_ports_follow_the_nodes_and_are_down_until_they_have_a_link(fleet):
    program = fleet.deploy(nodeName="node-1", ports=["p0"], virtualPorts=1)
    with fleet.cables(program) as (cable,):
        cable.send(ethernet(b"to nowhere"))
        until(lambda: traffic_of(fleet)["drops"].get("portRefused") == 1)
        fleet.deploy("second", stamping(2), nodeName="node-2", **VIRTUAL)
        fleet.pod("a", nodeName="node-2")
        link(fleet, "chain", port(1), port(0, "second"))
        link(fleet, "out", port(1, "second"), interface("a"))
        joined(fleet, "chain", "out")
        with wires(fleet, "a") as (a,):
            assert (stamp_through(cable, a), stamp_through(a, cable)) == ("02:00:00:c0:ff:02", STAMP)


def test_a_pod_gets_its_address_routes_and_neighbours_and_cannot_reach_its_node(fleet):
    fleet.pod("a", nodeName="node-1")
    end = interface(
        "a",
        address="192.0.2.200/24",
        mac="08:00:00:00:01:11",
        routes=[{"to": "192.0.2.0/24"}, {"to": "0.0.0.0/0", "via": "192.0.2.1"}],
        neighbours=[{"address": "192.0.2.1", "mac": "ff:ff:ff:ff:ff:ff"}],
    )
    fleet.pod("b", nodeName="node-1")
    link(fleet, "loose", end, interface("b"))
    joined(fleet, "loose")
    assert "via 192.0.2.1 dev net1" in in_pod(fleet, "a", "ip", "route", "get", "198.51.100.1")
    assert "08:00:00:00:01:11" in in_pod(fleet, "a", "ip", "link", "show", "net1")
    name = next(
        each.split()[1] for each in interfaces_of_links(fleet) if "p4p" in each and each.endswith("0")
    )
    with (
        frozen(fleet.component("agent/node-1").pid),
        host(fleet, "a").open_socket(socket.SOCK_DGRAM) as sender,
    ):
        fleet.on_node("node-1", "tc", "filter", "del", "dev", name, "ingress", "pref", "4404")
        sender.sendto(b"to the node", ("192.0.2.1", 9))
        until(
            lambda: (
                "(dropped 1," in fleet.on_node("node-1", "tc", "-s", "qdisc", "show", "dev", name, "ingress")
            )
        )

    def settings():
        return [host(fleet, "a").run("ip", table).stdout for table in ("route", "neighbour")]

    before = settings()
    in_pod(fleet, "a", "sh", "-c", "ip link set net1 down && ip link set net1 up")
    until(lambda: settings() == before, what=settings)


def test_ready_says_what_is_wrong_with_which_end(fleet):
    fleet.create(kinds.NODE, "bare")
    fleet.pod("a", nodeName="node-1")
    fleet.pod("on-host", nodeName="node-1", hostNetwork=True)
    fleet.pod("far", nodeName="bare")
    fleet.deploy(nodeName="node-1", **VIRTUAL)
    link(fleet, "first", port(0), interface("a"))
    joined(fleet, "first")
    bad_route = interface("a", interface="net2", routes=[{"to": "10.9.0.0/16", "via": "10.8.0.1"}])
    for ends, reason, message in (
        ((port(1), port(0, "absent")), "EndMissing", "there is no program absent"),
        ((port(1), port(7)), "EndMissing", "program stamp has no virtual port 7; it has 0, 1"),
        ((port(1), interface("far")), "NoAgent", "pod far is on bare, which has no p4fleet agent"),
        ((port(1), interface("on-host")), "EndRefused", "pod on-host has hostNetwork"),
        ((port(1), interface("a", interface="lo")), "EndRefused", "pod a already has an interface lo"),
        ((port(1), bad_route), "EndRefused", "route prepend 10.9.0.0/16 via 10.8.0.1"),
        ((port(1), interface("a")), "EndTaken", "interface net1 of pod a has link first"),
        ((port(0), port(1)), "EndTaken", "port 0 of program stamp has link first"),
    ):
        if fleet.get("a-second", kinds.LINK):
            fleet.patch("a-second", kinds.LINK, spec={"ends": ends})
        else:
            link(fleet, "a-second", *ends)
        not_ready(fleet, "a-second", reason, message)
    fleet.delete("first", kinds.LINK)
    joined(fleet, "a-second")
    fleet.patch("stamp", spec={"suspend": True})
    not_ready(fleet, "a-second", "EndDown", "program stamp does not forward")


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ((port(0), port(0)), "the two ends must differ"),
        ((port(0), {"pod": "a"}), "pod and interface go together"),
        ((port(0), port(1) | {"address": "10.0.0.1/24"}), "only a pod's end has an address"),
        ((port(0), interface("a", address="10.0.0.1")), "with a prefix length"),
        ((port(0), interface("a", interface="net1 netns 1")), "interface in body should match"),
        ((port(0),), "at least 2 items"),
    ],
)
def test_the_api_server_refuses_a_link_that_makes_no_sense(fleet, ends, message):
    with pytest.raises(Refused, match=message):
        link(fleet, "bad", *ends)


@pytest.mark.parametrize(
    ("field", "good", "bad", "message"),
    [
        ("bandwidth", ["1k", "0.5M", 64000, "100G"], ["500m", "10Mbit", 10, "1T"], "such as 500k or 10M"),
        ("delay", ["0ms", "1.5ms", "60s", "250us"], ["10", "-1ms", "61s", "1m"], "such as 10ms"),
        ("lossPercent", [0, 0.5, 100], [-1, 101], "lossPercent in body should be"),
    ],
)
def test_the_api_server_checks_a_links_conditions(fleet, field, good, bad, message):
    link(fleet, "slow", port(0), port(1))
    for value in good:
        fleet.patch("slow", kinds.LINK, spec={field: value})
    for value in bad:
        with pytest.raises(Refused, match=message):
            fleet.patch("slow", kinds.LINK, spec={field: value})


def test_an_agent_may_report_only_on_its_own_end(fleet):
    two_pods(fleet, "node-2")
    agent = Kube(fleet.folder.data / "node-1.kubeconfig", fleet.namespace)

    def write(index, **fields):
        (current,) = joined(fleet, "direct")
        current["status"]["ends"][index] |= fields
        agent.call("PUT", agent.path(kinds.LINK, "direct", "status"), current, dryRun="All")

    write(0, report={"reason": "EndDown"})
    for index, fields in ((1, {"report": {"reason": "EndDown"}}), (0, {"uid": "another"})):
        with pytest.raises(Refused, match="only on its own ends"):
            write(index, **fields)


def test_linked_programs_and_pods_are_drawn_to_one_node(fleet):
    link(fleet, "chain", port(1), port(0, "second"))
    link(fleet, "ours", port(1, "second"), interface("a"))
    fleet.deploy(nodeName="node-3", **VIRTUAL)
    assert fleet.deploy("second", **VIRTUAL)["status"]["node"] == "node-3"
    fleet.pod("a", schedulerName=names.SCHEDULER)
    assert fleet.node_of("a") == "node-3"
    assert "links" in fleet.cli("explain", "-n", fleet.namespace, "p4program/second")


def test_a_pod_reaches_another_through_the_firewall_and_the_router(fleet):
    fleet.pod("client", nodeName="node-2")
    fleet.pod("server", nodeName="node-3")
    joined(fleet, *chain(fleet, "node-1"))
    talk(host(fleet, "client"), host(fleet, "server"))


def test_a_new_mtu_reaches_a_switch_that_forwards(fleet):
    between_pods(fleet)
    for name in ("in", "out"):
        fleet.patch(name, kinds.LINK, spec={"mtu": 3000})
    joined(fleet, "in", "out", saying="MTU 3000")
    with wires(fleet, "a", "b") as (a, b):
        assert len(exchange(a, ethernet(bytes(3000 - TAIL)), [b])[0]) == 14 + 3000 - TAIL
    assert traffic_of(fleet)["ports"]["virtual-1"]["sent"] == 1
    for name in ("in", "out"):
        fleet.patch(name, kinds.LINK, spec={"mtu": 68})
    joined(fleet, "in", "out", saying="MTU 68")
    with wires(fleet, "a", "b") as (a, b):
        assert exchange(a, ethernet(bytes(68 - TAIL)), [b])
