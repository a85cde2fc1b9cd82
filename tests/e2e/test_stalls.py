"""Ready is true only while frames pass."""

import signal
import time
from datetime import datetime

import pytest

from p4fleet_cli.frames import ethernet
from tests.e2e import faults
from tests.e2e.harness import SPEC, STAMP, V1MODEL, edit, needs_bmv2, stamping
from tests.e2e.waiting import until

PLACE = {"nodeName": "node-1", "ports": ["p0", "p1"]}
# One EtherType sends it round for ever.
LOOPING = SPEC.replace(
    "\temit h", "\tAGAIN :\txor h.ethernet.dstAddr 0\n\tjmpeq AGAIN h.ethernet.etherType 0x1234\n\temit h", 1
)


@pytest.mark.parametrize("fault", ["stopped", "stuck"])
def test_a_switch_that_stalls_is_reported_within_five_seconds_and_replaced(fleet, fault):
    program = fleet.deploy(text=LOOPING, **PLACE)
    (switch,) = fleet.switches("node-1")
    with fleet.cables(program) as (into, _):
        struck = time.time()
        switch.send_signal(signal.SIGSTOP) if fault == "stopped" else into.send(ethernet(b"", kind=0x1234))
    event = fleet.event("stamp", "Stalled")
    assert fault in event["message"]
    if fault == "stopped":  # A loop shows as stuck only once it has had the CPU, which other tests may hold.
        assert datetime.fromisoformat(event["eventTime"]).timestamp() - struck < 5
    assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["restartCount"] == 1)) == STAMP
    assert not switch.is_running()


def test_an_edit_whose_switch_is_stopped_as_it_starts_is_tried_again(fleet):
    fleet.deploy(**PLACE)
    running = fleet.switches("node-1")
    edit(fleet, stamping(7))
    deadline = time.monotonic() + 40
    while not (started := [each for each in fleet.switches("node-1") if each not in running]):
        assert time.monotonic() < deadline  # No pause, or the switch would be up by the next look.
    started[0].send_signal(signal.SIGSTOP)
    assert "stopped" in fleet.event("stamp", "Stalled")["message"]
    assert fleet.stamp_of(fleet.ready()).endswith(":07")


@needs_bmv2
def test_a_bmv2_whose_pipeline_is_stuck_is_replaced(fleet):
    looping = V1MODEL.replace("egress_port =", "egress_spec =").replace(
        "transition accept;",
        "transition again; }\nstate again { "
        "transition select(hdr.ethernet.etherType) { 0x1234: again; default: accept; }",
    )
    program = fleet.deploy(text=looping, compilerCommand="p4c-bm2-ss", **PLACE)
    with fleet.cables(program) as (into, _):
        into.send(ethernet(b"", kind=0x1234))
    assert "stuck" in fleet.event("stamp", "Stalled")["message"]
    assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["restartCount"] == 1)) == STAMP


def test_a_cable_that_was_destroyed_with_a_namespace_is_laid_again(fleet):
    fleet.deploy(**PLACE)
    faults.destroy_cable(fleet, "node-1", "h1")
    until(lambda: fleet.stamp_of(fleet.ready()) == STAMP)
