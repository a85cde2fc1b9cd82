"""Programs and entry files of p4lang/tutorials, unmodified. P4_TUTORIALS names a checkout."""

import os
import random
from pathlib import Path

import pytest

from p4fleet_cli.local import hosts
from tests.e2e.harness import T4P4S, needs_t4p4s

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


@needs_t4p4s
def test_basic_routes_ping_and_tcp(fleet):
    basic = EXERCISES / "basic"
    fleet.cli(
        *("run", str(basic / "solution/basic.p4"), "--command", T4P4S, "-n", fleet.namespace),
        *(
            "--entries",
            str(basic / "pod-topo/s1-runtime.json"),
            "--ports",
            "p0,p1,p2,p3",
            "--first-port",
            "1",
        ),
    )
    wiring = fleet.folder.load().nodes[fleet.get("basic")["status"]["node"]]
    with host(wiring, 1) as one, host(wiring, 2) as two:
        assert "ttl=63" in one.run("ping", "-c", "1", "-w", "20", two.address).stdout
        assert hosts.arrives_whole(one, two, random.Random(1).randbytes(2 << 20))
