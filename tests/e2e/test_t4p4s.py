"""The real t4p4s."""

import select
import socket
from pathlib import Path

import finsy
import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import (
    BMV2,
    STAMP,
    T4P4S,
    V1MODEL,
    Fleet,
    condition,
    edit,
    needs_bmv2,
    needs_t4p4s,
    stamping,
)
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import session
from tests.e2e.waiting import until
from tests.e2e.wire import exchange

pytestmark = needs_t4p4s


def test_it_forwards_on_two_cores_then_as_two_programs_on_one_node(fleet):
    wide = fleet.deploy("wide", V1MODEL, compilerCommand=T4P4S, resources={"cores": 2}, nodeName="node-1")
    with fleet.cables(wide) as (into, out_of):
        for flow in range(32):
            assert exchange(into, frames.ipv4(f"10.0.1.{flow}"), [out_of])[0][6:12].hex(":") == STAMP
    fleet.delete("wide")

    fleet.apply(
        "same",
        V1MODEL,
        compilerCommand="sudo /home/me/t4p4s/t4p4s.sh model=v1model \\\n p4 c run\n",
        nodeName="node-1",
    )
    longer = stamping(0xA7, V1MODEL).replace("control In(", "// One line more.\ncontrol In(")
    fleet.apply("edited", longer, compilerCommand=T4P4S, nodeName="node-1")
    same, edited = fleet.ready("same"), fleet.ready("edited")
    assert (fleet.stamp_of(same), fleet.stamp_of(edited)) == (STAMP, "02:00:00:c0:ff:a7")
    assert [each["status"]["latency"]["cacheHit"] for each in (same, edited)] == [True, False]
    log = fleet.cli("logs", "edited", "-n", fleet.namespace)
    assert (
        "./t4p4s.sh program.p4 model=v1model" in log and "The Meson build system" in log and "\x1b" not in log
    )
    assert "Units that ccache did not have: 1\n" in log and "The quick build had failed" not in log


def test_it_builds_under_gcc_too_and_a_damaged_scratch_folder_only_slows_it(tmp_path, monkeypatch):
    """The other tests have clang, where that is installed."""
    monkeypatch.setenv("T4P4S_CC", "gcc")
    with running_cluster(tmp_path, 1):
        fleet = Fleet(tmp_path)
        assert fleet.stamp_of(fleet.deploy(text=V1MODEL, compilerCommand=T4P4S)) == STAMP
        log = fleet.cli("logs", "stamp")
        assert (
            "(gcc " in log
            and "Precompiling DPDK's headers" in log
            and "The quick build had failed" not in log
        )

        for path in fleet.folder.agent_state("node-1").glob("scratch/*/*/*"):
            if path.is_file():
                path.write_text("garbage")
        edit(fleet, stamping(1, V1MODEL))
        assert fleet.stamp_of(fleet.ready()) == "02:00:00:c0:ff:01"


# It sends a frame to the port that its EtherType names, and shows what egress saw.
BY_TYPE = (
    V1MODEL.replace(
        "egress_port = standard_metadata.ingress_port ^ 1", "egress_spec = (bit<9>)hdr.ethernet.etherType"
    )
    .replace("hdr.ethernet.srcAddr = 0x020000C0FFEE;", "mark_to_drop(standard_metadata);")
    .replace(
        "standard_metadata) { apply {} }",
        """standard_metadata) { apply {
            hdr.ethernet.etherType = (bit<16>)standard_metadata.egress_port + 0x1000;
            if (standard_metadata.egress_port == 202) { mark_to_drop(standard_metadata); }
        } }""",
    )
)


def exits(cables, port):
    """Where a frame for this port comes out, and with which EtherType. A later frame shows that all have."""
    cables[0].send(frames.ethernet(b"first", kind=port))
    cables[0].send(frames.ethernet(b"later", kind=201))
    came, later = [], 0
    while ready := select.select(cables, [], [], 10 if later < 1 else 0.1)[0]:
        frame, address = ready[0].recvfrom(100)
        later += b"later" in frame
        if b"first" in frame and address[2] != socket.PACKET_OUTGOING:
            came.append((cables.index(ready[0]), int.from_bytes(frame[12:14])))
    assert later
    return sorted(came)


def test_egress_spec_and_mark_to_drop_mean_what_they_do_on_bmv2(fleet):
    program = fleet.deploy(text=BY_TYPE, compilerCommand=T4P4S, portCount=4, firstPort=199)
    with fleet.cables(program) as cables:
        seen = [exits(cables, port) for port in (200, 201, 202, 511, 100)]
    assert seen == [[(1, 0x1000 + 200)], [(2, 0x1000 + 201)], [], [], []]


METERED = (Path(__file__).parent / "p4/metered.p4").read_text()


@pytest.mark.parametrize("command", [pytest.param(BMV2, marks=needs_bmv2), T4P4S])
def test_meters_give_the_colours_that_they_give_on_bmv2(fleet, command):
    program = fleet.deploy(text=METERED, compilerCommand=command)

    def colours(kind, count):
        """A frame with its tail is 76 bytes long."""
        sent = frames.ethernet(b"", kind=kind)
        return [exchange(cables[0], sent, cables[1:])[0][13] for _ in range(count)]

    async def job(switch):
        # So slow that the seconds of a test add too little for a frame.
        slow = finsy.P4MeterConfig(cir=1, cburst=2 * 76, pir=1, pburst=3 * 76)
        await switch.modify([finsy.P4MeterEntry("by_type", index=1, config=slow)])
        assert (colours(0x8801, 4), colours(0x8802, 4)) == ([0, 0, 1, 2], [0] * 4)
        await switch.modify([finsy.P4MeterEntry("by_type", index=1)])
        assert colours(0x8801, 1) == [0]

        entry = finsy.P4TableEntry("limits", match=finsy.Match(kind=0x9000), action=finsy.Action("limit"))
        await switch.insert([entry])
        await switch.modify([finsy.P4DirectMeterEntry(table_entry=entry, config=slow)])
        assert colours(0x9000, 4) == [0, 0, 1, 2]
        fast = finsy.P4MeterConfig(cir=10**6, cburst=76, pir=10**6, pburst=76)
        await switch.modify([finsy.P4DirectMeterEntry(table_entry=entry, config=fast)])
        assert colours(0x9000, 1) == [0]
        until(lambda: colours(0x9000, 1) == [0])

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


def test_dbg_tells_what_happens_to_a_frame_and_log_msg_is_logged(fleet):
    text = METERED.replace("limits.apply();", 'limits.apply(); log_msg("kind {}", {hdr.ethernet.kind});')
    program = fleet.deploy(text=text, compilerCommand=f"{T4P4S} dbg stats")
    with fleet.cables(program) as cables:
        assert exchange(cables[0], frames.ethernet(b"", kind=40000), cables[1:])

    def log():
        return fleet.cli("logs", "stamp", "-n", fleet.namespace)

    wanted = ("Parser state start", "Parsed ethernet_t", "Lookup on limits_0: miss", "kind 40000")
    until(lambda: all(map(log().__contains__, wanted)), what=log)


@pytest.mark.parametrize(
    ("good", "bad", "start"),
    [
        (
            "hdr.ethernet.srcAddr",
            "hdr.nothing",
            "logic.p4(26): [--Werror=type-error] error: Field nothing is not",
        ),
        ("struct metadata {}", "struct metadata {", "logic.p4(13):syntax error"),
        ("#include <core.p4>", '#include "gone.p4"', "logic.p4:3:10: fatal error: gone.p4: No such file"),
    ],
)
def test_a_p4_error_gives_the_users_file_and_line_and_no_traceback(fleet, good, bad, start):
    fleet.create(
        kinds.CONFIG_MAP,
        "code",
        data={"main.p4": '#include "logic.p4"', "logic.p4": V1MODEL.replace(good, bad)},
    )
    fleet.apply(source={"configMapRef": {"name": "code", "key": "main.p4"}}, compilerCommand=T4P4S)

    message = fleet.reason("stamp", "Compiled", "CompileError")
    assert message.startswith(start), message
    assert not any(noise in message for noise in ("Traceback", ".py", "\x1b", "/source"))


def test_a_file_saved_on_windows_with_accents_compiles_and_too_little_memory_is_named(fleet):
    text = "\ufeff// Eötvös Loránd\t/* é */\n" + (EXAMPLES / "router/v1model.p4").read_text()
    fleet.apply(text=text.replace("\n", "\r\n"), compilerCommand=T4P4S, resources={"memory": "64Mi"})
    assert "exited with code 1 before it forwarded" in fleet.reason("stamp", "Ready", "SwitchExited")

    fleet.patch("stamp", spec={"resources": {"memory": "512Mi"}})
    assert condition(fleet.ready(), "Ready")["reason"] == "Forwarding"
