"""The solutions of p4lang/tutorials on BMv2, unmodified, with their own entry files and compile line."""

import os
from pathlib import Path

import pytest

from p4fleet_cli.frames import TCP, ethernet, ipv4
from tests.e2e.harness import needs_bmv2
from tests.e2e.wire import copies_of, exchange

EXERCISES = Path(os.environ.get("P4_TUTORIALS", "")) / "exercises"
pytestmark = [needs_bmv2, pytest.mark.skipif(not os.environ.get("P4_TUTORIALS"), reason="needs P4_TUTORIALS")]


def cables_of(fleet, name, folder="."):
    """Cable 0 is on the program's port 1."""
    line = (
        f"p4c-bm2-ss --p4v 16 --p4runtime-files build/{name}.p4.p4info.txtpb -o build/{name}.json {name}.p4"
    )
    fleet.cli(
        *("run", str(EXERCISES / name / f"solution/{name}.p4"), "--command", line, "--name", "s1"),
        *("--entries", str(EXERCISES / name / folder / "s1-runtime.json"), "-n", fleet.namespace),
        *("--ports", "p0,p1,p2,p3", "--first-port", "1"),
    )
    return fleet.cables(fleet.get("s1"))


def test_multicast_floods_all_ports_of_the_group_but_the_first(fleet):
    with cables_of(fleet, "multicast", "sig-topo") as cables:
        for to, exits in (("ff:ff:ff:ff:ff:ff", [1, 2]), ("08:00:00:00:04:44", [3])):
            frame = ethernet(b"", to=to)
            assert sorted(copies_of(cables[0], frame, cables)) == [(frame, each) for each in exits]


def test_load_balance_spreads_flows_and_mends_the_checksum(fleet):
    with cables_of(fleet, "load_balance") as cables:
        came = [
            exchange(cables[0], ipv4("10.0.0.1", port, TCP, source="10.0.1.1"), cables) for port in range(8)
        ]
    assert {(frame[14:34], cable) for frame, cable in came} == {
        (ipv4(f"10.0.{n}.{n}", 0, TCP, ttl=63, source="10.0.1.1")[14:34], n - 1) for n in (2, 3)
    }


def test_mri_adds_its_switch_to_the_trace(fleet):
    plain = ipv4("10.0.2.2")
    traced = plain[:14] + b"\x46" + plain[15:34] + bytes([31, 4, 0, 0]) + plain[34:]
    with cables_of(fleet, "mri") as cables:
        frame, cable = exchange(cables[0], traced, cables)
    assert (cable, frame[14], frame[34:46].hex(), frame[46:]) == (
        2,
        0x48,
        "1f0c00010000000100000000",
        plain[34:],
    )
