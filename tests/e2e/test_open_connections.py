"""A TCP connection through a stateful firewall, whose entries a controller gave, outlasts an edit and a drain."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import pytest
from finsy import Action, Match, P4TableEntry

from p4fleet_cli.local import network
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, T4P4S, edit, needs_bmv2, needs_t4p4s
from tests.e2e.links import VIRTUAL, host, interface, joined, link, port
from tests.e2e.sequence import SWX, warnings
from tests.e2e.streams import connected
from tests.e2e.test_moves import start_on, straightened
from tests.e2e.test_p4runtime import session

TUTORIALS = os.environ.get("P4_TUTORIALS")
needs_tutorials = pytest.mark.skipif(not TUTORIALS, reason="needs the P4 tutorials: set P4_TUTORIALS")
PODS = ("inside", "outside")
ADDRESSES, MACS = ("10.0.0.1", "10.0.0.2"), ("02:00:00:00:01:01", "02:00:00:00:01:02")


def firewall_for(command):
    if command == SWX:
        allowed = P4TableEntry("servers", match=Match(dstAddr=ADDRESSES[1]), action=Action("allow"))
        return (EXAMPLES / "connections/psa.spec").read_text(), [allowed]
    entries = []
    for n in range(2):
        route, ports = (
            Action("ipv4_forward", dstAddr=MACS[n], port=n),
            Match(ingress_port=n, egress_spec=1 - n),
        )
        entries.append(P4TableEntry("ipv4_lpm", match=Match(dstAddr=f"{ADDRESSES[n]}/32"), action=route))
        entries.append(P4TableEntry("check_ports", match=ports, action=Action("set_direction", dir=n)))
    return Path(TUTORIALS, "exercises/firewall/solution/firewall.p4").read_text(), entries


@contextmanager
def iperf3(pod, *options):
    line = [
        *network.inside(pod.namespace),
        "iperf3",
        "--forceflush",
        "--interval=0.2",
        "--format=k",
        *options,
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout
        finally:
            process.kill()


def flows(report):
    """Waits until the server has had data in three intervals that are yet to begin."""
    os.set_blocking(report.fileno(), False)
    report.buffer.raw.readall()
    os.set_blocking(report.fileno(), True)
    busy = (
        line
        for line, _ in zip(report, range(150), strict=False)
        if "Kbits/sec" in line and " 0.00 Kbits" not in line
    )
    return len(list(islice(busy, 4))) == 4


def check_connection(kube, command, node, pod_host, seconds=180):
    """The pods `inside` and `outside` are on another node than this. `pod_host` gives each once it has its link."""
    text, entries = firewall_for(command)
    start_on(kube, node, text=text, compilerCommand=command, **VIRTUAL)
    for n, pod in enumerate(PODS):
        other = {"address": ADDRESSES[1 - n], "mac": MACS[1 - n]}
        link(
            kube, pod, interface(pod, address=f"{ADDRESSES[n]}/24", mac=MACS[n], neighbours=[other]), port(n)
        )
    joined(kube, *PODS)
    with connected(kube, "stamp") as address:
        session(address, lambda switch: switch.insert(entries))
    with iperf3(pod_host("outside"), "--server", "--one-off", "--idle-timeout=30") as report:
        next(line for line in report if "listening" in line)
        with iperf3(pod_host("inside"), "--client", ADDRESSES[1], "--time=0", "--bitrate=1M", "--length=4K"):
            assert flows(report)
            edit(kube, f"{text}\n// A comment.\n")
            kube.ready()
            assert flows(report)
            kube.kubectl("drain", node, "--ignore-daemonsets", f"--timeout={seconds}s")
            assert kube.get("stamp")["status"]["node"] != node
            straightened(kube)
            assert flows(report)
            assert warnings(kube) == []

            edit(kube, text, stateOnEdit="Reset")  # So it was the registers that let it pass.
            kube.ready()
            idle = (" 0.00 Kbits" in line for line in report)
            assert any(all(islice(idle, 10)) for _ in range(60))


@pytest.mark.skipif(not shutil.which("iperf3"), reason="needs iperf3")
@pytest.mark.parametrize(
    "command",
    [
        SWX,
        *(
            pytest.param(each, marks=[needs, needs_tutorials])
            for each, needs in ((BMV2, needs_bmv2), (T4P4S, needs_t4p4s))
        ),
    ],
)
def test_a_connection_outlasts_an_edit_and_a_drain(fleet, command):
    for pod in PODS:
        fleet.pod(pod, nodeName="node-3")
    check_connection(fleet, command, "node-1", lambda pod: host(fleet, pod))
