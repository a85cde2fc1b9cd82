"""BMv2: what only it can do, and what it needs of p4fleet to be a switch like the others."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.frames import ethernet
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Daemon
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import (
    BMV2,
    BMV2_STAMP,
    PSA,
    STAMP,
    V1MODEL,
    Fleet,
    frozen,
    mtus,
    needs_bmv2,
    needs_t4p4s,
    traffic_of,
)
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of, exchange

pytestmark = needs_bmv2
COPIES = (Path(__file__).parent / "p4/copies.p4").read_text()
NORMAL, CLONE, REPLICA = 0, 1, 5  # Values of instance_type.
P4_14 = """
header_type ethernet_t { fields { dstAddr: 48; srcAddr: 48; etherType: 16; } }
header ethernet_t ethernet;
parser start { extract(ethernet); return ingress; }
action stamp(port) {
    modify_field(ethernet.srcAddr, 0x020000C0FFEE);
    modify_field(standard_metadata.egress_spec, port);
}
table ports { reads { standard_metadata.ingress_port: exact; ethernet: valid; } actions { stamp; } }
control ingress { apply(ports); }
"""


def probe(nibble=1, around=0, prefix=0, masked=0, ranged=0, maybe=0, kind=0x88B5):
    fields = (
        bytes([nibble << 2 | around])
        + prefix.to_bytes(16)
        + (masked << 12 | ranged).to_bytes(3)
        + bytes([maybe])
    )
    return ethernet(fields, kind=kind)


def rule(nibble, action, priority=1, match=None, **params):
    """By default it matches a probe, but not the random bytes of other traffic."""
    match = {"$valid$": 1, "nibble": nibble} | (match or {"prefix": "::/64"})
    return {"table": "rules", "match": match, "priority": priority, "action": action, "params": params}


def deploy_copies(fleet, **spec):
    return fleet.deploy(text=COPIES, compilerCommand=BMV2, portCount=4, **spec)


def change(fleet, **spec):
    fleet.patch("stamp", spec=spec)
    fleet.ready()


def copies(cables, nibble):
    """The port, instance_type and egress_rid of each."""
    came = copies_of(cables[0], probe(nibble), cables)
    return sorted((port, frame[9], int.from_bytes(frame[10:12])) for frame, port in came)


@pytest.mark.skipif(not shutil.which("p4c"), reason="needs p4c's driver on the PATH")
def test_compile_lines_work_as_pasted_and_share_one_artifact(fleet):
    pasted = "p4c-bm2-ss --p4v 16 --p4runtime-files build/basic.p4.p4info.txtpb -o build/basic.json basic.p4"
    hits = []
    for command in (pasted, BMV2, "p4c --target bmv2 --arch v1model --std p4-16 -o build basic.p4"):
        program = fleet.deploy(text=BMV2_STAMP, compilerCommand=command, nodeName="node-1")
        assert fleet.stamp_of(program) == STAMP
        hits.append(program["status"]["latency"]["cacheHit"])
        fleet.delete("stamp")
    assert hits[:2] == [False, True]


def test_every_kind_of_match_and_the_highest_priority_wins(fleet):
    network_of = 0x20010DB8 << 96
    entries = [
        rule(1, "forward", 0, {"prefix": "*"}, port=0),
        rule(1, "forward", 1, {"prefix": "2001:db8::/33"}, port=2),
        rule(1, "forward", 2, {"masked": "0x801 &&& 0x80f"}, port=3),
        rule(1, "forward", 3, {"ranged": "255->0x201"}, port=2),
        rule(1, "forward", 65535, {"maybe": 7}, port=1),
        rule(2, "urgent"),
    ]
    cases = [
        ({}, 0),
        ({"around": 0xC3}, 0),
        ({"nibble": 3}, 1),
        ({"nibble": 2}, 1),
        ({"prefix": network_of + 5}, 2),
        ({"prefix": network_of + (1 << 95)}, 0),
        ({"prefix": network_of, "masked": 0xFF1}, 3),
        ({"masked": 0x7F1}, 0),
        *(({"masked": 0x801, "ranged": n}, port) for n, port in ((254, 3), (255, 2), (513, 2), (514, 3))),
        ({"ranged": 300, "maybe": 7}, 1),
        ({"ranged": 300, "maybe": 6}, 2),
    ]
    with fleet.cables(deploy_copies(fleet, tableEntries=entries)) as cables:
        assert [(fields, exchange(cables[0], probe(**fields), cables)[1]) for fields, _ in cases] == cases


def test_groups_and_sessions_follow_the_manifest_and_lose_no_other_frame(fleet):
    replicas = [{"port": 2, "instance": 7}, {"port": 2, "instance": 65535}, {"port": 3, "instance": 7}]
    program = deploy_copies(
        fleet,
        tableEntries=[rule(1, "multicast", group=65535), rule(2, "mirror", session=5)],
        multicastGroups=[{"id": 65535, "replicas": replicas}],
        cloneSessions=[{"id": 5, "ports": [3]}],
    )
    before = fleet.switches(program["status"]["node"])
    with fleet.traffic(program) as traffic, fleet.cables(program) as cables:
        assert copies(cables, 1) == [(2, REPLICA, 7), (2, REPLICA, 65535), (3, REPLICA, 7)]
        assert copies(cables, 2) == [(1, NORMAL, 0), (3, CLONE, 0)]

        groups, sessions = [{"id": 65535, "ports": [0, 3]}], [{"id": 5, "replicas": replicas[1:]}]
        change(fleet, multicastGroups=groups, cloneSessions=sessions)
        assert copies(cables, 1) == [(0, REPLICA, 0), (3, REPLICA, 0)]
        assert copies(cables, 2) == [(1, NORMAL, 0), (2, CLONE, 65535), (3, CLONE, 7)]

        change(fleet, multicastGroups=None, cloneSessions=None)
        assert (copies(cables, 1), copies(cables, 2)) == ([], [(1, NORMAL, 0)])
        assert (traffic.gaps(), fleet.switches(program["status"]["node"])) == ([], before)

    # What went in, less what came out, is no count of drops once frames are copied.
    shown = traffic_of(fleet)
    assert "dropped" not in shown and "pipeline" not in shown["drops"] and shown["ports"]["p3"]["sent"] == 4


def test_groups_and_sessions_from_both_kinds_of_file(fleet, tmp_path):
    commands = """
        table_add rules multicast 1 1 ::/0 0&&&0 0->4095 0&&&0 => 9 0
        table_add rules forward 1 1 ::/0 0&&&0 0->100 0&&&0 => 0 1
        table_add rules mirror 1 2 ::/0 0&&&0 0->4095 0&&&0 => 4 1
        mc_mgrp_create 9
        mc_node_create 6 2 3
        mc_node_associate 9 0
        mirroring_add 4 2
    """
    replicas = [{"egress_port": 3, "instance": 1}]
    default = {"table": "In.rules", "default_action": True, "action_name": "In.multicast"}
    mirror = {"table": "In.rules", "action_name": "In.mirror", "action_params": {"session": 4}, "priority": 1}
    runtime = {
        "table_entries": [
            default | {"action_params": {"group": 2}},
            mirror | {"match": {"hdr.probe.$valid$": 1, "nibble": 2}},
        ],
        "multicast_group_entries": [{"multicast_group_id": 2, "replicas": replicas}],
        "clone_session_entries": [{"clone_session_id": 4, "replicas": replicas}],
    }
    (source := tmp_path / "stamp.p4").write_text(COPIES)
    for text, multicast, clone in (
        (commands, [(2, REPLICA, 6), (3, REPLICA, 6)], (2, CLONE, 0)),
        (json.dumps(runtime), [(3, REPLICA, 1)], (3, CLONE, 1)),
    ):
        (entries := tmp_path / "entries").write_text(text)
        options = ("--command", BMV2, "--entries", str(entries), "--ports", "p0,p1,p2,p3")
        fleet.cli("run", str(source), *options, "-n", fleet.namespace)
        with fleet.cables(fleet.get("stamp")) as cables:
            assert (copies(cables, 1), copies(cables, 2)) == (multicast, [(1, NORMAL, 0), clone])


def test_a_full_table_takes_another_full_set_and_a_refused_write_changes_nothing(fleet):
    program = deploy_copies(fleet, tableEntries=[rule(n, "forward", port=2) for n in range(8)])
    entries = [rule(n, "forward", port=3) for n in range(7, 15)]
    with fleet.cables(program) as cables:

        def exits():
            return [exchange(cables[0], probe(n), cables)[1] for n in (0, 7, 14)]

        change(fleet, tableEntries=entries, multicastGroups=[{"id": 1, "ports": [2]}])
        assert exits() == [1, 3, 3]

        # Each instance takes one of BMv2's 4,096 nodes.
        replicas = [{"egress_port": 0, "instance": n} for n in range(4097)]
        too_many = {"multicast_group_entries": [{"multicast_group_id": 1, "replicas": replicas}]}
        fleet.create(kinds.CONFIG_MAP, "files", data={"s1": json.dumps(too_many)})
        from_file = {"configMapRef": {"name": "files", "key": "s1"}}
        fleet.patch("stamp", spec={"entriesFrom": from_file, "multicastGroups": None, "tableEntries": None})
        status = fleet.wait("stamp", lambda each: each["status"].get("rollback"))["status"]
        assert ": TABLE_FULL" in status["rollback"]["message"]
        assert (exits(), status["restartCount"]) == ([1, 3, 3], 0)


def test_each_drop_that_can_be_told_is_counted(fleet):
    source = BMV2_STAMP.replace(
        "standard_metadata.ingress_port ^ 1", "(bit<9>)hdr.ethernet.etherType"
    ).replace(
        "hdr.ethernet.srcAddr =",
        "if (hdr.ethernet.etherType == 0x201) { truncate(13); }\nhdr.ethernet.srcAddr =",
    )
    with mtus(fleet, p0=9000, h0=9000, p1=2000):
        program = fleet.deploy(text=source, compilerCommand=BMV2, nodeName="node-1", ports=["p0", "p1"])
        (switch,) = fleet.switches("node-1")
        with fleet.cables(program) as (into, out_of):
            for port, size in ((511, 0), (2, 0), (0x201, 0), (1, 2001), (1, 1900)):
                into.send(ethernet(bytes(size), kind=port))
            assert exchange(into, ethernet(b"", kind=1), [out_of])
            with frozen(switch.pid):
                until(lambda: all(thread_state(switch, each.id) == "T" for each in switch.threads()))
                for _ in range(600):
                    into.send(ethernet(b"", kind=1))
        # libpcap rounds the ring up to 514 frames.
        drops = {"pipeline": 2, "ringFull": 86, "tooLong": 1, "tooShort": 1, "portRefused": 1}
        ports = {"p0": {"received": 606, "sent": 0}, "p1": {"received": 0, "sent": 515}}
        expected = {"ports": ports, "dropped": 91, "drops": drops}
        until(lambda: traffic_of(fleet) == expected, what=lambda: traffic_of(fleet))


def thread_state(process, thread):
    return Path(f"/proc/{process.pid}/task/{thread}/stat").read_text().rpartition(") ")[2][0]


def test_a_new_agent_adopts_it_and_it_ends_with_its_channel(fleet):
    program = deploy_copies(fleet, nodeName="node-1", tableEntries=[rule(1, "forward", port=2)])
    (switch,) = fleet.switches("node-1")
    assert (switch.name(), switch.cpu_affinity()) == ("simple_switch", program["status"]["cpus"])
    with fleet.traffic(program) as traffic, fleet.cables(program) as cables:
        fleet.kill("agent/node-1")
        fleet.local("start", "agent/node-1")
        change(fleet, tableEntries=[rule(1, "forward", port=3)])
        assert (copies(cables, 1), traffic.gaps()) == ([(3, NORMAL, 0)], [])
        assert fleet.switches("node-1") == [switch]

    (channel,) = switch.children()
    channel.kill()
    again = fleet.ready(check=lambda each: each["status"]["restartCount"] == 1)
    assert "channel to this switch has ended" in again["status"]["lastExit"]["logTail"]
    with fleet.cables(again) as cables:
        assert copies(cables, 1) == [(3, NORMAL, 0)]


def test_its_log_has_what_the_program_says_and_nothing_for_other_frames(fleet):
    with fleet.cables(deploy_copies(fleet)) as cables:
        before = fleet.cli("logs", "stamp", "-n", fleet.namespace)
        assert exchange(cables[0], probe(), cables) and exchange(cables[0], probe(10, 2, kind=0x10), cables)
    (line,) = fleet.cli("logs", "stamp", "-n", fleet.namespace).removeprefix(before).splitlines()
    assert "p4c-bm2-ss" in before and "the program saw 42" in line


def test_thrift_is_in_no_network_but_its_own_and_so_it_takes_no_direct_port(fleet):
    def listens(pid):
        return ":2382 " in "".join(Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))

    fleet.deploy(text=BMV2_STAMP, compilerCommand=BMV2, nodeName="node-1")
    (switch,) = fleet.switches("node-1")
    assert listens(switch.pid) and not listens(fleet.folder.load().nodes["node-1"].ports.pid)
    addresses = [*network.inside(Daemon(argv=[], pid=switch.pid)), "ip", "-json", "address"]
    links = json.loads(subprocess.run(addresses, check=True, capture_output=True).stdout)
    assert [link["ifname"] for link in links if link["addr_info"]] == ["lo"]
    fleet.delete("stamp")

    fleet.patch("node-1", kinds.P4NODE, spec={"ports": [{"name": "p0"}, {"name": "p1", "direct": True}]})
    try:
        fleet.wait("node-1", lambda each: each["status"]["direct"], kinds.P4NODE)
        fleet.apply(text=BMV2_STAMP, compilerCommand=BMV2, nodeName="node-1")
        assert "p1 is a PCI or direct port" in fleet.reason("stamp", "Ready", "Unsupported")
        assert not fleet.switches("node-1")
        fleet.delete("stamp")
    finally:
        fleet.patch("node-1", kinds.P4NODE, spec={"ports": None})
        fleet.wait("node-1", lambda each: len(each["status"]["ports"]) == network.PORTS, kinds.P4NODE)


def with_statement(statement, declaration=""):
    source = BMV2_STAMP.replace("hdr.ethernet.srcAddr =", f"{statement} hdr.ethernet.srcAddr =")
    return source.replace("struct metadata {}", f"struct metadata {{}} {declaration}")


@pytest.mark.parametrize(
    ("source", "options", "reason", "said"),
    [
        (V1MODEL, "", "Unsupported", "with egress_port instead of egress_spec (stamp.p4:27)"),
        (PSA, "", "Unsupported", "p4c-dpdk"),
        (
            with_statement("own();", "extern void own();"),
            "--emit-externs",
            "Unsupported",
            "extern own (stamp.p4:25)",
        ),
        (
            with_statement(
                "hash(hdr.ethernet.dstAddr, HashAlgorithm.random, 8w0, {hdr.ethernet.srcAddr}, 8w9);"
            ),
            "",
            "Unsupported",
            "HashAlgorithm.random",
        ),
        (with_statement("nothing = 1;"), "", "CompileError", "stamp.p4(25)"),
    ],
    ids=["for t4p4s", "PSA", "extern", "hash", "mistake"],
)
def test_what_it_cannot_run_is_refused_by_name(fleet, source, options, reason, said):
    fleet.apply(text=source, compilerCommand=f"{BMV2} {options}")
    assert said in fleet.reason("stamp", "Compiled", reason)


@needs_t4p4s
@pytest.mark.skipif(
    Path("/proc/sys/vm/overcommit_memory").read_text() == "1\n", reason="this kernel would grant any memory"
)
def test_a_table_that_is_too_large_for_memory_is_named(fleet):
    table = "table big { key = { hdr.ethernet.dstAddr: exact; } actions = { NoAction; } size = 2000000000; }"
    source = with_statement("big.apply();").replace("    apply {\n", f"{table} apply {{", 1)
    fleet.apply(text=source, compilerCommand=BMV2)
    said = fleet.reason("stamp", "Ready", "SwitchExited")
    assert "too large for the node's memory" in said and "big, which is 2,000,000,000" in said


def test_run_takes_bmv2_for_what_t4p4s_refuses_and_says_why(fleet, tmp_path):
    (source := tmp_path / "stamp.p4").write_text(COPIES)
    done = fleet.cli("run", str(source), "-n", fleet.namespace, check=False)
    assert done.returncode == 0 and "Unsupported: " in done.stderr and "Taking BMv2" in done.stderr
    assert fleet.stamp_of(fleet.get("stamp")) == "02:00:00:00:00:00"


def test_run_takes_bmv2_where_no_node_has_t4p4s_and_tells_p4_14_by_its_text(tmp_path, monkeypatch):
    if subprocess.run([BMV2, "--std", "p4-14", "--version"], capture_output=True).returncode:
        pytest.skip("needs a p4c that was built with P4-14")
    monkeypatch.delenv("T4P4S_DIR", raising=False)
    (source := tmp_path / "stamp.p4").write_text(P4_14)
    (entries := tmp_path / "commands.txt").write_text("table_add ports stamp 0 1 => 1")
    with running_cluster(tmp_path / "cluster", 1) as path:
        fleet = Fleet(path)
        done = fleet.cli("run", str(source), "--entries", str(entries), check=False)
        assert "Taking BMv2 (p4c-bm2-ss --std p4-14), as no node has t4p4s.sh" in done.stderr
        assert fleet.stamp_of(fleet.ready()) == STAMP
        assert "BMv2 1." in fleet.cli("doctor", "--node", "node-1")


def test_bench_times_it_beside_a_bare_simple_switch(fleet, tmp_path):
    options = ("--mode", "cached,edit", "--runs", "1", "--baseline", "--load-seconds", "0.2")
    manifest = str(EXAMPLES / "stamp/bmv2.yaml")
    fleet.cli("bench", "deploy", "-f", manifest, "-n", fleet.namespace, "--out", str(tmp_path), *options)
    runs = json.loads((tmp_path / "runs.json").read_text())["runs"]
    assert [(run["system"], run["first_frame_ms"] > 0, run["frames_per_second"] > 0) for run in runs] == [
        ("p4fleet", True, True),
        ("bare", True, True),
    ] * 2
