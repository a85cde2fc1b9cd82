"""A frame leaves as the program wrote it, or is counted as dropped with a reason."""

from contextlib import contextmanager

import psutil
import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.frames import ethernet
from p4fleet_cli.local import network
from tests.e2e import real_traffic
from tests.e2e.harness import (
    BMV2,
    BMV2_STAMP,
    SPEC,
    STAMP,
    T4P4S,
    V1MODEL,
    frozen,
    mtus,
    needs_bmv2,
    needs_t4p4s,
    traffic_of,
)
from tests.e2e.links import TAKING_FILTER
from tests.e2e.waiting import until
from tests.e2e.wire import exchange

PLACE = {"nodeName": "node-1", "ports": ["p0", "p1"]}
SWITCHES = pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("p4fleet-swxc", SPEC, id="swx"),
        pytest.param(T4P4S, V1MODEL, id="t4p4s", marks=needs_t4p4s),
        pytest.param(BMV2, BMV2_STAMP, id="bmv2", marks=needs_bmv2),
    ],
)
EGRESS = "m.psa_ingress_output_metadata_egress_port"
# Each sends a frame to the port that its EtherType names. t4p4s drops on 200.
BY_TYPE = {
    "p4fleet-swxc": SPEC.replace("\temit h", "\tjmpeq LABEL_DROP h.ethernet.etherType 200\n\temit h").replace(
        "xor m.psa_ingress_output_metadata_egress_port 0x1",
        "mov m.psa_ingress_output_metadata_egress_port h.ethernet.etherType",
    ),
    T4P4S: V1MODEL.replace("standard_metadata.ingress_port ^ 1", "(bit<9>)hdr.ethernet.etherType"),
}


@SWITCHES
def test_hosts_with_default_settings_reach_each_other_and_no_frame_is_altered(fleet, command, source):
    with mtus(fleet, p0=9000, p1=9000, h0=9000, h1=9000):
        program = fleet.deploy(text=source, compilerCommand=command, **PLACE)
        with fleet.cables(program) as cables:
            real_traffic.check_frames(*cables, mtu=9000)
    real_traffic.check_hosts(fleet.folder.load().nodes["node-1"], "h0", "h1")


@pytest.mark.parametrize("command", ["p4fleet-swxc", pytest.param(T4P4S, marks=needs_t4p4s)])
def test_each_drop_is_counted_with_its_reason(fleet, command):
    with mtus(fleet, p0=9000, h0=9000, p1=2000):
        program = fleet.deploy(text=BY_TYPE[command], compilerCommand=command, firstPort=1, **PLACE)
        (switch,) = fleet.switches("node-1")
        with fleet.cables(program) as (into, out_of):
            for port, size in ((200, 0), (0, 0), (3, 0), (511, 0), (0xFFFF, 0), (2, 2001), (2, 1900)):
                into.send(ethernet(bytes(size), kind=port))
            assert exchange(into, ethernet(b"", kind=2), [out_of])
            with frozen(switch.pid):
                until(lambda: switch.status() == psutil.STATUS_STOPPED)
                for _ in range(600):
                    into.send(ethernet(b"", kind=200))

        drops = {
            "program": 514,
            "noSuchPort": 4,
            "ringFull": 87,
            "tooLong": 1,
            "tooShort": 0,
            "portRefused": 1,
        }
        ports = {"p0": {"received": 608, "sent": 0}, "p1": {"received": 0, "sent": 1}}
        expected = {"ports": ports, "dropped": 607, "drops": drops}
        until(lambda: traffic_of(fleet) == expected, what=lambda: traffic_of(fleet))
    assert "607 (program 514," in " ".join(fleet.cli("status", "-n", fleet.namespace).split())
    labels = f'namespace="{fleet.namespace}",program="stamp",reason="tooLong"'
    assert f"p4fleet_drops_total{{{labels}}} 1.0" in fleet.fetch("agent/node-1", "/metrics").text
    assert [row["pid"] for row in fleet.fetch("agent/node-1", "/programs").json()] == [switch.pid]


def test_a_port_has_no_gro_while_it_is_held_and_is_as_it_was_afterwards(fleet):
    def state():
        offloads = fleet.on_node("node-1", "ethtool", "-k", "p0")
        qdisc = fleet.on_node("node-1", "tc", "qdisc", "show", "dev", "p0")
        return "generic-receive-offload: on" in offloads, "clsact" in qdisc, bool(fleet.patches("node-1"))

    fleet.on_node("node-1", "ethtool", "-K", "p0", "gro", "on")
    try:
        fleet.deploy(**PLACE)
        assert state() == (False, True, True)
        fleet.delete("stamp")
        until(lambda: state() == (True, False, False), what=state)
    finally:
        fleet.on_node("node-1", "ethtool", "-K", "p0", "gro", "off")


@SWITCHES
def test_a_switch_follows_a_port_that_is_made_again_with_another_mtu(fleet, command, source):
    program = fleet.deploy(text=source, compilerCommand=command, **PLACE)
    wiring = fleet.folder.load().nodes["node-1"]
    before = fleet.switches("node-1")
    with mtus(fleet, p0=4000, h0=4000, p1=1500, h1=1500):
        again = f"link add p1 mtu 4000 type veth peer name h1 mtu 4000 netns {wiring.cables.pid}"
        network.ip(wiring.ports, ["link del p1", again, *network.quietly_up("p1")])
        network.ip(wiring.cables, network.quietly_up("h1"))
        with fleet.cables(program) as (into, out_of):
            until(lambda: exchange(into, ethernet(bytes(3000)), [out_of], seconds=0.2))
            until(lambda: exchange(out_of, ethernet(b""), [into], seconds=0.2))
    assert fleet.switches("node-1") == before


def until_frames_pass(fleet, program):
    with fleet.cables(program) as (into, out_of):
        until(lambda: exchange(into, ethernet(b""), [out_of], seconds=0.2))
        until(lambda: exchange(out_of, ethernet(b""), [into], seconds=0.2))


def lay_bare(wiring, port):
    """As an interface is when it is new: down, and not promiscuous."""
    network.lay_cable(wiring, port, 1500)
    network.ip(wiring.ports, [f"link set {port} down promisc off"])


def test_a_program_with_any_ports_waits_for_those_that_come_back_one_by_one(fleet):
    program, wiring = fleet.deploy(nodeName="node-1"), fleet.folder.load().nodes["node-1"]

    def problems():
        return fleet.get("node-1", kinds.P4NODE)["status"].get("problems", [])

    with frozen(fleet.component("agent/node-1").pid):
        network.ip(wiring.ports, ["link del p0", "link del p1"])
    until(lambda: len(problems()) == 2)
    for port, left in (("p0", 1), ("p1", 0)):
        with frozen(fleet.component("agent/node-1").pid):
            lay_bare(wiring, port)
        until(lambda left=left: len(problems()) == left)
    until_frames_pass(fleet, program)
    assert fleet.ready()["status"]["ports"] == program["status"]["ports"] == ["p0", "p1"]


@pytest.mark.parametrize("damage", ["tc qdisc del dev p0 clsact", "ip link set p0 promisc off"])
def test_what_another_tool_removes_from_a_port_is_put_back(fleet, damage):
    program = fleet.deploy(**PLACE)
    fleet.on_node("node-1", *damage.split())
    until(lambda: "PROMISC" in fleet.on_node("node-1", "ip", "link", "show", "p0"))
    until_frames_pass(fleet, program)


def test_another_tools_filters_stay_and_ours_go_first_or_ready_names_them(fleet):
    def tc(command):
        return fleet.on_node("node-1", "sh", "-c", f"tc {command}")

    program = fleet.deploy(**PLACE)
    try:
        tc(f"qdisc replace dev p0 clsact && tc filter add dev p0 ingress pref 10 {TAKING_FILTER}")
        until_frames_pass(fleet, program)
        tc(f"filter add dev p0 ingress pref 1 {TAKING_FILTER}")
        assert "bpf filter gets the frames of p0 first" in fleet.reason("stamp", "Ready", "Intercepted")
        tc("filter del dev p0 ingress pref 1")
        assert fleet.stamp_of(fleet.ready()) == STAMP
        tc(f"filter add dev p1 egress {TAKING_FILTER}")
        fleet.delete("stamp")
        left = tc("filter show dev p0 ingress"), tc("filter show dev p1 egress")
        assert all("bpf" in each and "u32" not in each for each in left)
    finally:
        tc("qdisc del dev p0 clsact; tc qdisc del dev p1 clsact; true")


@contextmanager
def p0_direct(fleet):
    ports = [{"name": "p0", "direct": True, "deviceArgs": "framecnt=64"}, {"name": "p1"}]
    fleet.patch("node-1", kinds.P4NODE, spec={"ports": ports})
    try:
        fleet.wait(
            "node-1", lambda each: each["status"]["direct"] == {"p0": "the P4Node says so"}, kinds.P4NODE
        )
        yield
    finally:
        fleet.patch("node-1", kinds.P4NODE, spec={"ports": None})
        fleet.wait("node-1", lambda each: len(each["status"]["ports"]) == network.PORTS, kinds.P4NODE)


@pytest.mark.parametrize("port", ["p0", "p1"], ids=["direct", "on the panel"])
def test_a_port_that_was_made_again_while_no_agent_ran_carries_frames(fleet, port):
    with p0_direct(fleet):
        program, wiring = fleet.deploy(**PLACE), fleet.folder.load().nodes["node-1"]
        fleet.kill("agent/node-1")
        network.ip(wiring.ports, [f"link del {port}"])
        lay_bare(wiring, port)
        fleet.local("start", "agent/node-1")
        until_frames_pass(fleet, program)
        fleet.delete("stamp")


def test_a_direct_port_works_beside_one_on_the_panel(fleet):
    with p0_direct(fleet):
        program = fleet.deploy(**PLACE)
        with fleet.cables(program) as cables:
            real_traffic.check_frames(*cables, mtu=1500)
            real_traffic.check_frames(*reversed(cables), mtu=1500)
        assert "mirred" not in fleet.on_node("node-1", "tc", "filter", "show", "dev", "p0", "ingress")
        assert fleet.stamp_of(program) == STAMP
        fleet.patch("stamp", spec={"resources": {"memory": "256Mi"}})
        assert "p0 is a direct port" in fleet.ready()["status"]["stoppedFirst"]
        assert fleet.stamp_of(program) == STAMP
        fleet.delete("stamp")
        assert not fleet.patches("node-1")
