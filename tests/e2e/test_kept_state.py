"""Registers and counters through edits, on one node."""

import asyncio

import finsy

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from tests.e2e.harness import edit
from tests.e2e.sequence import (
    P4C_DPDK,
    SPEC,
    SWX,
    TEXTS,
    assert_unbroken,
    barring,
    held,
    on_each_switch,
    warnings,
)
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import session
from tests.e2e.waiting import until
from tests.e2e.wire import stamp_through

FIRST, SECOND = "02:00:00:00:00:01", "02:00:00:00:00:02"


def edited(fleet, text=SPEC, **spec):
    edit(fleet, f"{text}\n// Edited.\n", **spec)
    return fleet.ready()


@on_each_switch
def test_numbers_and_counts_go_on_through_a_swap(fleet, command):
    program = fleet.deploy(text=TEXTS[command], compilerCommand=command)
    with connected(fleet, "stamp") as address:
        session(address, lambda switch: switch.insert([barring(7)]))
    with fleet.cables(program) as cables:
        cables[0].send(frames.ethernet(b"", to="00:00:00:00:00:07"))
    with fleet.traffic(program) as traffic:
        edited(fleet, TEXTS[command])
        assert_unbroken(traffic)
    assert held(fleet, "frames") == [{"index": 0, "packets": traffic.sent + 1}]
    assert [each["value"] for each in held(fleet, "latest")] == list(range(1, traffic.sent + 2))
    assert [each.get("packets") for each in held(fleet, "barred")] == [
        None if command in (SWX, P4C_DPDK) else 1
    ]
    assert warnings(fleet) == []


def test_an_array_of_another_size_starts_empty_and_is_named(fleet):
    assert fleet.stamp_of(fleet.deploy(text=SPEC)) == FIRST
    assert fleet.stamp_of(edited(fleet, SPEC.replace("size 0x10000", "size 0x20000"))) == SECOND
    assert held(fleet, "latest") == [{"index": 2, "value": 2}]
    message = fleet.event("stamp", "StateLost")["message"]
    assert message == "register latest starts empty, as its size has changed from 65536 to 131072"


def test_a_swap_that_stops_first_and_a_suspension_keep_the_state(fleet):
    assert fleet.stamp_of(fleet.deploy(text=SPEC, nodeName="node-1")) == FIRST
    cores = fleet.get("node-1", kinds.P4NODE)["status"]["cores"]
    fleet.deploy("other", nodeName="node-1", resources={"cores": cores - 1})
    program = edited(fleet)
    assert program["status"]["stoppedFirst"]
    assert fleet.stamp_of(program) == SECOND
    fleet.patch("stamp", spec={"suspend": True})
    fleet.reason("stamp", "Ready", "Suspended")
    fleet.patch("stamp", spec={"suspend": False})
    assert fleet.stamp_of(fleet.ready()) == "02:00:00:00:00:03"
    assert held(fleet, "frames") == [{"index": 0, "packets": 3}]


def test_reset_on_edit_and_by_command(fleet):
    assert fleet.stamp_of(fleet.deploy(text=SPEC, stateOnEdit="Reset")) == FIRST
    with connected(fleet, "stamp") as address:
        session(address, lambda switch: switch.insert([barring(7)]))
    assert fleet.stamp_of(program := edited(fleet)) == FIRST
    assert len(held(fleet, "barred")) == 1

    assert "no P4Program" in fleet.cli("reset", "stamp", "stump", "-n", fleet.namespace, check=False).stderr
    assert fleet.stamp_of(program) == SECOND
    fleet.cli("reset", "stamp", "-n", fleet.namespace)
    assert [held(fleet, each) for each in ("barred", "frames", "latest")] == [[], [], []]
    assert fleet.stamp_of(program) == FIRST
    assert warnings(fleet) == []


def test_a_crash_is_told_and_ends_the_clients_sessions(fleet):
    program = fleet.deploy(text=SPEC)

    async def run():
        async def on_ready(switch):
            await switch.insert([barring(7)])
            fleet.switches(program["status"]["node"])[0].kill()

        switch = finsy.Switch("s", address, finsy.SwitchOptions(ready_handler=on_ready))
        ended, running = (
            switch.ee.event_future(finsy.SwitchEvent.CHANNEL_DOWN),
            asyncio.create_task(switch.run()),
        )
        async with asyncio.timeout(40):
            await ended
        running.cancel()

    with connected(fleet, "stamp") as address:
        asyncio.run(run())
    assert "start empty" in fleet.event("stamp", "StateLost")["message"]
    with fleet.cables(program) as cables:
        assert until(lambda: stamp_through(*cables[:2])) == FIRST
    assert len(held(fleet, "barred")) == 1
