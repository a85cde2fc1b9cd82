"""Table entries and the examples, with real frames on each switch."""

import json
from pathlib import Path

import pytest
import yaml

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from p4fleet_cli.frames import TCP, UDP, ethernet, ipv4
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, PSA, SPEC, STAMP, T4P4S, needs_bmv2, needs_p4c_dpdk, needs_t4p4s, stamping
from tests.e2e.waiting import until
from tests.e2e.wire import exchange

SWITCHES = pytest.mark.parametrize(
    "switch", ["swx", pytest.param("t4p4s", marks=needs_t4p4s), pytest.param("bmv2", marks=needs_bmv2)]
)
A, B = "02:00:00:00:00:01", "02:00:00:00:00:02"


def example(fleet, name, switch):
    if switch == "bmv2":  # It takes the very program that t4p4s does.
        manifest = (EXAMPLES / name / "t4p4s.yaml").read_text().replace(T4P4S, BMV2)
    else:
        manifest = (EXAMPLES / name / f"{switch}.yaml").read_text()
    fleet.kubectl("apply", "-f", "-", stdin=manifest)
    return fleet.ready(name)


def set_entries(fleet, name, entries):
    fleet.patch(name, spec={"tableEntries": entries})
    program = fleet.ready(name)
    assert program["status"]["latency"]["cacheHit"] is True
    return program


def is_dropped(cables, frame, passing):
    """A switch with one core keeps the order, so once a later frame is out, this one would have been."""
    marked = frame + b"should be dropped"
    cables[0].send(marked)
    cables[0].send(passing + b"the later one")
    came = []
    while not any(each.endswith(b"the later one") for each in came):
        more = frames.waiting(cables, seconds=10)
        assert more is not None, "the frame that should pass did not"
        came += more
    return not any(
        each.endswith(b"should be dropped") for each in came + (frames.waiting(cables, seconds=0.01) or [])
    )


def forward(address, port):
    return {
        "table": "dmac",
        "match": {"hdr.ethernet.dstAddr": address},
        "action": "forward",
        "params": {"port": port},
    }


@SWITCHES
def test_the_l2_forwarder_and_changes_of_its_entries(fleet, switch):
    program = example(fleet, "l2fwd", switch)
    node, entries, stranger = (
        program["status"]["node"],
        program["spec"]["tableEntries"],
        ethernet(b"", to="02:00:00:00:00:99"),
    )
    with fleet.cables(program) as cables:
        assert [exchange(cables[0], ethernet(b"", to=to), cables)[1] for to in (A, B)] == [0, 1]
        assert is_dropped(cables, stranger, passing=ethernet(b"", to=B))

    before = fleet.switches(node)
    with fleet.traffic(program) as traffic, fleet.cables(program) as cables:
        many = [forward(f"0200.0001.{n:04x}", n % 2) for n in range(2000)]
        set_entries(
            fleet,
            "l2fwd",
            [
                forward(A, 1),
                entries[1],
                *many,
                {"table": "In.dmac", "default": True, "action": "forward", "params": {"port": "0x1"}},
            ],
        )
        assert [exchange(cables[1], frame, cables)[1] for frame in (ethernet(b"", to=A), stranger)] == [1, 1]
        for n in range(0, 2000, 1 if switch == "swx" else 7):
            assert exchange(cables[1], ethernet(b"", to=f"02:00:00:01:{n:04x}"), cables)[1] == n % 2

        fleet.patch("l2fwd", spec={"tableEntries": [forward(B, 0), forward("02-00-00-00-00-02", 1)]})
        assert "tableEntries[1]: duplicate key" in fleet.reason("l2fwd", "Compiled", "InvalidEntry")
        assert (traffic.gaps(), fleet.switches(node)) == ([], before)

    before[0].kill()  # The entries that it had come back, though the spec's are wrong.
    fleet.wait(
        "l2fwd", lambda each: each["status"]["restartCount"] == 1 and each["status"]["phase"] == "Running"
    )
    with fleet.cables(program) as cables:
        assert exchange(cables[1], ethernet(b"", to="02:00:00:01:07:ce"), cables)[1] == 0
        before = fleet.switches(node)
        with fleet.traffic(program) as traffic:
            set_entries(fleet, "l2fwd", entries[1:])
            assert traffic.gaps() == []
        assert is_dropped(cables, stranger, passing=ethernet(b"", to=B)) and is_dropped(
            cables, ethernet(b"", to=A), ethernet(b"", to=B)
        )
        assert fleet.switches(node) == before


@SWITCHES
def test_the_router(fleet, switch):
    program = example(fleet, "router", switch)
    with fleet.cables(program) as cables:
        for to, port, next_hop in (("10.0.7.7", 0, A), ("10.0.1.7", 1, B), ("10.0.1.67", 1, B)):
            frame, came_out = exchange(cables[0], ipv4(to), cables)
            assert (came_out, frame[:6].hex(":"), frame[6:12].hex(":"), frame[14:]) == (
                port,
                next_hop,
                B,
                ipv4(to, ttl=63)[14:],
            )
        for source in range(256):  # So that the checksum carries.
            sent = {"to": "10.0.1.7", "source": f"10.0.{source}.{source % 3 + 0xC4}"}
            assert exchange(cables[0], ipv4(**sent), cables)[0][14:] == ipv4(**sent, ttl=63)[14:]
        for frame in (ipv4("10.0.1.66"), ipv4("10.1.0.1"), ipv4("10.0.1.7", ttl=1), ethernet(b"not IP")):
            assert is_dropped(cables, frame, passing=ipv4("10.0.1.7"))

        default_route = {
            "table": "routes",
            "match": {"dstAddr": "0.0.0.0/0"},
            "action": "forward",
            "params": {"nextHop": A, "port": 0},
        }
        many = [
            default_route
            | {
                "match": {"dstAddr": f"10.{100 + n // 256}.{n % 256}.0/24"},
                "params": {"nextHop": B, "port": 1},
            }
            for n in range(2000)
        ]
        set_entries(fleet, "router", [*program["spec"]["tableEntries"], default_route, *many])
        assert [
            exchange(cables[0], ipv4(to), cables)[1]
            for to in ("10.1.0.1", "192.0.2.1", "10.0.1.7", "10.107.207.9")
        ] == [0, 0, 1, 1]


@SWITCHES
def test_the_firewall_and_its_counters_before_and_after_a_move(fleet, switch):
    program = example(fleet, "firewall", switch)
    allowed = ipv4("10.0.0.2", 443, TCP)
    denied = [
        ipv4("10.0.0.2", 443, UDP),
        ipv4("10.0.0.2", 22, TCP),
        ipv4("10.0.0.3", 443, TCP),
        ipv4("10.0.0.2", 443, TCP, fragment=1),
        ethernet(b""),
    ]
    with fleet.cables(program) as cables:
        assert exchange(cables[0], allowed, cables) == (allowed, 1)
        assert exchange(cables[1], ethernet(b"who has", kind=0x0806), cables)[1] == 0
        assert all(is_dropped(cables, frame, passing=allowed) for frame in denied)

    (shown,) = json.loads(fleet.cli("status", "-n", fleet.namespace, "-o", "json"))["programs"]
    assert shown["traffic"] == {
        "ports": {"p0": {"received": 11, "sent": 1}, "p1": {"received": 1, "sent": 6}},
        "dropped": 5,
        "drops": ({"pipeline": 5} if switch == "bmv2" else {"program": 5, "noSuchPort": 0})
        | {"ringFull": 0, "tooLong": 0, "tooShort": 0, "portRefused": 0},
    }
    metrics = fleet.fetch(f"agent/{shown['node']}", "/metrics").text
    assert f'p4fleet_frames_dropped{{namespace="{fleet.namespace}",program="firewall"}} 5.0' in metrics

    fleet.patch("firewall", spec={"nodeName": "node-3"})
    with fleet.cables(fleet.ready("firewall")) as cables:
        assert is_dropped(cables, denied[0], passing=allowed)


@needs_p4c_dpdk
def test_ternary_entries_by_priority_and_ipv6_prefixes_on_the_swx_pipeline(fleet):
    source = (EXAMPLES / "l2fwd/psa.p4").read_text()
    ternary = source.replace("dstAddr: exact", "dstAddr: ternary")
    rules = [
        forward("02:00:00:00:00:00 &&& ff:00:00:00:00:01", 0) | {"priority": 9},
        forward("*", 1) | {"priority": 1},
    ]
    with fleet.cables(
        fleet.deploy("ternary", ternary, compilerCommand="p4c-dpdk", tableEntries=rules)
    ) as cables:
        assert [exchange(cables[0], ethernet(b"", to=to), cables)[1] for to in (B, A)] == [0, 1]

    spec = (EXAMPLES / "l2fwd/psa.spec").read_text()  # p4c-dpdk refuses so wide a key, and DPDK does not.
    wide = spec.replace("dstAddr exact", "address lpm").replace(
        "etherType\n", "etherType\n\tbit<128> address\n"
    )
    routes = [
        forward(None, port) | {"match": {"address": prefix}}
        for port, prefix in enumerate(["2001:db8::/32", "2001:db8:1::/48"])
    ]
    with fleet.cables(fleet.deploy("wide", wide, tableEntries=routes)) as cables:
        assert [
            exchange(cables[0], ethernet(bytes.fromhex(f"20010db8000{n}")), cables)[1] for n in (2, 1)
        ] == [0, 1]


@needs_t4p4s
def test_ipv6_prefixes_on_t4p4s(fleet):
    source = (EXAMPLES / "l2fwd/v1model.p4").read_text()
    wide = source.replace("dstAddr: exact", "address: lpm").replace(
        "etherType;", "etherType;\n    bit<128> address;"
    )
    routes = [
        forward(None, port) | {"match": {"address": prefix}}
        for port, prefix in enumerate(["::/0", "2001:db8:1::/48"])
    ]
    with fleet.cables(
        fleet.deploy("wide", wide, compilerCommand=T4P4S, tableEntries=routes, resources={"memory": "1Gi"})
    ) as cables:
        assert [
            exchange(cables[0], ethernet(bytes.fromhex(f"20010db8000{n}")), cables)[1] for n in (2, 1)
        ] == [0, 1]


@needs_t4p4s
def test_two_programs_on_a_node_learn_addresses_with_t4p4ss_own_controller(fleet):
    command = "./t4p4s.sh :l2fwd-gen model=v1model"
    fleet.apply("one", source=None, compilerCommand=command, nodeName="node-1")
    fleet.apply("two", source=None, compilerCommand=command, nodeName="node-1")
    programs = [fleet.ready(name) for name in ("one", "two")]
    wiring = fleet.folder.load().nodes["node-1"]
    assert Path(f"/proc/{wiring.ports.pid}/net/tcp").read_text().splitlines()[1:] == []

    for program, port in zip(programs, (0, 1), strict=True):
        with fleet.cables(program) as cables:
            assert (
                exchange(
                    cables[0], ethernet(b"", to="aa:cc:dd:cc:00:01", source="aa:bb:bb:aa:00:01"), cables
                )[1]
                == 1
            )
            cables[port].send(ethernet(b"", to="aa:cc:dd:cc:00:01", source="02:00:00:00:12:34"))
            # Unknown, it would be flooded to the other port. Learnt, it comes back out of this one.
            to_it = ethernet(b"", to="02:00:00:00:12:34", source="aa:bb:bb:aa:00:01")
            until(
                lambda cables=cables, port=port, to_it=to_it: exchange(
                    cables[port], to_it, [cables[port]], seconds=1
                )
            )


def test_entries_from_a_file_follow_its_edits_and_a_bad_line_changes_nothing(fleet):
    def exits(program):
        with fleet.cables(program) as cables:
            return [exchange(cables[0], ethernet(b"", to=to), cables)[1] for to in (A, B)]

    commands = f"table_add dmac forward {A} => 2\ntable_add dmac forward {B} => 2\n"
    fleet.create(
        kinds.CONFIG_MAP, "files", data={"a.spec": (EXAMPLES / "l2fwd/psa.spec").read_text(), "s1": commands}
    )
    first = fleet.deploy(
        source={"configMapRef": {"name": "files", "key": "a.spec"}},
        entriesFrom={"configMapRef": {"name": "files", "key": "s1"}},
        tableEntries=[forward(B, 1)],
        firstPort=1,
    )
    switch = fleet.switches(first["status"]["node"])
    assert exits(first) == [1, 0]

    fleet.patch(
        "files", kinds.CONFIG_MAP, data={"s1": f"table_add dmac forward {A} => 1\ntable_add dmac nowhere 0"}
    )
    assert fleet.reason("stamp", "Compiled", "InvalidEntry").startswith(
        's1:2: table dmac has no action "nowhere"'
    )
    assert exits(first) == [1, 0]

    fleet.patch("files", kinds.CONFIG_MAP, data={"s1": f"table_add dmac forward {A} => 1"})
    second = fleet.ready(check=lambda each: each["status"]["sourceHash"] != first["status"]["sourceHash"])
    assert (exits(second), fleet.switches(first["status"]["node"])) == ([0, 0], switch)


def test_run_replaces_the_entries_in_any_format_and_names_the_line_of_a_bad_one(fleet, tmp_path):
    def run(text, check=True):
        (file := tmp_path / "my entries").write_text(text)
        return fleet.cli(
            "run",
            str(EXAMPLES / "l2fwd/psa.spec"),
            "--entries",
            str(file),
            "-n",
            fleet.namespace,
            check=check,
        )

    entry = {
        "table": "dmac",
        "match": {"dstAddr": [A]},
        "action_name": "forward",
        "action_params": {"port": 1},
    }
    for port, text in (
        (0, yaml.dump([forward(A, 0)])),
        (1, json.dumps({"table_entries": [entry]})),
        (0, f"table_add dmac forward {A} => 0"),
    ):
        run(text)
        with fleet.cables(fleet.get("psa")) as cables:
            assert exchange(cables[0], ethernet(b"", to=A), cables)[1] == port
    assert "my_entries:2: the program has no table" in run("\n- {table: x, action: y}", check=False).stderr


def test_a_file_of_entries_that_is_over_a_mebibyte_is_packed_and_its_faults_have_their_line(fleet, tmp_path):
    source, entries = tmp_path / "l2fwd.spec", tmp_path / "entries.txt"
    source.write_text((EXAMPLES / "l2fwd/psa.spec").read_text().replace("size 0x1000", "size 0x10000"))
    lines = [f"table_add dmac forward 0x{0x040000000000 + n:012x} => 0" for n in range(25_000)]
    run = ["run", str(source), "--entries", str(entries), "-n", fleet.namespace]

    entries.write_text("\n".join([*lines, f"table_add dmac forward {B} => 1"]))
    fleet.cli(*run)
    assert any("binaryData" in each for each in fleet.list(kinds.CONFIG_MAP))
    with fleet.cables(fleet.ready("l2fwd")) as cables:
        destinations = ("04:00:00:00:00:00", "04:00:00:00:61:a7", B)
        assert [exchange(cables[0], ethernet(b"", to=to), cables)[1] for to in destinations] == [0, 0, 1]

    entries.write_text("\n".join([*lines, f"table_add dmac forwrad {B} => 1"]))
    assert "entries.txt:25001: table" in fleet.cli(*run, check=False).stderr


def test_run_deploys_a_file_follows_an_edit_and_shows_the_compilers_error(fleet, tmp_path):
    (file := tmp_path / "My Stamp.spec").write_text(SPEC.replace("\n", "\r\n"))
    assert "p4program/my-stamp is Running" in fleet.cli("run", str(file), "-n", fleet.namespace)
    assert fleet.stamp_of(fleet.get("my-stamp")) == STAMP

    assert fleet.cli("run", str(file), "-n", fleet.namespace) == "p4program/my-stamp is Running, unchanged\n"

    file.write_text(SPEC.replace("bit<16> etherType", "bit<16>"))
    failed = fleet.cli("run", str(file), "-n", fleet.namespace, check=False)
    assert failed.returncode == 1 and "My_Stamp.spec(5): error" in failed.stderr
    assert "The version before it still forwards." in failed.stderr

    file.write_text(stamping(1))
    fleet.cli("run", str(file), "-n", fleet.namespace, "--ports", "p2,p3")
    assert fleet.stamp_of(fleet.get("my-stamp")) == "02:00:00:c0:ff:01"
    assert (
        len(
            [each for each in fleet.list(kinds.CONFIG_MAP) if each["metadata"]["name"].startswith("my-stamp")]
        )
        == 1
    )


@needs_p4c_dpdk
def test_runs_dry_run_prints_a_manifest_with_the_includes_of_other_folders(fleet, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/main.p4").write_text(PSA)
    (tmp_path / "main.p4").write_text('#include "lib/main.p4"')
    manifest = fleet.cli("run", str(tmp_path / "main.p4"), "--dry-run", "-o", "yaml")

    assert [each["kind"] for each in yaml.safe_load_all(manifest)] == [
        "ConfigMap",
        "P4Program",
    ] and not fleet.list(kinds.PROGRAM)
    fleet.kubectl("apply", "-f", "-", stdin=manifest)
    assert fleet.stamp_of(fleet.ready("main")) == STAMP
