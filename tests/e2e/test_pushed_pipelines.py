"""On BMv2, a pipeline that a client pushes runs, or is refused."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import finsy
import pytest

from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, BMV2_STAMP, STAMP, condition, needs_bmv2, stamping
from tests.e2e.streams import connected, user_who_may
from tests.e2e.test_p4runtime import A, B, entry, exit_of, push, session
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of, exchange

pytestmark = needs_bmv2
L2FWD = (EXAMPLES / "l2fwd/v1model.p4").read_text()
FINSY = os.environ.get("FINSY")
needs_finsy = pytest.mark.skipif(not FINSY, reason="needs a checkout of byllyfish/finsy in FINSY")


def compiled(folder, name, text):
    """finsy's options for that program."""
    source, program, p4info = (folder / f"{name}.{ending}" for ending in ("p4", "json", "p4info.txt"))
    source.write_text(text)
    subprocess.run(
        [BMV2, source, "-o", program, "--p4runtime-files", p4info], check=True, capture_output=True
    )
    return {"p4info": p4info, "p4blob": program}


def test_another_program_is_swapped_in_and_lasts_until_the_next_edit(fleet, tmp_path):
    program = fleet.deploy(text=BMV2_STAMP, compilerCommand=BMV2, nodeName="node-1")
    same = compiled(tmp_path, "moved", f"\n\n\n{BMV2_STAMP}")
    other = compiled(tmp_path, "other", stamping(1, BMV2_STAMP))
    broken = json.loads(other["p4blob"].read_text())
    broken["__meta__"]["version"] = [99, 0]
    writer = user_who_may(
        fleet, "writer", tmp_path, ("get", "p4programs", "stamp"), ("update", "p4programs/runtime", "stamp")
    )
    (first,) = fleet.switches("node-1")
    with (
        connected(fleet, "stamp") as address,
        connected(writer, "stamp") as writers,
        fleet.traffic(program) as traffic,
    ):
        push(writers, **same)
        for where, options, said in (
            (writers, other, "the right to update the P4Program"),
            (address, other | {"p4blob": b"garbage"}, "this is no JSON"),
            (address, other | {"p4blob": b"{}"}, "not a program of p4c-bm2-ss's"),
            (address, other | {"p4blob": json.dumps(broken).encode()}, "the pipeline does not run"),
        ):
            with pytest.raises(finsy.P4ClientError, match=said):
                push(where, **options)
        fleet.reason("stamp", "Ready", "Forwarding")
        assert (traffic.stamp(), fleet.switches("node-1")) == (STAMP, [first])

        push(address, **other)
        assert traffic.stamp() == "02:00:00:c0:ff:01" and traffic.gaps() == []
        assert (
            "has pushed"
            in condition(fleet.ready(check=lambda now: now["status"].get("pushed")), "Ready")["message"]
        )
        fleet.kill("agent/node-1")
        fleet.switches("node-1")[0].kill()
        fleet.local("start", "agent/node-1")
        fleet.ready(check=lambda now: now["status"]["restartCount"] == 1)
        assert traffic.stamp() == "02:00:00:c0:ff:01"

        fleet.patch("stamp", spec={"cpuPort": 255})
        assert "pushed" not in fleet.ready()["status"] and traffic.stamp() == STAMP


def test_a_compiled_json_runs_with_entries(fleet, tmp_path):
    program = compiled(tmp_path, "l2", L2FWD)["p4blob"]
    (entries := tmp_path / "entries").write_text(f"table_add dmac forward {A} => 1")
    fleet.cli("run", str(program), "--entries", str(entries), "-n", fleet.namespace)
    with connected(fleet, "l2") as address, fleet.cables(fleet.ready("l2")) as cables:
        session(address, lambda switch: switch.insert([entry(B, 0)]))
        assert (exit_of(cables, A), exit_of(cables, B)) == ([1], [0])
    fleet.apply("bad", "{", compilerCommand="simple_switch")
    assert "this is no JSON" in fleet.reason("bad", "Compiled", "CompileError")


@contextmanager
def empty_switches(fleet, *addresses, **spec):
    """As `simple_switch_grpc --no-p4` starts them. Yields the cables of the first."""
    with ExitStack() as stack:
        for number, address in enumerate(addresses, 1):
            fleet.apply(
                f"s{number}", source=None, compilerCommand="simple_switch", portCount=3, firstPort=1, **spec
            )
            fleet.reason(f"s{number}", "Ready", "WaitingForPipeline")
            stack.enter_context(connected(fleet, f"s{number}", address))
        yield stack.enter_context(fleet.cables(fleet.get("s1")))


def test_with_no_source_it_waits_for_a_push_and_keeps_that_through_an_edit(fleet, tmp_path):
    with empty_switches(fleet, "127.0.0.1:50011") as cables:
        session(
            "127.0.0.1:50011", lambda switch: switch.insert([entry(A, 2)]), **compiled(tmp_path, "l2", L2FWD)
        )
        assert exit_of(cables, A) == [1]
        fleet.patch("s1", spec={"cpuPort": 255})
        assert fleet.ready("s1")["status"]["pushed"] and exit_of(cables, A) == [1]


@needs_finsy
def test_finsys_simple_demo_routes(fleet):
    with empty_switches(fleet, "127.0.0.1:50001") as cables:
        subprocess.run([sys.executable, "-B", f"{FINSY}/examples/simple/demo.py"], check=True, timeout=60)
        frame, port = exchange(cables[0], frames.ipv4("10.0.2.10"), cables)
        assert (frame[:12].hex(), frame[22], port) == ("000000000002000000aabbcc", 63, 1)


@contextmanager
def demo_on_three_switches(fleet, script):
    addresses = (f"127.0.0.1:{50001 + n}" for n in range(3))
    with (
        empty_switches(fleet, *addresses, cpuPort=255) as cables,
        subprocess.Popen(
            [sys.executable, "-uB", Path(FINSY, "examples", script)], stderr=subprocess.PIPE, text=True
        ) as demo,
    ):

        def exits(cable, source, to):
            frame = frames.ethernet(frames.ipv4("10.0.0.2")[14:], to, source, 0x0800)
            return sorted(each for _, each in copies_of(cables[cable], frame, cables))

        try:
            yield exits, demo.stderr
        finally:
            demo.kill()


@needs_finsy
def test_finsys_hello_demo_floods_and_sees_each_frame(fleet):
    with demo_on_three_switches(fleet, "hello/demo1.py") as (exits, said):
        until(lambda: exits(0, A, B) == [1, 2])
        assert any("PacketIn" in line and "'ingress_port': 1" in line for line in said)


@needs_finsy
def test_finsys_l2_switch_demo_learns_addresses(fleet):
    with demo_on_three_switches(fleet, "l2_switch/demo.py") as (exits, _):
        until(lambda: exits(0, A, B) == [1, 2])
        until(lambda: exits(1, B, A) == [0])
        assert until(lambda: exits(0, A, B) == [1])
