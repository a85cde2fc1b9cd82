"""Clients that need an older protobuf than ours, and so a Python of their own: p4runtime-shell and the tutorials'."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from p4fleet_cli import frames
from p4fleet_cli.local import network
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_p4c_dpdk, needs_t4p4s
from tests.e2e.streams import connected
from tests.e2e.wire import exchange

HERE, PYTHON = Path(__file__).parent, os.environ.get("P4RUNTIME_SHELL_PYTHON", "")
TUTORIALS = Path(os.environ.get("P4_TUTORIALS", ""))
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
        assert run("result = [each.msg() == e.msg() for each in TableEntry('dmac').read()]") == "[True]"
        shown = json.loads(fleet.cli("read", "stamp", "-n", fleet.namespace, "-o", "json"))
        assert shown["tables"][0]["entries"][0] == {
            "match": {"hdr.ethernet.dstAddr": "02:00:00:00:00:02"},
            "action": "In.forward",
            "params": {"port": 2},
        }
        assert shown["registers"][0]["cells"] == [{"index": 0, "value": "02:00:00:00:00:01"}]

        run("e.delete()")
        cables[1].send(frame)
        assert received() == str(("01", frame.hex()))
        assert (
            run("result = [each.packet_count for each in CounterEntry('frames').read()][:3]") == "[2, 1, 0]"
        )
        run(f"PacketOut({frame!r}, go_out='1').send()")
        assert frames.waiting([cables[1]], 20) == [frame]


@needs_bmv2
@pytest.mark.skipif(not os.environ.get("P4_TUTORIALS"), reason="needs P4_TUTORIALS")
def test_the_tutorials_controller_builds_its_tunnels_and_can_be_run_twice(fleet, tmp_path):
    exercise = TUTORIALS / "exercises/p4runtime"
    for folder in ("build", "logs"):
        (tmp_path / folder).mkdir()
    outputs = [
        "--p4runtime-files",
        "build/advanced_tunnel.p4.p4info.txtpb",
        "-o",
        "build/advanced_tunnel.json",
    ]
    subprocess.run([BMV2, "--p4v", "16", *outputs, exercise / "advanced_tunnel.p4"], cwd=tmp_path, check=True)
    source = (exercise / "advanced_tunnel.p4").read_text()
    s1, s2 = (
        fleet.deploy(name, source, compilerCommand=BMV2, nodeName="node-1", ports=ports, firstPort=1)
        for name, ports in (("s1", ["p0", "p1"]), ("s2", ["p2", "p3"]))
    )
    controller = exercise / "solution/mycontroller.py"
    environment = os.environ | {"PYTHONPATH": str(TUTORIALS / "utils")}
    with (
        network.joined(fleet.folder.load().nodes["node-1"], "h1", "h3"),
        connected(fleet, "s1", "127.0.0.1:50051"),
        connected(fleet, "s2", "127.0.0.1:50052"),
        fleet.cables(s1) as (h1, _),
        fleet.cables(s2) as (h2, _),
    ):
        for _ in range(2):
            with client("with_device_config.py", controller, cwd=tmp_path, env=environment) as running:
                line_with(running, "Reading tables rules for s2")
                assert "MyIngress.myTunnel_" in line_with(running, "->")
                there, back = (
                    exchange(h1, frames.ipv4("10.0.2.2"), [h2]),
                    exchange(h2, frames.ipv4("10.0.1.1"), [h1]),
                )
                assert (there[0][:6].hex(":"), back[0][:6].hex(":")) == (
                    "08:00:00:00:02:22",
                    "08:00:00:00:01:11",
                )
                line_with(running, "s2 MyIngress.egressTunnelCounter 100: 1 packets")
