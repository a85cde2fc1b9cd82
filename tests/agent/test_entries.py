import re

import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.drafts import EntryDraft
from p4fleet_agent.p4.p4info import Action, Field, Table
from p4fleet_agent.p4.values import key, number
from p4fleet_agent.targets.swx import spec
from p4fleet_api.resources.program_spec import TableEntry
from p4fleet_cli.terminal import EXAMPLES
from tests.agent.entries import resolve

FIREWALL = spec.read_tables((EXAMPLES / "firewall/psa.spec").read_text())
ROUTER = spec.read_tables((EXAMPLES / "router/psa.spec").read_text())
RULE = {"table": "rules", "match": {"dstAddr": "10.0.0.2", "protocol": 6, "dstPort": 443}, "action": "allow"}
ROUTE = {
    "table": "routes",
    "match": {"dstAddr": "10.0.0.0/8"},
    "action": "forward",
    "params": {"nextHop": 1, "port": 1},
}


def resolved(tables, *entries):
    written = [EntryDraft.of(f"tableEntries[{n}]", TableEntry(**each)) for n, each in enumerate(entries)]
    return resolve(tables, written)


@pytest.mark.parametrize(
    "written",
    [
        "02:00:00:c0:ff:0e",
        "02-00-00-C0-FF-0E",
        "0200.00c0.ff0e",
        "2:0:0:c0:ff:e",
        "020000c0ff0e",
        " 0x020000C0FF0E",
        0x020000C0FF0E,
        "48w0x0200_00c0_ff0e",
    ],
)
def test_a_mac_address_in_any_usual_spelling(written):
    assert number(written, 48) == 0x020000C0FF0E


@pytest.mark.parametrize(
    ("written", "bits", "match", "expected"),
    [
        ("10.1.0.0/16", 32, "lpm", (0x0A010000, 0xFFFF0000)),
        ("10.1.0.0/255.255.0.0", 32, "lpm", (0x0A010000, 0xFFFF0000)),
        ("10.1.2.3", 32, "lpm", (0x0A010203, 0xFFFFFFFF)),
        ("2001:db8::/32", 128, "lpm", (0x20010DB8 << 96, 0xFFFFFFFF << 96)),
        ("0x0800 &&& 0xff00", 16, "ternary", (0x800, 0xFF00)),
        (None, 16, "ternary", (0, 0)),
        ("080", 16, "exact", (80, 0xFFFF)),
        (True, 1, "exact", (1, 1)),
    ],
)
def test_keys(written, bits, match, expected):
    assert key(written, Field(name="f", bits=bits, match=match)) == expected


def test_names_are_those_of_the_p4_source_even_where_the_compiler_copied_the_key():
    long = {
        "table": "In.rules",
        "match": {"hdr.ipv4.dstAddr": "10.0.0.2", "ipv4.protocol": 6, "headers.l4.dstPort": 443},
        "action": "In.allow",
    }
    assert resolved(FIREWALL, long) == resolved(FIREWALL, RULE)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        (ROUTE | {"table": "route"}, 'the program has no table "route"; it has routes, rules'),
        (ROUTE | {"action": "drop"}, 'table routes has no action "drop"; it has forward, discard'),
        (ROUTE | {"match": {"ethernet.dstAddr": 1}}, 'has no field "ethernet.dstAddr"; it has ipv4.dstAddr'),
        (
            ROUTE | {"params": {"nextHop": 1, "prt": 1}},
            'action forward has no parameter "prt"; it has nextHop, port',
        ),
        (ROUTE | {"params": {"nextHop": 1}}, "parameter port: it needs a value"),
        (ROUTE | {"params": {"nextHop": 1, "port": 65536}}, "65536 does not fit 16 bits"),
        (ROUTE | {"params": {"nextHop": 1, "port": -1}}, "-1 does not fit"),
        (ROUTE | {"params": {"nextHop": 1, "port": 1.5}}, "1.5 is no whole number"),
        (ROUTE | {"match": {"dstAddr": "10.0.0.1/8"}}, "did you mean 10.0.0.0/8?"),
        (ROUTE | {"match": {"dstAddr": "10.0.0.0/33"}}, "longer than its 32 bits"),
        (ROUTE | {"match": {"dstAddr": "10.0.0.0&&&255.0.255.0"}}, "matched by prefix"),
        (ROUTE | {"match": {"dstAddr": "0x0a000000/8"}}, "tableEntries[1]: duplicate key: tableEntries[0]"),
        (ROUTE | {"match": {"dstAddr": 1, "ipv4.dstAddr": 2}}, "given twice"),
        (ROUTE | {"match": {"dstAddr": 1}, "priority": 1}, "remove priority"),
        (
            RULE | {"match": {"dstAddr": "10.0.0.2"}},
            "field l4.dstPort: it is matched exactly, so it needs a value",
        ),
        (RULE | {"match": RULE["match"] | {"dstAddr": "10.0.0.0/8"}}, "cannot have a prefix"),
    ],
)
def test_a_bad_entry_is_named_with_the_valid_choices(entry, said):
    with pytest.raises(DeployError, match=re.escape(said)):
        resolved(ROUTER + FIREWALL, ROUTE, entry)


def test_a_table_takes_no_more_than_its_size():
    with pytest.raises(DeployError, match=r"tableEntries\[4096\]: table routes has room for 4096 entries"):
        resolved(ROUTER, *(ROUTE | {"match": {"dstAddr": n}} for n in range(4097)))


def test_p4c_dpdks_p4info_has_the_names_and_those_of_the_spec_still_work():
    text = (EXAMPLES / "router/psa.spec").read_text().replace("nextHop", "nextHop_1")
    forward = Action(name="In.forward", params=(Field(name="nextHop", bits=48), Field(name="port", bits=16)))
    source = Table(
        name="In.routes", keys=(Field(name="hdr.ipv4.dstAddr", bits=32),), actions=(forward,), size=0
    )
    released = ROUTE | {
        "match": {"headers.ipv4.dstAddr": "10.0.0.0/8"},
        "params": {"nextHop_1": 1, "port": 1},
    }
    for tables in (spec.read_tables(text), spec.with_source_names(spec.read_tables(text), [source])):
        assert resolved(tables, released) == resolved(tables, ROUTE)
    with pytest.raises(DeployError, match=re.escape("it has In.routes")):
        resolved(tables, ROUTE | {"table": "Out.route"})


@pytest.mark.parametrize(("size", "entries"), [("0x10", 16), ("010", 8), ("10", 10)])
def test_a_key_or_a_parameter_may_be_named_size(size, entries):
    text = f"""
        struct metadata_t {{
            bit<16> size
        }}
        metadata instanceof metadata_t
        table sizes {{
            key {{
                m.size exact
            }}
            actions {{
                cut
            }}
            default_action cut args size 5
            size {size}
        }}"""
    (table,) = spec.read_tables(text)
    assert (table.size, [(str(each), each.bits) for each in table.keys]) == (entries, [("size", 16)])
