"""The P4 tutorials' exercises, each on its own topology across two nodes, with the results that it describes."""

import random
import socket
import struct
from contextlib import suppress

import pytest

from p4fleet_cli.frames import TCP, UDP, ethernet, ipv4
from p4fleet_cli.local.hosts import arrives_whole
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_t4p4s, traffic_of
from tests.e2e.networks import bring_up, needs_tutorials, on_two_small_nodes, ping_all, solved, wire_of
from tests.e2e.waiting import until
from tests.e2e.wire import exchange

pytestmark = needs_tutorials
EVERYONE = "ff:ff:ff:ff:ff:ff"
DATA = random.Random(1).randbytes(200_000)


@pytest.fixture
def start(fleet, tmp_path):
    def run(exercise, topology="topology.json", program=None, command=BMV2):
        folder = solved(exercise, tmp_path)
        return bring_up(
            fleet, folder / (program or f"{exercise}.p4"), folder / topology, "--command", command
        )

    with on_two_small_nodes(fleet):
        yield run


@pytest.mark.parametrize(
    "command",
    [pytest.param(BMV2, id="bmv2", marks=needs_bmv2), pytest.param(T4P4S, id="t4p4s", marks=needs_t4p4s)],
)
def test_basic_lets_all_hosts_ping_each_other_in_both_topologies(start, command):
    ttls = ping_all(start("basic", "pod-topo/topology.json", command=command))
    same_switch = ({"h1", "h2"}, {"h3", "h4"})
    assert len(ttls) == 12
    assert ttls == {pair: 63 if set(pair) in same_switch else 61 for pair in ttls}
    assert list(ping_all(start("basic", "triangle-topo/topology.json", command=command)).values()) == [62] * 6


@needs_bmv2
def test_basic_tunnel_forwards_by_the_tunnel_where_there_is_one(start):
    def packet(to):
        return ipv4(to, 1234, TCP, source="10.0.1.1")[14:]

    hosts = start("basic_tunnel")
    with wire_of(hosts["h1"]) as h1, wire_of(hosts["h2"]) as h2, wire_of(hosts["h3"]) as h3:
        for to, receiver in (("10.0.2.2", 0), ("10.0.3.3", 1)):
            assert exchange(h1, ethernet(packet(to), EVERYONE, kind=0x0800), [h2, h3])[1] == receiver
            to_h2 = ethernet(bytes.fromhex("0800 0002") + packet(to), EVERYONE, kind=0x1212)
            assert exchange(h1, to_h2, [h2, h3]) == (to_h2, 0)


@needs_bmv2
def test_firewall_lets_connections_out_but_none_in(start, fleet):
    hosts = start("firewall", "pod-topo/topology.json", program="basic.p4")
    h1, h2, h3 = hosts["h1"], hosts["h2"], hosts["h3"]
    assert arrives_whole(h1, h2, DATA)
    assert arrives_whole(h1, h3, DATA)
    with h1.open_socket(socket.SOCK_STREAM) as listener, h3.open_socket(socket.SOCK_STREAM) as intruder:
        listener.bind((h1.address, 5001))
        listener.listen()
        intruder.settimeout(1.5)
        with pytest.raises(TimeoutError):
            intruder.connect(listener.getsockname())
    until(lambda: traffic_of(fleet)["dropped"])  # Of s1, the firewall.


@needs_bmv2
def test_source_routing_takes_the_ports_that_the_packet_names(start):
    hosts = start("source_routing")
    with wire_of(hosts["h1"]) as h1, wire_of(hosts["h2"]) as h2:
        for hops, ttl in (("0002 0003 0002 0002 8001", 59), ("0002 8001", 62)):
            sent = ethernet(bytes.fromhex(hops) + ipv4("10.0.2.2", 4321)[14:], EVERYONE, kind=0x1234)
            frame, _ = exchange(h1, sent, [h2])
            assert (frame[12:14].hex(), frame[22]) == ("0800", ttl)


def first_through_a_full_queue(hosts, probe, is_congested):
    """h11 sends h22 more than the slow link takes, as the instructions have iperf do, while h1 probes."""
    with (
        wire_of(hosts["h1"]) as h1,
        wire_of(hosts["h2"]) as h2,
        hosts["h11"].open_socket(socket.SOCK_DGRAM) as h11,
    ):
        at_rest = exchange(h1, probe, [h2])[0]

        def congested():
            for _ in range(400):
                h11.sendto(bytes(150), (hosts["h22"].address, 5001))
            h1.send(probe)
            h2.settimeout(5)
            with suppress(TimeoutError):  # The queue may be so full that it drops the probe.
                while (frame := h2.recv(2000))[23] != UDP:  # h2 answers each probe with ICMP.
                    pass
                return is_congested(frame) and frame

        return at_rest, until(congested)


@needs_bmv2
def test_ecn_marks_a_frame_that_waits_behind_others_for_the_slow_link(start):
    probe = bytearray(ipv4("10.0.2.2", 4321))
    probe[15] = 1
    at_rest, marked = first_through_a_full_queue(start("ecn"), bytes(probe), lambda frame: frame[15] != 1)
    assert (at_rest[15], marked[15]) == (1, 3)


@needs_bmv2
def test_mri_lists_the_switches_with_the_depth_of_their_queues(start):
    def hops(frame):
        return list(struct.iter_unpack("!II", frame[38 : 38 + 8 * frame[37]]))

    plain = ipv4("10.0.2.2", 4321)
    probe = plain[:14] + b"\x46" + plain[15:34] + bytes.fromhex("1f04 0000") + plain[34:]
    at_rest, loaded = first_through_a_full_queue(start("mri"), probe, lambda frame: hops(frame)[1][1] > 10)
    assert hops(at_rest) == [(2, 0), (1, 0)]
    assert [switch for switch, _ in hops(loaded)] == [2, 1]
