"""From kubectl apply to frames on the wire, on the SWX pipeline."""

import csv
import json
import time
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import PSA, SPEC, STAMP, Refused, condition, needs_p4c_dpdk, stamping
from tests.e2e.waiting import until
from tests.e2e.wire import exchange, stamp_through


def test_an_applied_program_forwards_and_kubectl_shows_it(fleet):
    fleet.kubectl("apply", "-f", EXAMPLES / "stamp/swx.yaml")
    fleet.kubectl("wait", "--for=condition=Ready", "p4/stamp")
    program = fleet.get("stamp")

    assert fleet.stamp_of(program) == STAMP
    header, row = (line.split() for line in fleet.kubectl("get", "p4").splitlines())
    assert header == ["NAME", "PHASE", "NODE", "LATENCY", "AGE"]
    assert row[:3] == ["stamp", "Running", program["status"]["node"]]
    assert "CPUs that the switch gets" in fleet.kubectl("explain", "p4.spec.resources.cores")
    for reason in ("Scheduled", "Compiled", "Forwarding"):
        assert fleet.event("stamp", reason)["type"] == "Normal"


def test_the_phases_add_up_and_lie_within_the_clients_stopwatch(fleet):
    started = time.monotonic()
    latency = fleet.deploy()["status"]["latency"]
    elapsed_ms = (time.monotonic() - started) * 1000

    phases = [latency[f"{phase}Ms"] for phase in ("schedule", "dispatch", "compile", "launch")]
    assert min(phases) > 0
    assert sum(phases) == pytest.approx(latency["totalMs"], abs=0.1)
    assert latency["totalMs"] < elapsed_ms
    assert latency["cacheHit"] is False


def test_deleting_returns_with_the_switch_gone_and_the_next_deploy_is_cached(fleet):
    node = fleet.deploy()["status"]["node"]
    fleet.kubectl("delete", "p4", "stamp")
    assert fleet.switches(node) == []

    again = fleet.deploy("other-name", nodeName=node)
    assert again["status"]["latency"]["cacheHit"] is True
    assert fleet.stamp_of(again) == STAMP


def test_two_programs_on_a_node_get_their_own_ports_and_cpus(fleet):
    fleet.apply("a", stamping(1), nodeName="node-2")
    fleet.apply("b", stamping(2), nodeName="node-2")
    a, b = fleet.ready("a"), fleet.ready("b")

    assert sorted(a["status"]["ports"] + b["status"]["ports"]) == ["p0", "p1", "p2", "p3"]
    assert (fleet.stamp_of(a), fleet.stamp_of(b)) == ("02:00:00:c0:ff:01", "02:00:00:c0:ff:02")
    pinned = sorted(switch.cpu_affinity() for switch in fleet.switches("node-2"))
    assert pinned == sorted([a["status"]["cpus"], b["status"]["cpus"]])
    assert pinned[0] != pinned[1]


def test_two_cores_forward_every_flow_and_three_named_ports_keep_their_order(fleet):
    program = fleet.deploy(resources={"cores": 2}, ports=["p3", "p1", "p0"])

    assert len(program["status"]["cpus"]) == 2
    with fleet.cables(program) as (first, second, third):
        for flow in range(32):
            assert exchange(first, frames.ipv4(f"10.0.1.{flow}"), [second])
        third.send(frames.ethernet(b"to port 3, which is not there"))
        assert stamp_through(second, first) == STAMP


def test_programs_spread_over_empty_nodes_then_wait_with_reasons_until_there_is_room(fleet):
    nodes = [fleet.deploy(f"full-{n}", portCount=4)["status"]["node"] for n in range(3)]
    assert sorted(nodes) == ["node-1", "node-2", "node-3"]

    fleet.apply("late", annotations={"p4fleet.io/node-regex": "node-[12]"})
    message = fleet.reason("late", "Scheduled", "Unschedulable")
    assert message == '0/3 nodes are available: 1 does not match regex "node-[12]", 2 have no free port.'
    assert fleet.get("late")["status"]["phase"] == "Pending"

    fleet.delete(f"full-{nodes.index('node-2')}")
    assert fleet.ready("late")["status"]["node"] == "node-2"


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"ports": ["eth7"]}, "3 have no port eth7"),
        ({"compilerCommand": "rm -rf /"}, "3 have no compiler rm"),
        ({"resources": {"cores": 128}}, "3 have too few free cores"),
        ({"resources": {"memory": "1Ti"}}, "3 have insufficient memory"),
        ({"resources": {"hugepages": "1Ti"}}, "3 have insufficient hugepages-2Mi"),
        ({"nodeName": "node-9"}, '3 are not "node-9"'),
    ],
)
def test_what_no_node_has_is_named(fleet, spec, said):
    fleet.apply(**spec)
    assert said in fleet.reason("stamp", "Scheduled", "Unschedulable")


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"source": {"inline": "x", "nodePath": "a.p4"}}, "exactly one of"),
        ({"source": {"inline": "x", "configMapRef": {"name": "a", "key": "b"}}}, "exactly one of"),
        ({"source": {"nodePath": "a.p4", "configMapRef": {"name": "a", "key": "b"}}}, "exactly one of"),
        ({"source": {}}, "exactly one of"),
        ({"source": None}, "give either source or"),
        ({"source": {"nodePath": "../a.p4"}}, "must be relative"),
        ({"source": {"nodePath": "/etc/a.p4"}}, "must be relative"),
        ({"ports": ["p0"], "portCount": 1}, "not both"),
        ({"ports": ["p0", "p0"]}, "Duplicate"),
        ({"portCount": 17}, "less than or equal to 16"),
        ({"resources": {"memory": "512m"}}, "at least 64Mi"),
        ({"resources": {"memory": "lots"}}, "at least 64Mi"),
        ({"resources": {"hugepages": 512}}, "bytes, not pages"),
        ({"compilerCommand": "x" * 5000}, "Too long"),
        ({"source": {"inline": "x" * 1_100_000}}, "Too long"),
        ({"nodename": "node-1"}, "unknown field"),
    ],
)
def test_the_api_server_refuses_a_bad_spec_in_plain_words(fleet, spec, said):
    with pytest.raises(Refused, match=said):
        fleet.apply(**spec)


def test_a_compile_error_names_file_and_line_and_waits_for_a_new_source(fleet):
    broken = SPEC.replace("bit<16> etherType", "bit<16>")
    fleet.create(kinds.CONFIG_MAP, "code", data={"mine.spec": broken})
    fleet.apply(source={"configMapRef": {"name": "code", "key": "mine.spec"}})

    assert fleet.reason("stamp", "Compiled", "CompileError").startswith("mine.spec(5): error: ")
    assert fleet.get("stamp")["status"]["phase"] == "Failed"
    log = fleet.cli("logs", "stamp", "-n", fleet.namespace)
    fleet.patch("stamp", spec={"tolerations": [{"operator": "Exists"}]})
    fleet.wait("stamp", lambda program: program["status"]["observedGeneration"] == 2)
    assert fleet.cli("-n", fleet.namespace, "logs", "stamp") == log

    fleet.patch("code", kinds.CONFIG_MAP, data={"mine.spec": SPEC})
    assert fleet.stamp_of(fleet.ready()) == STAMP


def test_a_config_map_that_arrives_later_is_picked_up(fleet):
    fleet.apply(source={"configMapRef": {"name": "code", "key": "main.spec"}})
    assert 'no ConfigMap "code"' in fleet.reason("stamp", "Compiled", "ConfigMapMissing")

    fleet.create(kinds.CONFIG_MAP, "code", data={"other.spec": SPEC})
    fleet.wait(
        "stamp", lambda p: 'no key "main.spec", only: other.spec' in condition(p, "Compiled")["message"]
    )
    fleet.patch("code", kinds.CONFIG_MAP, data={"main.spec": SPEC})
    assert fleet.stamp_of(fleet.ready()) == STAMP


def test_a_source_on_the_node_runs(fleet, source_root):
    (source_root / "on-node.spec").write_text(stamping(7))
    assert fleet.stamp_of(fleet.deploy(source={"nodePath": "on-node.spec"})) == "02:00:00:c0:ff:07"


def test_a_refused_option_is_named(fleet):
    fleet.apply(compilerCommand="p4fleet-swxc -fplugin=evil.so")
    assert '"-fplugin=evil.so" is not allowed' in fleet.reason("stamp", "Compiled", "CommandRefused")
    assert "CommandRefused" in fleet.cli("status", "-n", fleet.namespace)


def test_ready_follows_the_carrier(fleet):
    program = fleet.deploy(ports=["p0", "p1"], nodeName="node-1")
    fleet.local("exec", "node-1", "--", "ip", "link", "set", "h1", "down")
    try:
        assert "no carrier on p1" in fleet.reason("stamp", "Ready", "NoCarrier")
    finally:
        fleet.local("exec", "node-1", "--", "ip", "link", "set", "h1", "up")
    assert fleet.ready()["status"]["latency"] == program["status"]["latency"]
    assert fleet.stamp_of(program) == STAMP


def test_the_admins_ports_override_the_flags_and_a_missing_one_is_reported(fleet):
    fleet.patch(
        "node-3",
        kinds.P4NODE,
        spec={"ports": [{"name": name} for name in ("p2", "p3", "eth7", "lo", "0000:99:00.0")]},
    )
    try:
        report = fleet.wait("node-3", lambda node: node["status"]["ports"] == ["p2", "p3"], kinds.P4NODE)[
            "status"
        ]
        assert [problem.split(";")[0] for problem in report["problems"]] == [
            "port eth7: there is no such interface",
            "port lo: it carries the node's own address, so p4fleet leaves it alone",
            "port 0000:99:00.0: there is no such PCI device",
        ]
        doctor = fleet.cli("doctor", "--node", "node-3", check=False)
        assert doctor.returncode == 1 and "port eth7" in doctor.stdout
        assert fleet.deploy(nodeName="node-3")["status"]["ports"] == ["p2", "p3"]
    finally:
        fleet.patch("node-3", kinds.P4NODE, spec={"ports": None})
        fleet.wait("node-3", lambda node: len(node["status"]["ports"]) == 4, kinds.P4NODE)


def test_a_suspended_program_is_compiled_and_resumes_from_the_cache(fleet):
    fleet.apply(suspend=True)
    node = fleet.wait("stamp", lambda program: program.get("status", {}).get("phase") == "Suspended")[
        "status"
    ]["node"]
    assert fleet.switches(node) == []

    fleet.patch("stamp", spec={"suspend": False})
    program = fleet.ready()
    assert program["status"]["latency"]["cacheHit"] is True
    assert fleet.stamp_of(program) == STAMP

    fleet.patch("stamp", spec={"suspend": True})
    fleet.reason("stamp", "Ready", "Suspended")
    assert fleet.switches(node) == []


def test_equal_programs_applied_together_compile_once(fleet):
    for name in "ab":
        fleet.apply(name, nodeName="node-1")
    assert sorted(fleet.ready(name)["status"]["latency"]["cacheHit"] for name in "ab") == [False, True]


def test_equal_programs_that_do_not_compile_share_one_try_and_its_log(fleet):
    slow = (
        "p4fleet-swxc -wrapper 'sh,-c,until [ -e /scratch/go ]; do sleep 0.05; done; date +error:%N; exit 1'"
    )
    for name in "ab":
        fleet.apply(name, compilerCommand=slow, nodeName="node-1")
        fleet.reason(name, "Compiled", "Compiling")
    until((scratch := fleet.folder.agent_state("node-1") / "scratch" / fleet.namespace).exists)
    (scratch / "go").touch()
    (said,) = {fleet.reason(name, "Compiled", "CompileError") for name in "ab"}
    assert all(said in fleet.cli("logs", name, "-n", fleet.namespace) for name in "ab")


def test_the_agent_serves_its_latencies_across_a_restart(fleet):
    status = fleet.deploy(nodeName="node-1")["status"]
    assert (
        'p4fleet_deploy_seconds_bucket{cache_hit="false",le="0.25",phase="launch"}'
        in fleet.fetch("agent/node-1", "/metrics").text
    )
    fleet.local("stop", "agent/node-1")
    fleet.local("start", "agent/node-1")

    latency = fleet.fetch("agent/node-1", "/latency").json()
    assert (
        latency["count"] == len(latency["deploys"])
        and latency["p50Ms"] <= latency["p95Ms"] <= latency["p99Ms"]
    )
    assert (
        latency["deploys"][-1].items()
        >= {"namespace": fleet.namespace, "name": "stamp", **status["latency"]}.items()
    )
    rows = list(csv.DictReader(fleet.fetch("agent/node-1", "/latency?format=csv").text.splitlines()))
    assert float(rows[-1]["totalMs"]) == status["latency"]["totalMs"]
    assert [(each["name"], each["phase"]) for each in fleet.fetch("agent/node-1", "/programs").json()] == [
        ("stamp", "Running")
    ]
    assert fleet.fetch("agent/node-2", "/programs").json() == []


def test_logs_show_the_lines_as_run_and_status_speaks_json(fleet):
    fleet.deploy()
    log = fleet.cli("logs", "stamp", "-n", fleet.namespace)
    assert "p4fleet-swxc /source/spec.source.inline.spec" in log and "--vdev net_null0" in log
    assert "forwarding on lcore 0" in log
    until(lambda: not fleet.list(kinds.REQUEST))

    status = json.loads(fleet.cli("status", "-n", fleet.namespace, "-o", "json"))
    assert [program["phase"] for program in status["programs"]] == ["Running"]
    missing = fleet.cli("logs", "nothing", check=False)
    assert missing.returncode == 1 and 'no P4Program "nothing"' in missing.stderr


def test_the_swx_switch_sleeps_while_no_frame_comes(fleet):
    program = fleet.deploy()
    (switch,) = fleet.switches(program["status"]["node"])
    until(lambda: "poll" in Path(f"/proc/{switch.pid}/wchan").read_text())
    assert fleet.stamp_of(program) == STAMP


@needs_p4c_dpdk
def test_p4c_dpdk_compiles_a_config_map_with_includes(fleet):
    files = {"main.p4": '#include "stamp.p4"\n', "stamp.p4": PSA.replace("0x020000C0FFEE", "ADDRESS")}
    fleet.create(kinds.CONFIG_MAP, "code", data=files)
    source = {"configMapRef": {"name": "code", "key": "main.p4"}}
    program = fleet.deploy(source=source, compilerCommand="p4c-dpdk --arch psa -D ADDRESS=0x020000C0FF09")
    assert fleet.stamp_of(program) == "02:00:00:c0:ff:09"

    fleet.patch(
        "code", kinds.CONFIG_MAP, data={"stamp.p4": PSA.replace("hdr.ethernet.srcAddr", "hdr.nothing")}
    )
    assert fleet.reason("stamp", "Compiled", "CompileError").startswith("stamp.p4(26): ")
