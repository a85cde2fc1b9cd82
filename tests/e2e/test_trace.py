"""`p4fleet trace`."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from p4fleet_cli.frames import ipv4
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, edit, needs_bmv2
from tests.e2e.networks import bring_up
from tests.e2e.sequence import V1MODEL, assert_unbroken
from tests.e2e.streams import running
from tests.e2e.test_bmv2 import COPIES, probe, rule
from tests.e2e.test_bmv2_tutorials import EXERCISES
from tests.e2e.test_write import write
from tests.e2e.waiting import until

ROUTER = EXAMPLES / "router/v1model.p4"


@contextmanager
def tracing(fleet, *arguments):
    with running(fleet, "trace", *arguments) as process:
        line = process.stderr.readline().decode()
        assert line.startswith("Tracing"), line + process.stderr.read().decode()
        yield process


def traced(fleet, into, *frames, name="stamp"):
    """In the order of the frames."""
    with tracing(fleet, name, "--count", str(len(frames)), "-o", "json") as process:
        for frame in frames:
            into.send(frame)
        hops = sorted(
            map(json.loads, process.communicate(timeout=40)[0].splitlines()), key=lambda each: each["time"]
        )
    assert process.returncode == 0
    return hops


def test_another_switch_says_what_to_do(fleet):
    fleet.deploy()
    refused = fleet.cli("trace", "stamp", "-n", fleet.namespace, check=False)
    assert (
        refused.returncode == 1
        and "--command p4c-bm2-ss" in refused.stderr
        and "Tracing" not in refused.stderr
    )


@needs_bmv2
def test_the_tutorials_planted_mistake_is_found_two_hops_on(fleet, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    (routes := tmp_path / "chain/r2.txt").write_text(routes.read_text().replace("02:02 1", "02:02 7"))
    (topology := tmp_path / "chain/topology.json").write_text(
        topology.read_text().replace("psa.spec", "v1model.p4")
    )
    hosts = bring_up(fleet, ROUTER, topology, "--command", BMV2, on_both_nodes=False)
    with (
        tracing(fleet, "r2", "r1", "--count", "1") as process,
        hosts["office"].open_socket(socket.SOCK_DGRAM) as sender,
    ):
        sender.sendto(b"hello", ("10.0.2.2", 9))
        first, second, _ = process.communicate(timeout=40)[0].decode().split("\n\n")
    assert first.startswith("frame 1: r1, in on port 1 from pod/office: IPv4 10.0.1.2 > 10.0.2.2 UDP")
    assert first.endswith("out of port 2 to r2") and second.startswith(
        "frame 1, hop 2: r2, in on port 0 from r1"
    )
    assert "v1model.p4:38  state ipv4, extracts ipv4" in second
    assert "v1model.p4:54  table In.routes with hdr.ipv4.dstAddr=10.0.2.2: hit, runs In.forward(" in second
    assert "dropped: port 7 does not exist, as the switch has only 0, 1; it was chosen by" in second


@needs_bmv2
@pytest.mark.skipif(not (EXERCISES / "basic").exists(), reason="needs P4_TUTORIALS")
def test_a_students_mistakes_in_basic_are_told_apart(fleet, tmp_path):
    def hop_of(source, to):
        fleet.cli(
            *(
                "run",
                str(source),
                "--command",
                BMV2,
                "--name",
                "s1",
                "--ports",
                "p0,p1,p2,p3",
                "--first-port",
                "1",
            ),
            *("--entries", str(EXERCISES / "basic/pod-topo/s1-runtime.json"), "-n", fleet.namespace),
        )
        with fleet.cables(fleet.get("s1")) as cables:
            (hop,) = traced(fleet, cables[0], ipv4(to), name="s1")
        return hop, "\n".join(step["text"] for step in hop["steps"])

    solution = EXERCISES / "basic/solution/basic.p4"
    (deaf := tmp_path / "basic.p4").write_text(solution.read_text().replace("= 0x800", "= 0x8000"))
    hop, steps = hop_of(EXERCISES / "basic/basic.p4", "10.0.2.2")
    assert hop["states"] == ["start"] and "the parser has not extracted ipv4" in steps
    hop, steps = hop_of(deaf, "10.0.2.2")
    assert "selects on ethernet.etherType = 0x0800" in steps and "if (hdr.ipv4.isValid()) is false" in steps
    assert hop["tables"] == [] and hop["dropped"].startswith(
        "no statement set egress_spec, so it went to port 0"
    )
    hop, steps = hop_of(solution, "10.0.2.3")
    (table,) = hop["tables"]
    assert (table["key"], table["hit"], table["action"]) == (
        {"hdr.ipv4.dstAddr": "10.0.2.3"},
        False,
        "MyIngress.drop",
    )
    assert (hop["program"], hop["port"], hop["out"]) == ("s1", 1, []) and "after a miss" in hop["dropped"]


@needs_bmv2
def test_copies_are_followed_and_a_full_queue_is_named(fleet):
    entries = [rule(1, "multicast", group=1), rule(2, "multicast", group=2), rule(3, "mirror", session=5)]
    copies = {"multicastGroups": [{"id": 1, "ports": [1, 2, 9]}], "cloneSessions": [{"id": 5, "ports": [2]}]}
    program = fleet.deploy(text=COPIES, compilerCommand=BMV2, portCount=3, tableEntries=entries, **copies)
    with fleet.cables(program) as cables:
        flooded, unknown, cloned, logged = traced(
            fleet, cables[0], probe(1), probe(2), probe(3), probe(4, kind=0x10)
        )
        assert [sorted(each["out"]) for each in (flooded, unknown, cloned, logged)] == [
            [1, 2],
            [],
            [1, 2],
            [1],
        ]
        assert (
            unknown["dropped"] == "multicast group 2 has no ports, or does not exist"
            and flooded["dropped"] is None
        )
        assert cloned["states"] == ["start"] and "log_msg: the program saw 16" in str(logged["steps"])

        write(fleet, "set_queue_depth 2\nset_queue_rate 2")
        fates = [each["dropped"] for each in traced(fleet, cables[0], *[probe(4)] * 6)]
        assert fates[0] is None and set(fates) == {None, "the queue of port 1 was full"}
    logs = fleet.cli("logs", "stamp", "-n", fleet.namespace)
    assert "the program saw 16" in logs and "Pipeline" not in logs


@needs_bmv2
def test_a_trace_starts_under_traffic_and_goes_on_through_a_swap_with_every_frame_shown_or_counted(fleet):
    program, hops, missed = fleet.deploy(text=V1MODEL, compilerCommand=BMV2), [], []

    def numbers():
        return sorted(int(each["head"][60:68], 16) for each in hops.copy())

    with (
        fleet.traffic(program) as traffic,
        ThreadPoolExecutor() as pool,
        tracing(fleet, "stamp", "-o", "json") as process,
    ):
        pool.submit(lambda: [hops.append(json.loads(line)) for line in process.stdout])
        pool.submit(lambda: [missed.append(int(line.split()[-1][:-1])) for line in process.stderr])
        until(lambda: hops)
        edit(fleet, f"// Edited.\n{V1MODEL}")
        fleet.ready()
        traffic.flows(200)
        assert_unbroken(traffic)
        until(
            lambda: len(hops) + sum(missed) >= traffic.sent - numbers()[0], what=lambda: (len(hops), missed)
        )
    assert len(set(numbers())) == len(hops) and {tuple(each["out"]) for each in hops} == {(1,)}
    assert (
        len({step["at"] for each in hops for step in each["steps"] if step["text"].startswith("table")}) == 2
    )
