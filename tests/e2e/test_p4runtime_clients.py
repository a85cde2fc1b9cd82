"""Clients that need an older protobuf than ours, and so a Python of their own: p4runtime-shell and the tutorials'."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from p4fleet_cli import frames
from p4fleet_cli.local.hosts import arrives_whole
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_p4c_dpdk, needs_t4p4s
from tests.e2e.networks import TUTORIALS, bring_up, needs_tutorials, on_two_small_nodes, ping, solved
from tests.e2e.streams import connected
from tests.e2e.waiting import until
from tests.e2e.wire import exchange

HERE, PYTHON = Path(__file__).parent, os.environ.get("P4RUNTIME_SHELL_PYTHON", "")
pytestmark = pytest.mark.skipif(not PYTHON, reason="needs p4runtime-shell: set P4RUNTIME_SHELL_PYTHON")


@contextmanager
def client(script, *arguments, **options):
    line = [PYTHON, "-uB", HERE / "clients" / script, *arguments]
    with subprocess.Popen(
        line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def line_with(process, text):
    for line in process.stdout:
        if text in line:
            return line.strip()
        print(line, end="", file=sys.stderr)
    raise AssertionError(f"it ended without saying {text}")


@pytest.mark.parametrize(
    ("command", "file"),
    [
        pytest.param("p4c-dpdk", "controlled_psa.p4", id="swx", marks=needs_p4c_dpdk),
        pytest.param(T4P4S, "controlled.p4", id="t4p4s", marks=needs_t4p4s),
        pytest.param(BMV2, "controlled.p4", id="bmv2", marks=needs_bmv2),
    ],
)
def test_p4runtime_shell_writes_reads_and_exchanges_packets(fleet, command, file):
    program = fleet.deploy(
        text=(HERE / "p4" / file).read_text(), compilerCommand=command, portCount=3, cpuPort=255
    )
    frame = frames.ethernet(b"hello")
    with (
        connected(fleet, "stamp") as address,
        client("with_shell.py", address) as shell,
        fleet.cables(program) as cables,
    ):

        def run(line):
            print(line, file=shell.stdin, flush=True)
            return line_with(shell, "=> ").removeprefix("=> ")

        def received():
            return run(
                "p = client.get_stream_packet('packet', 20).packet; result = p.metadata[0].value.hex(), p.payload.hex()"
            )

        run("e = TableEntry('dmac')(action='forward'); e.match['dstAddr'] = '02:00:00:00:00:02'")
        run("e.action['port'] = '1'; e.insert()")
        assert exchange(cables[0], frame, cables) == (frame, 1)
        run("e.action['port'] = '2'; e.modify()")
        assert exchange(cables[0], frame, cables) == (frame, 2)
        assert (
            run("result = [each.action['port'].value.hex() for each in TableEntry('dmac').read()]")
            == "['02']"
        )
        shown = json.loads(fleet.cli("read", "stamp", "-n", fleet.namespace, "-o", "json"))
        held = shown["tables"][0]["entries"][0]
        assert (list(held["match"].values()), held["params"]) == (["02:00:00:00:00:02"], {"port": 2})
        assert shown["registers"][0]["cells"] == [{"index": 0, "value": "02:00:00:00:00:01"}]

        run("e.delete()")
        cables[1].send(frame)
        assert received() == str(("01", frame.hex()))
        assert (
            run("result = [each.packet_count for each in CounterEntry('frames').read()][:3]") == "[2, 1, 0]"
        )
        run(f"PacketOut({frame!r}, go_out='1').send()")
        assert frames.waiting([cables[1]], 20) == [frame]


@contextmanager
def exercise(fleet, folder, name, program):
    """Its network, and how to run its controller, which knows the switches by these addresses."""
    solved(name, folder)
    for each in ("build", "logs"):
        (folder / each).mkdir()
    outputs = ["--p4runtime-files", "p4info.txt", "-o", f"build/{program}.json"]
    subprocess.run([BMV2, "--p4v", "16", *outputs, f"{program}.p4"], cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": str(TUTORIALS / "utils")}
    with on_two_small_nodes(fleet), ExitStack() as stack:
        hosts = bring_up(fleet, folder / f"{program}.p4", folder / "topology.json", "--command", BMV2)
        for number in (1, 2, 3):
            stack.enter_context(connected(fleet, f"s{number}", f"127.0.0.1:{50050 + number}"))
        assert ping(hosts["h1"], hosts["h2"], 0.5) is None
        line = ("with_device_config.py", "mycontroller.py", "--p4info", "p4info.txt")
        yield hosts, partial(client, *line, cwd=folder, env=environment)


@needs_bmv2
@needs_tutorials
def test_the_p4runtime_exercise_builds_its_tunnels_and_can_be_run_twice(fleet, tmp_path):
    with exercise(fleet, tmp_path, "p4runtime", "advanced_tunnel") as (hosts, controller):
        for is_first in (True, False):
            with controller() as running:
                line_with(running, "Reading tables rules for s2")
                assert "MyIngress.myTunnel_" in line_with(running, "->")
                assert ping(hosts["h1"], hosts["h2"]) == 64
                if is_first:
                    line_with(running, "s2 MyIngress.egressTunnelCounter 100: 1 packets")
                    line_with(running, "s1 MyIngress.egressTunnelCounter 200: 1 packets")
        assert arrives_whole(hosts["h1"], hosts["h2"], bytes(100_000))  # Its longest frames, in a tunnel.


@needs_bmv2
@needs_tutorials
def test_the_flowcache_exercise_adds_a_flow_on_a_packet_in_and_deletes_it_when_idle(fleet, tmp_path):
    if subprocess.run([PYTHON, "-c", "import scapy"], capture_output=True).returncode:
        pytest.skip("needs scapy for the Python of P4RUNTIME_SHELL_PYTHON")

    def flows():
        shown = json.loads(fleet.cli("read", "s1", "flow_cache", "-n", fleet.namespace, "-o", "json"))
        return [entry for entry in shown["tables"][0]["entries"] if "match" in entry]

    with exercise(fleet, tmp_path, "flowcache", "flowcache") as (hosts, controller), controller() as running:
        line_with(running, "SEND_TO_PORT_IN_OPERAND0")
        # The controller says nothing when it is ready. It counts the TTL down only in its entries.
        until(lambda: ping(hosts["h1"], hosts["h2"], 1) == 62)
        assert ": 0 packets" not in line_with(running, "s1 MyIngress.ingressPktOutCounter 2:")
        assert ": 0 packets" not in line_with(running, "s1 MyEgress.egressPktInCounter 2:")
        line_with(running, "Deleted flow_cache entry on s1")
        assert len(flows()) < 2
