"""Members, groups and sets of actions on BMv2 and t4p4s, in programs of ours and of others."""

import os
import re
import shutil
from pathlib import Path

import pytest
from finsy import (
    Action,
    IndirectAction,
    Match,
    P4ActionProfileGroup,
    P4ActionProfileMember,
    P4Member,
    P4TableEntry,
)

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from tests.e2e.harness import BMV2, ON_BMV2_AND_T4P4S, edit, needs_bmv2
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import A, B, codes, listed, session
from tests.e2e.wire import exchange

pytestmark = needs_bmv2
SELECTED = (Path(__file__).parent / "p4/selected.p4").read_text()
NGSDN, SAMPLES = os.environ.get("NGSDN_TUTORIAL"), os.environ.get("P4C_SAMPLES")


def exits(cables, address, flows=6):
    """The selector's hash is the EtherType."""
    sent = (frames.ethernet(b"", to=address, kind=0x6000 + n) for n in range(flows))
    return [exchange(cables[0], frame, cables)[1] for frame in sent]


def member(number, port, profile="ways"):
    return P4ActionProfileMember(profile, member_id=number, action=Action("forward", port=port))


def group(**weights):
    members = [P4Member(int(name[1:]), weight=weight) for name, weight in weights.items()]
    return P4ActionProfileGroup("ways", group_id=1, max_size=4, members=members)


def entry(address, **action):
    return P4TableEntry("spread", match=Match(dstAddr=address), action=IndirectAction(**action))


@pytest.mark.parametrize("command", ON_BMV2_AND_T4P4S)
def test_members_and_groups_keep_their_rules_and_each_flow_its_way_through_a_swap(fleet, command):
    program = fleet.deploy(text=SELECTED, compilerCommand=command, portCount=4)

    async def job(switch):
        await switch.insert(
            [member(1, 1), member(2, 2), group(m1=2, m2=1), entry(A, group_id=1), entry(B, member_id=2)]
        )
        assert (exits(cables, A), exits(cables, B, 2)) == ([1, 1, 2] * 2, [2, 2])
        one_shot = entry(3, action_set=[(1, Action("forward", port=1))])
        wrong = [-member(1, 1), -group(), +entry(4, member_id=9), ~group(m1=5), +member(1, 1), +one_shot]
        assert list((await codes(switch.write(wrong))).values()) == [
            *["FAILED_PRECONDITION"] * 2,
            "NOT_FOUND",
            "INVALID_ARGUMENT",
            "ALREADY_EXISTS",
            "INVALID_ARGUMENT",
        ]
        await switch.modify([group()])
        assert exits(cables, A, 2) == [0, 0]
        await switch.modify([group(m2=1, m1=1), member(2, 3)])
        assert (exits(cables, A), exits(cables, B, 1)) == ([3, 1] * 3, [3])
        assert await listed(switch, P4ActionProfileGroup()) == [group(m2=1, m1=1)]
        assert await listed(switch, P4ActionProfileMember("ways", member_id=2)) == [member(2, 3)]

    async def one_shots(switch):
        await switch.delete_all()
        ways = [(1, Action("forward", port=3)), (2, Action("forward", port=2))]
        await switch.insert([written := entry(A, action_set=ways)])
        assert exits(cables, A) == [3, 2, 2] * 2
        (held,) = await listed(switch, P4TableEntry("spread"))
        assert held.encode(switch.p4info) == written.encode(switch.p4info)
        await switch.modify([entry(A, action_set=ways[:1])])
        assert exits(cables, A, 2) == [3, 3]

    with connected(fleet, "stamp") as address, fleet.cables(program) as cables:
        session(address, job)
        edit(fleet, f"{SELECTED}// Again.")
        fleet.ready()
        assert exits(cables, A) == [3, 1] * 3
        assert "1 x In.forward(port=3) | 1 x In.forward(port=1)  packets=" in fleet.cli(
            "read", "stamp", "-n", fleet.namespace
        )
        session(address, one_shots)


COMMANDS = f"""
act_prof_create_member ways forward 1
act_prof_create_member In.ways forward 2
act_prof_create_group ways
act_prof_add_member_to_group ways 0 0
act_prof_add_member_to_group ways 1 0
table_indirect_add_with_group spread {A} => 0
table_indirect_add spread {B} => 1
act_prof_create_member exits forward 2
table_indirect_add plain 0&&&0 => 0 1
"""


@pytest.mark.parametrize("command", ON_BMV2_AND_T4P4S)
def test_the_manifest_gives_them_as_commands_or_as_entries(fleet, command):
    fleet.create(kinds.CONFIG_MAP, "entries", data={"file": COMMANDS})
    file = {"configMapRef": {"name": "entries", "key": "file"}}
    program = fleet.deploy(text=SELECTED, compilerCommand=command, portCount=3, entriesFrom=file)
    to = [{"action": "forward", "params": {"port": port}} for port in range(3)]
    listed = [
        {"table": "spread", "match": {"dstAddr": A}, "actions": [to[2] | {"weight": 2}, to[1]]},
        {"table": "spread", "match": {"dstAddr": B}, **to[1]},
        {"table": "plain", "priority": 1, **to[1]},
    ]
    with fleet.cables(program) as cables:

        def seen():
            return (
                exits(cables, A),
                exits(cables, B, 1),
                exchange(cables[0], frames.ethernet(b"", kind=0x9000), cables)[1],
            )

        assert seen() == ([1, 2] * 3, [2], 2)
        fleet.patch("stamp", spec={"entriesFrom": None, "tableEntries": listed})
        fleet.ready()
        assert seen() == ([2, 2, 1] * 2, [1], 1)


def run(fleet, source, entries):
    (file := source.parent / "entries.yaml").write_text(entries)
    fleet.cli(
        "run",
        str(source),
        "--name",
        "p",
        "--command",
        BMV2,
        "--entries",
        str(file),
        "--ports",
        "p0,p1,p2",
        "-n",
        fleet.namespace,
    )
    return fleet.ready("p")


@pytest.mark.skipif(not NGSDN, reason="needs opennetworkinglab/ngsdn-tutorial in NGSDN_TUTORIAL")
def test_ngsdns_router_spreads_ipv6_flows_over_its_next_hops(fleet, tmp_path):
    source = Path(shutil.copy(f"{NGSDN}/solution/p4src/main.p4", tmp_path))
    source.write_text(re.sub(r"clone3(.*), {.*}", r"clone\1", source.read_text()))  # p4c has dropped clone3.
    program = run(
        fleet,
        source,
        f"""
        - {{table: my_station_table, match: {{dst_addr: "02:00:00:00:00:02"}}, action: NoAction}}
        - {{table: l2_exact_table, match: {{dst_addr: "{A}"}}, action: set_egress_port, params: {{port_num: 1}}}}
        - {{table: l2_exact_table, match: {{dst_addr: "{B}"}}, action: set_egress_port, params: {{port_num: 2}}}}
        """,
    )
    hops = [(1, Action("set_next_hop", dmac=each)) for each in (A, B)]
    route = P4TableEntry(
        "routing_v6_table", match=Match(dst_addr="2001:db8::/32"), action=IndirectAction(hops)
    )
    with connected(fleet, "p") as address, fleet.cables(program) as cables:
        session(address, lambda switch: switch.insert([route]))
        head, to = bytes.fromhex("6000000000003b40"), bytes.fromhex("20010db8").ljust(16, b"\1")
        sent = (frames.ethernet(head + bytes([n]) * 16 + to, kind=0x86DD) for n in range(16))
        came = {
            (frame[:6].hex(":"), frame[21], port)
            for frame, port in (exchange(cables[0], each, cables) for each in sent)
        }
    assert came == {(A, 63, 1), (B, 63, 2)}


@pytest.mark.skipif(not SAMPLES, reason="needs p4c's testdata/p4_16_samples in P4C_SAMPLES")
def test_fabric_routes_ipv4_through_its_hashed_table(fleet, tmp_path):
    folder = shutil.copytree(f"{SAMPLES}/fabric_20190420", tmp_path / "fabric")
    hops = ", ".join(
        f'{{action: routing_hashed, params: {{port_num: {port}, smac: 9, dmac: "{mac}"}}}}'
        for port, mac in ((1, A), (2, B))
    )
    program = run(
        fleet,
        folder / "fabric.p4",
        f"""
        - {{table: ingress_port_vlan, match: {{ig_port: 0, vlan_is_valid: 0}}, priority: 1,
           action: permit_with_internal_vlan, params: {{vlan_id: 10}}}}
        - {{table: fwd_classifier, match: {{ig_port: 0, eth_type: 0x800}}, priority: 1,
           action: set_forwarding_type, params: {{fwd_type: 2}}}}
        - {{table: routing_v4, match: {{ipv4_dst: 10.0.0.0/8}}, action: set_next_id_routing_v4, params: {{next_id: 7}}}}
        - {{table: hashed, match: {{next_id: 7}}, actions: [{hops}]}}
        - {{table: egress_vlan, match: {{vlan_id: 10, eg_port: 1}}, action: pop_vlan}}
        - {{table: egress_vlan, match: {{vlan_id: 10, eg_port: 2}}, action: pop_vlan}}
        """,
    )
    with fleet.cables(program) as cables:
        sent = (frames.ipv4("10.1.1.1", port=1000 + n) for n in range(16))
        came = {
            (frame[:6].hex(":"), frame[22], port)
            for frame, port in (exchange(cables[0], each, cables) for each in sent)
        }
    assert came == {(A, 63, 1), (B, 63, 2)}
