"""What clients write reaches the frames, and lasts."""

import asyncio
import shutil
from pathlib import Path

import finsy
import pytest
from finsy import Action, Match, P4TableEntry

from p4fleet_cli import frames
from tests.e2e.harness import BMV2, T4P4S, edit, is_ready, needs_bmv2, needs_t4p4s
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import L2FWD, A, B, C, codes, entry, exit_of, listed, session
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of, exchange

COUNTED = (Path(__file__).parent / "p4/counted.p4").read_text()
SWAPPED = L2FWD.replace("size 0x1000", "size 0x2000")
NARROW = L2FWD.replace("bit<16> port", "bit<8> port")


def given(address, port):
    return {"table": "dmac", "match": {"dstAddr": address}, "action": "forward", "params": {"port": port}}


def leaves_by(cables, address):
    through = exchange(cables[0], frames.ethernet(b"", to=address), cables[1:])
    return through and through[1] + 1


def ports_in(address):
    async def read(switch):
        return sorted(each.action.args["port"] for each in await listed(switch, P4TableEntry("dmac")))

    return session(address, read)


def test_entries_outlast_a_crash_the_agent_and_swaps_and_an_event_names_those_dropped(fleet):
    program = fleet.deploy(text=L2FWD, portCount=3, nodeName="node-1")
    default = P4TableEntry("dmac", is_default_action=True, action=Action("forward", port=1))
    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, lambda switch: switch.write([+entry(A, 2), +entry(B, 300), ~default]))

        fleet.switches("node-1")[0].kill()
        fleet.ready(check=lambda now: now["status"].get("restartCount") == 1)
        assert (leaves_by(cables, A), leaves_by(cables, C)) == (2, 1)

        (switch,) = fleet.switches("node-1")
        fleet.kill("agent/node-1")
        fleet.local("start", "agent/node-1")
        until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).returncode == 0)
        assert ports_in(address) == [2, 300] and fleet.switches("node-1") == [switch]

        edit(fleet, NARROW.replace("apply {", "regarray huge size 0x10000000 initval 0\n\napply {"))
        fleet.reason("stamp", "Ready", "RolledBack")
        assert ports_in(address) == [2, 300]

        edit(fleet, NARROW)
        fleet.ready()
        said = fleet.event("stamp", "EntriesDropped")["message"]
        assert "dropped 1 " in said and "0x2000000000b" in said and "does not fit the 8 bits of port" in said
        assert ports_in(address) == [2] and (leaves_by(cables, A), leaves_by(cables, C)) == (2, 1)


def test_the_manifest_takes_a_key_from_a_client_with_an_event_and_leaves_its_other_entries(fleet):
    program = fleet.deploy(text=L2FWD, portCount=3)
    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, lambda switch: switch.insert([entry(A, 2), entry(B, 2)]))
        fleet.patch("stamp", spec={"tableEntries": [given(A, 1)]})
        fleet.ready()
        assert (leaves_by(cables, A), leaves_by(cables, B)) == (1, 2)
        assert "the manifest gives" in fleet.event("stamp", "EntriesDropped")["message"]

        fleet.patch("stamp", spec={"tableEntries": None})
        fleet.ready()
        assert ports_in(address) == [2] and exit_of(cables, A) == []


def test_the_manifest_takes_the_default_from_a_client_though_it_gives_the_programs_own(fleet):
    program = fleet.deploy(text=L2FWD, portCount=3)
    default = P4TableEntry("dmac", is_default_action=True, action=Action("forward", port=1))
    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, lambda switch: switch.write([+entry(A, 2), ~default]))
        assert leaves_by(cables, C) == 1
        fleet.patch("stamp", spec={"tableEntries": [{"table": "dmac", "default": True, "action": "discard"}]})
        fleet.ready()
        assert leaves_by(cables, A) == 2 and exit_of(cables, C) == []
        assert "dmac[default]" in fleet.event("stamp", "EntriesDropped")["message"]


def test_entries_outlast_a_rolled_back_rename_and_the_loss_of_the_compiled_program(fleet):
    program = fleet.deploy(text=L2FWD, portCount=3, nodeName="node-1", tableEntries=[given(B, 1)])
    broken = L2FWD.replace("apply {", "regarray huge size 0x10000000 initval 0\n\napply {")
    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, lambda switch: switch.insert([entry(A, 2)]))
        renamed = {"inline": broken.replace("dstAddr", "dst")}
        fleet.patch("stamp", spec={"source": renamed, "tableEntries": [given(B, 1) | {"match": {"dst": B}}]})
        fleet.reason("stamp", "Ready", "RolledBack")
        fleet.switches("node-1")[0].kill()
        fleet.wait("stamp", lambda now: now["status"].get("restartCount") == 1)
        assert until(lambda: leaves_by(cables, B)) == 1 and leaves_by(cables, A) == 2

        fleet.patch("stamp", spec={"source": {"inline": L2FWD}, "tableEntries": [given(B, 1)]})
        artifact = fleet.ready()["status"]["lastGood"]["artifact"]
        fleet.kill("agent/node-1")
        shutil.rmtree(fleet.folder.agent_state("node-1") / "cache" / artifact)
        fleet.local("start", "agent/node-1")
        until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).returncode == 0)
        assert ports_in(address) == [1, 2]


def test_every_write_that_is_accepted_during_a_swap_is_in_the_switch_that_takes_over(fleet):
    program = fleet.deploy(text=L2FWD)

    async def write_through_a_swap(switch):
        await asyncio.to_thread(edit, fleet, SWAPPED)
        swapped = asyncio.create_task(asyncio.to_thread(fleet.wait, "stamp", is_ready))
        written = []
        while not swapped.done() and len(written) < 4000:
            try:
                await switch.insert([entry(address := f"04:00:00:00:{len(written).to_bytes(2).hex(':')}", 1)])
                written.append(address)
            except finsy.P4ClientError as error:  # The table has just changed its size.
                assert {each.canonical_code.name for each in error.details.values()} == {"UNAVAILABLE"}
        await swapped
        return written

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        written = session(address, write_through_a_swap)
        assert written and all(leaves_by(cables, each) == 1 for each in written)


def test_a_meter_a_register_and_a_counter_of_a_bare_spec(fleet):
    arrays = "metarray limit size 2\nregarray types size 2 initval 0\nregarray seen size 2 initval 0\n"
    code = """regadd seen 1 1
        regwr types 1 h.ethernet.etherType
        mov m.psa_ingress_output_metadata_egress_port 100
        meter limit 0 m.psa_ingress_output_metadata_egress_port 0 m.psa_ingress_output_metadata_multicast_group
        jmpneq LABEL_DROP m.psa_ingress_output_metadata_multicast_group 0
        table dmac
    """
    text = L2FWD.replace("apply {", f"{arrays}apply {{").replace("table dmac\n", code)
    program = fleet.deploy(text=text, tableEntries=[given(A, 1)])

    async def job(switch):
        two_frames = finsy.P4MeterConfig(cir=1, cburst=250, pir=1, pburst=250)
        await switch.modify([finsy.P4MeterEntry("limit", index=0, config=two_frames)])
        assert [exit_of(cables, A) for _ in range(3)] == [[1], [1], []]
        assert [each.packet_count for each in await listed(switch, finsy.P4CounterEntry("seen"))] == [0, 3]
        assert [each.data for each in await listed(switch, finsy.P4RegisterEntry("types"))] == [0, 0x88B5]

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


@pytest.mark.parametrize(
    "command", [pytest.param(BMV2, marks=needs_bmv2), pytest.param(T4P4S, marks=needs_t4p4s)]
)
def test_prefixes_ranges_groups_counters_and_registers_and_what_outlasts_a_crash_and_a_swap(fleet, command):
    program = fleet.deploy(text=COUNTED, compilerCommand=command, portCount=3, resources={"memory": "1Gi"})

    def route(prefix, port):
        return P4TableEntry("routes", match=Match(host=prefix), action=Action("forward", port=port))

    def rule(low, high, priority, action):
        return P4TableEntry("rules", match=Match(etherType=(low, high)), priority=priority, action=action)

    def exits(host, kind=0x88B5):
        frame = frames.ethernet(b"", source=f"02:00:{host}", kind=kind)
        return sorted(cable for _, cable in copies_of(cables[0], frame, cables))

    async def counts(switch, table):
        entries = await listed(switch, P4TableEntry(table, counter_data=finsy.P4CounterData()))
        return sorted((each.counter_data.packet_count, each.counter_data.byte_count) for each in entries)

    async def job(switch):
        anything = P4TableEntry("routes", action=Action("forward", port=1))
        await switch.insert([anything, route("10.0.0.0/8", 2), route("10.1.2.0/25", 1)])
        assert [exits(each) for each in ("0b:00:00:01", "0a:00:00:01", "0a:01:02:03")] == [[1], [2], [1]]
        await switch.write([~route("10.0.0.0/8", 1), -route("10.1.2.0/25", 1), -anything])
        assert exits("0a:01:02:03") == [1]
        assert await counts(switch, "routes") == [(2, 2 * 76)]  # A new action keeps the count.

        low, high = (
            rule(0x8801, 0x88FE, 1, Action("flood", group=4)),
            rule(0x88B6, 0x88B8, 2, Action("NoAction")),
        )
        await switch.insert([low, high, finsy.P4MulticastGroupEntry(4, replicas=[1, 2])])
        assert [exits("0a:00:00:01", kind) for kind in (0x8801, 0x88B5, 0x88B7)] == [[1, 2], [1, 2], [1]]
        assert await counts(switch, "rules") == [(1, 0), (2, 0)]
        await switch.delete([high])
        assert exits("0a:00:00:01", 0x88B7) == [1, 2]
        assert await codes(switch.insert([low])) == {0: "ALREADY_EXISTS"}

        await switch.modify([finsy.P4RegisterEntry("types", index=1, data=0xABCD)])
        assert [each.data for each in await listed(switch, finsy.P4RegisterEntry("types"))] == [
            0x88B7,
            0xABCD,
        ]
        frame = frames.ethernet(b"", source="02:00:0a:00:00:01", kind=0x9000)
        assert exchange(cables[0], frame, cables[1:])[0][6:8] == b"\xab\xcd"

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)

        fleet.switches(program["status"]["node"])[0].kill()
        fleet.ready(check=lambda now: now["status"].get("restartCount") == 1)
        assert (exits("0a:00:00:01", 0x9000), exits("0a:00:00:01")) == ([1], [1, 2])
        fleet.patch("stamp", spec={"resources": {"memory": "900Mi"}})
        fleet.ready()
        assert (exits("0a:00:00:01", 0x9000), exits("0a:00:00:01")) == ([1], [1, 2])
