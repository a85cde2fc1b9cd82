"""Programs and entry files of p4lang/tutorials, unmodified. P4_TUTORIALS names a checkout."""

import os
import random
import re
import struct
from pathlib import Path

import pytest

from p4fleet_cli import frames
from p4fleet_cli.local import hosts
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_t4p4s
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic

EXERCISES = Path(os.environ.get("P4_TUTORIALS", "")) / "exercises"
pytestmark = pytest.mark.skipif(not os.environ.get("P4_TUTORIALS"), reason="needs P4_TUTORIALS")


def host(wiring, n):
    """As in pod-topo/topology.json."""
    cable, gateway = f"h{n - 1}", f"10.0.{n}.{n}0"
    commands = [
        f"link set {cable} address 08:00:00:00:0{n}:{n}{n}",
        f"route add default via {gateway}",
        f"neighbour add {gateway} lladdr 08:00:00:00:0{n}:00 dev {cable}",
    ]
    return hosts.plugged_in(wiring, cable, f"10.0.{n}.{n}/24", commands)


@pytest.mark.parametrize(
    "command", [pytest.param(T4P4S, marks=needs_t4p4s), pytest.param(BMV2, marks=needs_bmv2)]
)
def test_basic_routes_ping_and_tcp_and_loses_no_frame_to_a_swap(fleet, command):
    basic = EXERCISES / "basic"
    fleet.cli(
        *("run", str(basic / "solution/basic.p4"), "--command", command, "-n", fleet.namespace),
        *(
            "--entries",
            str(basic / "pod-topo/s1-runtime.json"),
            "--ports",
            "p0,p1,p2,p3",
            "--first-port",
            "1",
        ),
    )
    node = fleet.get("basic")["status"]["node"]
    wiring = fleet.folder.load().nodes[node]
    with host(wiring, 1) as one, host(wiring, 2) as two:
        assert "ttl=63" in one.run("ping", "-c", "1", "-w", "20", two.address).stdout
        assert hosts.arrives_whole(one, two, random.Random(1).randbytes(2 << 20))

    with (
        fleet.cables(fleet.get("basic")) as cables,
        Traffic(*cables[:2], frames.ipv4(two.address)) as traffic,
    ):
        before = fleet.switches(node)
        fleet.patch("basic", spec={"resources": {"memory": "640Mi"}})
        fleet.ready("basic")
        assert traffic.gaps() == [] and fleet.switches(node) != before


ENTRIES = {
    "basic": "pod-topo/",
    "firewall": "pod-topo/",
    "link_monitor": "pod-topo/",
    "multicast": "sig-topo/",
}
RUN_ON_T4P4S = (
    *("basic", "basic_tunnel", "calc", "firewall", "flowcache", "link_monitor", "load_balance", "multicast"),
    *("p4runtime", "qos", "source_routing"),
)
REFUSED_BY_T4P4S = {"ecn": "standard_metadata.enq_qdepth", "mri": "standard_metadata.deq_qdepth"}
PROBE = 0x0812
# What the controllers of these two would write. A frame of no known flow is cloned to a port that a test can see.
WRITTEN = {
    "flowcache": """
mirroring_add 57 4
table_add flow_cache cached_action 6 10.0.0.1 10.0.2.2 => 2 1 5 08:00:00:00:02:22
table_add flow_cache cached_action 6 10.0.1.1 10.0.3.3 => 3 1 9 08:00:00:00:03:33
""",
    "p4runtime": """
table_add ipv4_lpm myTunnel_ingress 10.0.2.2/32 => 100
table_add myTunnel_exact myTunnel_forward 100 => 2
table_add myTunnel_exact myTunnel_egress 1 => 08:00:00:00:01:11 1
""",
}


def tcp(source, to, ports, flags):
    return frames.ipv4(to, protocol=frames.TCP, source=source)[:34] + struct.pack("!HH9xB12x", *ports, flags)


def bursts():
    """For each solution some of these mean something, and the rest try its other paths. The port counts from 0."""
    inside, outside, syn, ack = "10.0.1.1", "10.0.3.3", 0x02, 0x10
    addresses = (inside, "10.0.2.2", outside, "10.0.4.4", "10.0.0.1", "10.0.2.22", "192.0.2.1")
    routed = [
        frames.ipv4(to, protocol=kind, ttl=ttl)
        for to in addresses
        for kind, ttl in ((6, 64), (17, 1), (1, 0))
    ]
    tunnelled = [
        frames.ethernet(struct.pack("!HH", 0x800, n) + routed[0][14:], kind=0x1212) for n in range(5)
    ]
    sums = [
        frames.ethernet(b"P4\x01" + bytes([each]) + struct.pack("!III", 7, 0xFFFFFFFE, 0), kind=0x1234)
        for each in b"+-&|^*"
    ]
    switched = [
        frames.ethernet(b"", to=to) for to in ("08:00:00:00:01:11", "08:00:00:00:02:22", "ff:ff:ff:ff:ff:ff")
    ]
    hops = [
        frames.ethernet(bytes.fromhex(each) + routed[0][14:], kind=0x1234)
        for each in ("8002", "0003 0002 8001", "0002" * 12)
    ]
    probes = [
        frames.ethernet(bytes.fromhex(each), kind=PROBE)
        for each in ("00 02", "01 8104 00000007 000000000001 000000000002 01 03")
    ]
    flows = [tcp(inside, "10.0.0.1", (port, 80), syn) for port in range(1000, 1016)]
    replies = [tcp(outside, inside, (80, port), ack) for port in (5000, 5001)]
    yield 2, replies + switched
    yield (
        0,
        [
            *routed,
            routed[0][:24],
            *tunnelled,
            *sums,
            *switched,
            *flows,
            *hops,
            *probes,
            tcp(inside, outside, (5000, 80), syn),
        ],
    )
    yield 2, replies


def without_times(frame):
    """link_monitor writes the time of the last probe, and of this one, into the first record of a probe."""
    is_probe = frame[12:14] == PROBE.to_bytes(2)
    return frame[:21] + bytes([any(frame[21:27]), any(frame[27:33])]) + frame[33:] if is_probe else frame


def what_comes_out(fleet, name):
    program = fleet.get(name)
    came, sent = [[] for _ in range(4)], 0

    def counts():
        text = fleet.fetch(f"agent/{program['status']['node']}", "/metrics").text
        found = re.findall(rf'^p4fleet_frames_(in|out)_total.*program="{name}".* (\S+)$', text, re.MULTILINE)
        return [sum(int(float(count)) for way, count in found if way == each) for each in ("in", "out")]

    def is_settled():
        before = counts()
        for cable, frames_ in zip(cables, came, strict=True):
            while (more := frames.waiting([cable], 0)) is not None:
                frames_ += map(without_times, more)
        return before == counts() == [sent, sum(map(len, came))]

    with fleet.cables(program) as cables:
        for port, burst in bursts():
            for frame in burst:
                cables[port].send(frame)
            sent += len(burst)
            until(is_settled, what=counts)
    return came


def run(fleet, solution, name, command, scratch):
    folder = EXERCISES / solution
    entries = folder / f"{ENTRIES.get(solution, '')}s1-runtime.json"
    if solution in WRITTEN:
        (entries := scratch / "commands.txt").write_text(WRITTEN[solution])
    source = "advanced_tunnel.p4" if solution == "p4runtime" else f"solution/{solution}.p4"
    return fleet.cli(
        *(
            "run",
            str(folder / source),
            "--name",
            name,
            "--command",
            command,
            "-n",
            fleet.namespace,
        ),
        *(
            "--ports",
            "p0,p1,p2,p3",
            "--first-port",
            "1",
            *(("--entries", str(entries)) if entries.exists() else ()),
        ),
        check=False,
    )


@needs_t4p4s
@needs_bmv2
@pytest.mark.parametrize("solution", RUN_ON_T4P4S)
def test_a_solution_does_on_t4p4s_what_it_does_on_bmv2(fleet, solution, tmp_path):
    for name, command in (("oracle", "p4c-bm2-ss"), ("subject", T4P4S)):
        done = run(fleet, solution, name, command, tmp_path)
        assert done.returncode == 0, done.stderr
    expected = what_comes_out(fleet, "oracle")
    assert any(expected)
    for seen, wanted in zip(what_comes_out(fleet, "subject"), expected, strict=True):
        assert [each.hex() for each in seen] == [each.hex() for each in wanted]


@needs_t4p4s
@pytest.mark.parametrize(("solution", "construct"), REFUSED_BY_T4P4S.items())
def test_the_other_solutions_are_refused_by_construct(fleet, solution, construct, tmp_path):
    assert run(fleet, solution, "subject", T4P4S, tmp_path).returncode == 1
    assert f"{construct} ({solution}.p4:" in fleet.reason("subject", "Compiled", "Unsupported")
