"""P4Runtime through `p4fleet connect`, with finsy as the client."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import finsy
import grpc
import pytest
from finsy import Action, Match, P4TableEntry
from finsy.proto import p4i, p4r, p4r_grpc

from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import ON_BMV2_AND_T4P4S, STAMP, edit
from tests.e2e.streams import as_account, connected, user_who_may
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of

L2FWD = (EXAMPLES / "l2fwd/psa.spec").read_text()
LEARNING = (EXAMPLES / "learning/psa.spec").read_text()
CONTROLLED = (Path(__file__).parent / "p4/controlled.p4").read_text()
A, B, C = (f"02:00:00:00:00:0{n}" for n in "abc")


def entry(address, port):
    return P4TableEntry("dmac", match=Match(dstAddr=address), action=Action("forward", port=port))


def session(address, job, **options):
    async def run():
        async with asyncio.timeout(60), finsy.Switch("s", address, finsy.SwitchOptions(**options)) as switch:
            return await job(switch)

    return asyncio.run(run())


def push(address, p4info, p4blob=b"", action=finsy.P4ConfigAction.VERIFY_AND_COMMIT):
    """Both are as finsy takes them."""
    config = finsy.P4Schema(p4info, p4blob).get_pipeline_config()
    session(address, lambda switch: switch._set_pipeline_config_request(action=action, config=config))


async def listed(switch, wanted):
    return [each async for each in switch.read(wanted)]


async def codes(write):
    """Of the updates that failed, by position."""
    with pytest.raises(finsy.P4ClientError) as raised:
        await write
    return {position: each.canonical_code.name for position, each in raised.value.details.items()}


def exit_of(cables, address):
    return [cable for _, cable in copies_of(cables[0], frames.ethernet(b"", to=address), cables)]


def test_finsy_inserts_modifies_reads_and_deletes_with_an_error_for_each_update(fleet):
    given = {"table": "dmac", "match": {"dstAddr": C}, "action": "forward", "params": {"port": 1}}
    program = fleet.deploy(text=L2FWD, portCount=3, tableEntries=[given])

    async def job(switch):
        assert switch.is_primary
        await switch.insert([entry(A, 1)])
        assert exit_of(cables, A) == [1]
        failed = await codes(
            switch.write([+entry(A, 2), +entry(B, 2), ~entry("02:00:00:00:00:0d", 1), -entry(C, 1)])
        )
        assert failed == {0: "ALREADY_EXISTS", 2: "NOT_FOUND", 3: "PERMISSION_DENIED"}
        assert [exit_of(cables, each) for each in (A, B, C)] == [[1], [2], [1]]

        await switch.write([~entry(A, 2), -entry(B, 2)])
        assert exit_of(cables, A) == [2]
        everything = await listed(switch, P4TableEntry())
        assert sorted(each.action.args["port"] for each in everything) == [1, 2]
        assert len(await listed(switch, P4TableEntry("dmac", match=Match(dstAddr=B)))) == 0
        assert await codes(switch.insert([finsy.P4MulticastGroupEntry(1, replicas=[1])])) == {
            0: "UNIMPLEMENTED"
        }

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job, device_id=42)
    shown = fleet.cli("read", "stamp", "dmac", "-n", fleet.namespace)
    assert f"dstAddr={A}  forward(port=2)" in shown and "2 of 4096 entries" in shown
    assert "it has dmac" in fleet.cli("read", "stamp", "smac", "-n", fleet.namespace, check=False).stderr


def test_a_session_and_its_packet_ins_outlive_a_swap(fleet):
    program = fleet.deploy(text=LEARNING, cpuPort=255)

    async def job(switch):
        packets = switch.read_packets()
        for source in (LEARNING, LEARNING.replace("size 0x10 ", "size 0x20 ")):
            edit(fleet, source)
            await asyncio.to_thread(fleet.ready)
            cables[1].send(frame := frames.ethernet(b"who is there"))
            packet = await anext(packets)
            assert (packet.payload, packet["came_in"]) == (frame, 1)
        assert len(await listed(switch, finsy.P4CounterEntry("asked"))) == 32

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


def test_a_pushed_pipeline_is_compared_and_its_cookie_outlives_the_agent(fleet):
    program = fleet.deploy(text=L2FWD, nodeName="node-1")

    async def write(switch):
        await switch.insert([entry(A, 1)])
        return switch.p4info.p4info

    async def count(switch):
        return len(await listed(switch, P4TableEntry("dmac")))

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        p4info = session(address, write)
        with pytest.raises(finsy.P4ClientError, match="only BMv2 runs a pushed device config"):
            push(address, p4info, b"any")
        fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/pushed-config": "ignore"}})
        assert (
            session(address, count, p4info=p4info, p4blob=b"any") == 0
        )  # finsy pushes it, as it finds no cookie.
        session(address, write, p4info=p4info, p4blob=b"any")

        fleet.kill("agent/node-1")
        fleet.local("start", "agent/node-1")
        until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).returncode == 0)
        assert session(address, count, p4info=p4info, p4blob=b"any") == 1 and exit_of(cables, A) == [1]
        push(address, p4info, action=finsy.P4ConfigAction.RECONCILE_AND_COMMIT)

        other = p4i.P4Info.FromString(p4info.SerializeToString())
        other.tables[0].match_fields[0].bitwidth = 32
        with pytest.raises(finsy.P4ClientError, match="dstAddr > bitwidth is 32, and in the running one 48"):
            push(address, other)
        assert session(address, count) == 1


def test_one_who_may_only_read_cannot_write_even_with_the_primarys_election_id(fleet, tmp_path):
    fleet.deploy(text=L2FWD)
    reader = user_who_may(fleet, "reader", tmp_path, ("get", "p4programs", "stamp"))

    async def job(primary):
        await primary.insert([entry(A, 1)])
        options = finsy.SwitchOptions(initial_election_id=99)
        async with finsy.Switch("reader", readers_address, options) as backup:
            assert not backup.is_primary and len(await listed(backup, P4TableEntry())) == 1
        async with grpc.aio.insecure_channel(readers_address) as channel:
            with pytest.raises(grpc.aio.AioRpcError, match="p4programs/runtime"):
                await p4r_grpc.P4RuntimeStub(channel).Write(
                    p4r.WriteRequest(election_id=p4r.Uint128(low=primary.election_id))
                )
        await primary.delete([entry(A, 1)])

    with connected(fleet, "stamp") as address, connected(reader, "stamp") as readers_address:
        session(address, job)
    assert "dmac" in reader.cli("read", "stamp", "-n", fleet.namespace)


def test_a_client_that_reads_nothing_or_sends_too_much_harms_nobody(fleet):
    program = fleet.deploy(text=LEARNING, nodeName="node-1", cpuPort=255)
    other = fleet.deploy("other", nodeName="node-1")
    bid = p4r.StreamMessageRequest(arbitration=p4r.MasterArbitrationUpdate(election_id=p4r.Uint128(low=1)))

    async def job():
        async with grpc.aio.insecure_channel(address, options=[("grpc.http2.bdp_probe", 0)]) as channel:
            stub = p4r_grpc.P4RuntimeStub(channel)
            stream = stub.StreamChannel()
            await stream.write(bid)
            assert (await stream.read()).arbitration.status.code == 0
            for _ in range(5000):
                cables[0].send(frames.ethernet(bytes(1400)))
            assert fleet.stamp_of(other) == STAMP
            huge = p4r.SetForwardingPipelineConfigRequest(config={"p4_device_config": bytes(17 << 20)})
            with pytest.raises(grpc.aio.AioRpcError, match="RESOURCE_EXHAUSTED"):
                await stub.SetForwardingPipelineConfig(huge)
            assert await asyncio.to_thread(session, address, is_primary)
            while (await stream.read()).HasField("packet"):
                pass

    async def is_primary(switch):
        return switch.is_primary

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        asyncio.run(job())


def test_the_example_learns_addresses_with_the_rights_of_its_pod(fleet, tmp_path):
    fleet.kubectl("apply", "-f", EXAMPLES / "learning/swx.yaml", "-f", EXAMPLES / "learning/pod.yaml")
    program, account = fleet.ready("learning"), as_account(fleet, "learning-controller", tmp_path)

    def exits(cable, source, to):
        return sorted(each for _, each in copies_of(cables[cable], frames.ethernet(b"", to, source), cables))

    def asked():
        shown = json.loads(fleet.cli("read", "learning", "asked", "-n", fleet.namespace, "-o", "json"))
        return {cell["index"]: cell["packets"] for cell in shown["counters"][0]["cells"]}

    with connected(account, "learning") as address, fleet.cables(program) as cables:
        line = [
            sys.executable,
            EXAMPLES / "learning/controller.py",
            "--address",
            address,
            "--ports",
            "0",
            "1",
            "2",
        ]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as controller:
            try:
                assert "knows 0 addresses" in controller.stdout.readline()
                assert exits(0, A, B) == [1, 2]
                assert exits(1, B, A) == [0]
                assert exits(2, B, A) == [0]  # B has moved.
            finally:
                controller.kill()
        assert exits(0, A, B) == [2] and asked() == {0: 1, 1: 1, 2: 1}

    metrics = fleet.fetch(f"agent/{program['status']['node']}", "/metrics").text
    labels = f'cell="2",counter="asked",namespace="{fleet.namespace}",program="learning"'
    assert f"p4fleet_counter_packets_total{{{labels}}} 1.0" in metrics


@pytest.mark.parametrize("command", ON_BMV2_AND_T4P4S)
def test_digests_idle_timeouts_meters_groups_and_direct_counters(fleet, command):
    program = fleet.deploy(
        text=f"#define ALL\n{CONTROLLED}", compilerCommand=command, portCount=3, cpuPort=255
    )
    match = Match(etherType="0x8800/&0xff00", srcAddr=(1, (1 << 48) - 2), ingress_port=0)
    rates = finsy.P4MeterConfig(cir=1000, cburst=100, pir=2000, pburst=200)
    rule = P4TableEntry(
        "rules",
        match=match,
        priority=5,
        action=Action("flood", group=3),
        metadata=b"mine",
        idle_timeout_ns=10**9,
        meter_config=rates,
    )
    group, clones = (
        finsy.P4MulticastGroupEntry(3, replicas=(1, 2)),
        finsy.P4CloneSessionEntry(4, replicas=(1,)),
    )
    digest = finsy.P4DigestEntry("seen_t", max_list_size=1, ack_timeout_ns=10**9)

    async def job(switch):
        learning = asyncio.ensure_future(anext(switch.read_digests("seen_t")))
        await switch.insert([entry(A, 1), rule, group, clones, digest])
        assert sorted(exit_of(cables, A)) == [1, 2]
        learnt = await learning
        assert learnt.data == [{"address": 0x020000000001, "port": 0}]
        await switch.write([learnt.ack()])
        idle = await anext(switch.read_idle_timeouts())
        assert [each.metadata for each in idle.table_entry] == [b"mine"]

        wanted = P4TableEntry("rules", counter_data=finsy.P4CounterData(), meter_config=rates)
        (held,) = await listed(switch, wanted)
        assert (held.counter_data.packet_count, held.meter_config) == (1, rates)
        assert held.encode(switch.p4info).table_entry.match == rule.encode(switch.p4info).table_entry.match
        for each in (group, clones, digest):
            assert await listed(switch, type(each)()) == [each]
        meter, cell = (
            finsy.P4MeterEntry("rates", index=1, config=rates),
            finsy.P4RegisterEntry("last_mac", index=5, data=9),
        )
        await switch.modify(
            [meter, cell, finsy.P4CounterEntry("frames", index=0, data=finsy.P4CounterData())]
        )
        assert await listed(switch, finsy.P4MeterEntry("rates", index=1)) == [meter]
        assert await listed(switch, finsy.P4RegisterEntry("last_mac", index=5)) == [cell]
        assert not any(each.packet_count for each in await listed(switch, finsy.P4CounterEntry()))
        await switch.delete_all()
        assert await listed(switch, P4TableEntry()) == []

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)


def test_one_connection_too_many_is_told_why_and_a_client_may_leave_during_a_read(fleet):
    fleet.deploy(text=L2FWD)
    everything = p4r.ReadRequest(device_id=1, entities=[p4r.Entity(table_entry=p4r.TableEntry())] * 100)

    def stub():
        channel = channels.enter_context(
            grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        )
        return p4r_grpc.P4RuntimeStub(channel)

    with connected(fleet, "stamp") as address, ExitStack() as channels:
        session(address, lambda switch: switch.insert([entry(n, 1) for n in range(1, 501)]))
        readers = [stub().Read(everything, wait_for_ready=True) for _ in range(3)]
        assert all(len(next(each).entities) == 500 for each in readers)
        with pytest.raises(grpc.RpcError, match="has 16 deploy streams, which is the most"):
            for _ in range(17):
                stub().Capabilities(p4r.CapabilitiesRequest())
