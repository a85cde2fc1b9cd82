"""What the P4Runtime specification says of types, priorities and the program's own entries."""

import asyncio
import json
from pathlib import Path

import finsy
import pytest
from finsy import Action, Match, P4RegisterEntry, P4TableEntry
from finsy.proto import p4r

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from tests.e2e.harness import BMV2, T4P4S, condition, needs_bmv2, needs_p4c_dpdk, needs_t4p4s
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import codes, listed, push, session
from tests.e2e.wire import exchange

TYPED = (Path(__file__).parent / "p4/typed.p4").read_text()
BOTH = [pytest.param(BMV2, marks=needs_bmv2), pytest.param(T4P4S, marks=needs_t4p4s)]
WIDE, WIDER = 0xFEDCBA9876543210, 2**128 - 2


def exit_for(cables, kind):
    return exchange(cables[0], frames.ethernet(b"", kind=kind), cables)[1]


def rule(match, priority, action=None):
    return P4TableEntry("ranked", match=Match(etherType=match), priority=priority, action=action)


def with_file(fleet, text, **spec):
    fleet.create(kinds.CONFIG_MAP, "entries", data={"file": text})
    return fleet.deploy(text=TYPED, entriesFrom={"configMapRef": {"name": "entries", "key": "file"}}, **spec)


@pytest.mark.parametrize("command", BOTH)
def test_translated_and_hidden_fields_wide_and_signed_values_and_the_form_of_a_port(fleet, command):
    lower = {"table": "ranked", "match": {"etherType": [0x8800, -1]}, "priority": 1, "action_name": "lower"}
    file = json.dumps({"table_entries": [lower | {"action_params": {"to": -1}}]})
    program = with_file(fleet, file, compilerCommand=command, portCount=3, cpuPort=255)
    values = WIDE.to_bytes(8) + WIDER.to_bytes(16) + (-5).to_bytes(4, signed=True)

    async def job(switch):
        cells = {"wide": WIDE - 1, "wider": WIDER - 1, "below": -200}
        await switch.modify([P4RegisterEntry(name, index=1, data=value) for name, value in cells.items()])
        came = exchange(cables[0], frames.ethernet(values), cables)[0][14:42]
        assert came == (WIDE - 1).to_bytes(8) + (WIDER - 1).to_bytes(16) + (-200).to_bytes(4, signed=True)
        read = [each.data for name in cells for each in await listed(switch, P4RegisterEntry(name))]
        assert read == [WIDE, WIDE - 1, WIDER, WIDER - 1, -5, -200]
        assert exchange(cables[0], frames.ethernet(b"", kind=0x8800), cables)[0][38:42] == b"\xff" * 4

        packets = switch.read_packets()
        cables[1].send(frame := frames.ethernet(b"", kind=0x9000))
        packet = await anext(packets)
        assert (packet.metadata, packet.payload[:14], len(packet.payload)) == ({"came_in": 1}, frame[:14], 60)
        await switch.write([finsy.P4PacketOut(frame, go_out=2)])
        assert frames.waiting([cables[2]], 20)[0][:14] == frame[:14]

        group = p4r.Entity()
        entry = group.packet_replication_engine_entry.multicast_group_entry
        entry.multicast_group_id = 1
        entry.replicas.extend([p4r.Replica(port=b"\1"), p4r.Replica(egress_port=2)])
        await switch.insert([group])
        assert [
            each.entities[0]
            async for each in switch._p4client.request_iter(p4r.ReadRequest(entities=[group]))
        ] == [group]

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


@pytest.mark.parametrize("command", BOTH)
def test_each_digest_call_arrives_with_its_types(fleet, command):
    program = fleet.deploy(text=f"#define DIGESTS\n{TYPED}", compilerCommand=command)

    async def job(switch):
        digests = switch.read_digests("seen_t")
        await switch.insert([finsy.P4DigestEntry("seen_t", max_list_size=1, ack_timeout_ns=10**9)])
        for kind, sample in (
            (0x8901, {"kind": -2, "is_second": False}),
            (0x8902, {"kind": 300, "is_second": True}),
        ):
            coming = asyncio.ensure_future(anext(digests))
            await asyncio.sleep(0)
            cables[0].send(frames.ethernet(b"", kind=kind))
            assert (await coming).data == [sample]

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


@needs_bmv2
def test_entries_that_are_not_const_can_be_outranked_changed_and_deleted_for_good(fleet):
    fleet.apply(text=f"#define INITIAL_ENTRIES\n{TYPED}", compilerCommand=BMV2, portCount=3)
    compiled = fleet.wait(
        "stamp", lambda now: condition(now, "Compiled").get("reason", "Compiling") != "Compiling"
    )
    if "syntax error" in condition(compiled, "Compiled")["message"]:
        pytest.skip("needs a p4c that knows entries without const")
    program = fleet.ready()

    async def priorities(switch):
        return sorted(each.priority for each in await listed(switch, P4TableEntry("ranked")))

    async def job(switch):
        assert await priorities(switch) == [5, 10, 20] and (
            exit_for(cables, 0x8801),
            exit_for(cables, 0x8802),
        ) == (2, 0)
        await switch.insert([rule("0x8800/&0xff00", 15, Action("forward", port=1))])
        assert (exit_for(cables, 0x8801), exit_for(cables, 0x8802)) == (2, 1)
        changes = [
            -rule("0x8801/&0xffff", 20),
            ~rule("0x8800/&0xfff0", 10, Action("only_hit")),
            -rule("0x8700/&0xffff", 5),
        ]
        assert await codes(switch.write(changes)) == {2: "PERMISSION_DENIED"}
        await switch.delete([rule("0x8800/&0xff00", 15)])

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)
        fleet.patch(
            "stamp",
            spec={"firstPort": 0, "source": {"inline": f"#define INITIAL_ENTRIES\n{TYPED}\n// Again."}},
        )
        fleet.ready()
        assert session(address, priorities) == [5, 10] and exit_for(cables, 0x8802) == 2
        p4info = session(address, lambda switch: asyncio.sleep(0, switch.p4info.p4info))
        push(address, p4info)
        assert session(address, priorities) == [5, 10, 20] and exit_for(cables, 0x8802) == 0


@pytest.mark.parametrize("command", BOTH)
def test_a_client_can_outrank_a_file_of_commands(fleet, command):
    file = (
        "table_add ranked forward 0x8801&&&0xffff => 2 10\ntable_add ranked forward 0x8800&&&0xff00 => 0 20\n"
    )
    program = with_file(fleet, file, compilerCommand=command, portCount=3)

    async def job(switch):
        held = {
            each.action.args["port"]: each.priority for each in await listed(switch, P4TableEntry("ranked"))
        }
        assert held == {2: 20, 0: 10} and exit_for(cables, 0x8801) == 2
        await switch.insert([rule("0x8801/&0xffff", 21, Action("forward", port=1))])
        assert exit_for(cables, 0x8801) == 1

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


@needs_p4c_dpdk
def test_an_actions_scope_holds_on_the_swx_pipeline_for_clients_and_for_the_manifest(fleet):
    text = (Path(__file__).parents[2] / "examples/l2fwd/psa.p4").read_text()
    text = text.replace("forward; discard;", "@tableonly forward; @defaultonly discard;")
    fleet.deploy(text=text, compilerCommand="p4c-dpdk")
    wrong = [
        +P4TableEntry("dmac", match=Match(dstAddr=1), action=Action("discard")),
        ~P4TableEntry("dmac", is_default_action=True, action=Action("forward", port=1)),
    ]
    with connected(fleet, "stamp") as address:
        assert session(address, lambda switch: codes(switch.write(wrong))) == dict.fromkeys(
            (0, 1), "PERMISSION_DENIED"
        )
    fleet.patch(
        "stamp", spec={"tableEntries": [{"table": "dmac", "match": {"dstAddr": 1}, "action": "discard"}]}
    )
    assert "only for its default" in fleet.reason("stamp", "Compiled", "InvalidEntry")
