"""t4p4s's own examples, unmodified, and with its own controllers where they have one."""

import os
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.frames import TCP, checksum, ethernet, ipv4, mac
from tests.e2e.harness import T4P4S, condition, needs_t4p4s
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of, exchange

pytestmark = needs_t4p4s
HERE, THERE = "02:00:00:00:00:01", "02:00:00:00:00:02"
PLAIN, TO_TCP = ethernet(b""), ipv4("10.0.0.2", protocol=TCP)
PING = ipv4("10.0.0.2", protocol=1)[:34] + bytes.fromhex("0800 f7ff") + bytes(22)
PINGED = {"ethernet.dstAddr": THERE, "ipv4.dstAddr": "10.0.0.2/32"}
ASKED = ethernet(b"", kind=0x806)[:14] + bytes.fromhex(
    "0001 0800 0604 0001 020000000001 0a000001 000000000000 0a000002"
)
SUM = ethernet(b"P4\x01+" + (40).to_bytes(4) + (2).to_bytes(4), kind=0x1234)


def back(frame):
    return frame[6:12] + frame[:6] + frame[12:]


def mirrored(frame):
    """The example leaves the three flags out of its checksum, which moves all that follows them."""
    addresses = frame[30:34] + frame[26:30]
    summed = frame[14:20] + (int.from_bytes(frame[20:24] + addresses) << 3).to_bytes(12)
    return back(frame[:24] + checksum(summed).to_bytes(2) + addresses + frame[34:])


def entry(table, action, params=None, **match):
    return {"table": table, "match": match, "action": action, "params": params or {}}


# The words after the example's name, its entries, a frame into port 0, and what comes out of which ports.
CASES = {
    "reflector": ("", [], PLAIN, [(back(PLAIN), 0)]),
    "reflector psa": ("model=psa", [], PLAIN, [(back(PLAIN), 0)]),
    "portfwd-fix": ("", [], PLAIN, [(PLAIN, 1)]),
    "calc": ("", [], SUM, [(back(SUM[:26] + (42).to_bytes(4) + SUM[30:]), 0)]),
    "basic-mirror": ("", [], TO_TCP, [(mirrored(TO_TCP), 0)]),
    "firewall": ("", [entry("tcp_dstPort_filter", "drop", dstPort=80)], TO_TCP, [(TO_TCP, 1)]),
    "stateful-firewall": ("", [], PLAIN, [(PLAIN, 1)]),
    "l2switch": ("", [], PLAIN, [(PLAIN, 1), (PLAIN, 2)]),
    "register-example": ("", [entry("dmac", "forward", {"port": 2}, dstAddr=THERE)], PLAIN, [(PLAIN, 2)]),
    "portfwd-gen": ("ctr=off", [entry("t_fwd", "forward", {"port": 2}, ingress_port=0)], PLAIN, [(PLAIN, 2)]),
    "portfwd": ("ctr=off", [entry("t_fwd", "forward", {"port": 2}, ingress_port=0)], PLAIN, [(PLAIN, 2)]),
    "smgw": ("ctr=off", [], PLAIN, [(PLAIN, 1), (PLAIN, 2)]),
    "bng-16": ("ctr=off", [], TO_TCP, [(TO_TCP, 0)]),
    "paxos-coordinator": (
        "",
        [entry("forward_tbl", "forward", {"port": 1}, ingress_port=0)],
        TO_TCP,
        [(TO_TCP, 1)],
    ),
}


def deploy(fleet, name, words="", **spec):
    command = f"./t4p4s.sh :{name} {words if 'model' in words else f'model=v1model {words}'}"
    program = fleet.deploy(source=None, compilerCommand=command, portCount=3, **spec)
    assert "Warning" not in condition(program, "Compiled")["message"]
    return program


@pytest.mark.parametrize("case", CASES)
def test_an_example_forwards(fleet, case):
    words, entries, sent, expected = CASES[case]
    program = deploy(fleet, case.split()[0], words, tableEntries=entries, resources={"memory": "1Gi"})
    with fleet.cables(program) as cables:
        assert sorted(copies_of(cables[0], sent, cables)) == expected


def test_arp_icmp_answers_with_a_header_that_its_deparser_leaves_out(fleet):
    entries = [
        {"table": "icmp_responder", "match": PINGED, "action": "icmp_reply"},
        entry("arp_exact", "arp_reply", {"request_mac": THERE}, tpa="10.0.0.2"),
    ]
    answer = back(
        ASKED[:21] + b"\2" + mac(THERE) + ASKED[38:] + mac(HERE) + ASKED[38:]
    )  # It keeps the asked address.
    pong = back(PING[:26] + PING[30:34] + PING[26:30] + b"\0\0\xff\xff" + PING[38:])
    with fleet.cables(deploy(fleet, "arp-icmp", tableEntries=entries)) as cables:
        assert [exchange(cables[0], each, cables) for each in (ASKED, PING)] == [(answer, 0), (pong, 0)]


def test_an_example_runs_by_node_path(fleet):
    program = fleet.deploy(source={"nodePath": "examples/reflector.p4"}, compilerCommand=T4P4S)
    with fleet.cables(program) as cables:
        assert exchange(cables[1], PLAIN, cables) == (back(PLAIN), 1)


def test_the_p4_14_switch_learns_with_its_controller(fleet):
    with fleet.cables(deploy(fleet, "l2fwd")) as cables:
        assert sorted(copies_of(cables[2], PLAIN, cables)) == [(PLAIN, 0), (PLAIN, 1)]
        until(lambda: copies_of(cables[0], back(PLAIN), cables) == [(back(PLAIN), 2)])


def routed(frame, to, source, example):
    """Some examples leave the checksum as it was."""
    header = frame[14:22] + bytes([frame[22] - 1]) + frame[23:24] + bytes(2) + frame[26:34]
    total = frame[24:26] if example.endswith(("wo-chksm-gen.p4", "offload")) else checksum(header).to_bytes(2)
    return mac(to) + mac(source) + frame[12:14] + header[:10] + total + frame[26:]


@pytest.mark.parametrize("name", ["l3-routing-full", "l3-routing-full-offload"])
def test_the_full_router_gets_its_route_from_its_controller(fleet, name):
    with fleet.cables(deploy(fleet, name, "ctr=l3-routing-full", firstPort=14)) as cables:
        sent = ipv4("10.0.7.7")
        expected = routed(sent, "d2:69:0f:a8:39:9c", "d2:69:0f:00:00:9c", name)
        until(lambda: exchange(cables[0], sent, cables, 1) == (expected, 1))


ROUTES = f"""M {THERE}
N 1 1 02:00:00:00:01:00 02:00:00:00:01:01
N 2 2 02:00:00:00:02:00 02:00:00:00:02:02
E 10.1.0.0 16 1
E 10.1.2.0 24 2
"""


@pytest.mark.parametrize("form", ["l3fwd-{}-chksm-gen.p4", "p4_14/l3fwd-{}-chksm.p4_14"])
@pytest.mark.parametrize("summing", ["with", "wo"])
def test_a_controller_routes_by_all_bytes_of_an_address(fleet, form, summing):
    source = Path(os.environ["T4P4S_DIR"], "examples", form.format(summing))
    fleet.create(kinds.CONFIG_MAP, "router", data={source.name: source.read_text(), "routes": ROUTES})
    program = fleet.deploy(
        source={"configMapRef": {"name": "router", "key": source.name}},
        compilerCommand=f"{T4P4S} ctr=l3fwd ctrcfg=routes",
        portCount=3,
    )
    with fleet.cables(program) as cables:
        for address, port in (("10.1.2.3", 2), ("10.1.3.2", 1)):
            hop = f"02:00:00:00:0{port}:0{port}", f"02:00:00:00:0{port}:00"
            expected = routed(ipv4(address), *hop, source.name), port
            until(lambda to=address, wanted=expected: exchange(cables[0], ipv4(to), cables, 1) == wanted)
        assert exchange(cables[0], ipv4("10.2.2.3"), cables[1:], 0.5) is None
