"""The SWX switch with several cores, sizes that DPDK cannot hold, and the example of a load balancer."""

import socket
import struct

import pytest

from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import SPEC, needs_p4c_dpdk
from tests.e2e.psa import program
from tests.e2e.wire import exchange

# Each writes how many frames it has seen into the source address.
COUNTING = {
    "p4fleet-swxc": SPEC.replace("apply {", "regarray seen size 1 initval 0\napply {").replace(
        "mov h.ethernet.srcAddr 0x20000c0ffee",
        "regrd h.ethernet.srcAddr seen 0\nadd h.ethernet.srcAddr 1\nregwr seen 0 h.ethernet.srcAddr",
    ),
    "p4c-dpdk": program(
        declare="Register<bit<48>, bit<1>>(1) seen;",
        ingress="hdr.ethernet.src = seen.read(0) + 1; seen.write(0, hdr.ethernet.src);",
    ),
}


@pytest.mark.parametrize("command", ["p4fleet-swxc", pytest.param("p4c-dpdk", marks=needs_p4c_dpdk)])
def test_two_cores_count_in_one_register(fleet, command):
    deployed = fleet.deploy(text=COUNTING[command], compilerCommand=command, resources={"cores": 2})
    counts = []
    with fleet.cables(deployed) as (into, out_of):
        for burst in range(10):
            for flow in range(40):
                into.send(frames.ipv4(f"10.0.{burst}.{flow}"))
            while len(counts) < 40 * (burst + 1):
                came = frames.waiting([out_of], 10)
                assert came is not None
                counts += [int.from_bytes(each[6:12]) for each in came]
    assert sorted(counts) == list(range(1, 401))
    assert "400" in fleet.cli("read", "stamp", "seen", "-n", fleet.namespace)


def test_a_spec_with_a_size_that_would_wrap_is_refused(fleet):
    text = (EXAMPLES / "l2fwd/psa.spec").read_text().replace("size 0x1000", "size 0x100000002")
    fleet.apply(text=text)
    line = text[: text.index("size 0x1")].count("\n") + 1
    message = fleet.reason("stamp", "Compiled", "Unsupported")
    assert "a size of 4294967298" in message and f"(line {line})" in message


def segment(source, to, port, protocol):
    """With right checksums."""
    addresses = socket.inet_aton(source) + socket.inet_aton(to)
    before = struct.pack("!HH", port, 80) + (bytes(12) if protocol == frames.TCP else (26).to_bytes(2))
    after = bytes(24 - len(before))
    total = frames.checksum(addresses + struct.pack("!HH", protocol, 26) + before + after)
    return frames.ipv4(to, protocol=protocol, source=source)[:34] + before + total.to_bytes(2) + after


@needs_p4c_dpdk
def test_the_balancer_spreads_flows_and_keeps_their_checksums_right(fleet):
    fleet.kubectl("apply", "-f", EXAMPLES / "balancer/p4c-dpdk.yaml")
    used = set()
    with fleet.cables(fleet.ready("balancer")) as cables:
        for port in range(1000, 1008):
            for protocol in (frames.TCP, frames.UDP):
                came, exit = exchange(cables[0], segment("10.0.0.1", "10.0.0.100", port, protocol), cables)
                assert came[12:] == segment("10.0.0.1", f"10.0.{exit}.1", port, protocol)[12:]
                used.add(exit)
                came, exit = exchange(
                    cables[exit], segment(f"10.0.{exit}.1", "10.0.0.1", port, protocol), cables
                )
                assert (came[12:], exit) == (segment("10.0.0.100", "10.0.0.1", port, protocol)[12:], 0)
    assert used == {1, 2}
