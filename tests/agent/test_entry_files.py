"""Entry files in each format, against a P4Info as p4c writes it."""

import gzip
import json
import re

import pytest

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import EntryDraft
from p4fleet_agent.p4.formats import checked, read_entries
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.p4info_json import read_p4info
from tests.agent.entries import resolve


def table(name, *keys):
    fields = [{"name": field, "bitwidth": bits, "matchType": kind} for field, bits, kind in keys]
    actions = [{"id": 1}, {"id": 2}]
    return {"preamble": {"id": 9, "name": name}, "matchFields": fields, "actionRefs": actions, "size": "8"}


PARAMS = [{"name": "dstAddr", "bitwidth": 48}, {"name": "port", "bitwidth": 9}]
P4INFO = {
    "tables": [
        table("In.routes", ("hdr.ipv4.dstAddr", 32, "LPM")),
        table("In.acl", ("hdr.ipv4.protocol", 8, "TERNARY"), ("hdr.tcp.dstPort", 16, "RANGE")),
    ],
    "actions": [
        {"preamble": {"id": 1, "name": "In.forward"}, "params": PARAMS},
        {"preamble": {"id": 2, "name": "In.drop"}},
    ],
}
TABLES = read_p4info(json.dumps(P4INFO)).tables
FILES = {
    "yaml": """
# Routes.
- {table: routes, default: true, action: drop}
- table: routes
  match: {dstAddr: 10.0.1.0/24}
  action: forward
  params: {dstAddr: 10:00:00:00:01:11, port: 1}
""",
    "json": """{
\t"target": "bmv2", "p4info": "build/x.txtpb", "bmv2_json": "build/x.json",
\t"table_entries": [
\t\t{"table": "In.routes", "default_action": true, "action_name": "In.drop", "action_params": {}},
\t\t{"table": "In.routes", "match": {"hdr.ipv4.dstAddr": ["10.0.1.0", 24.0]},
\t\t "action_name": "In.forward", "action_params": {"dstAddr": "10:00:00:00:01:11", "port": 1}}
\t]
}""",
    "cli": """# Routes.
table_add routes drop 10.9.9.9/32 =>
table_clear In.routes
table_set_default routes forward 0 0
table_set_default routes drop

table_add  In.routes forward 10.0.1.77/24 => 10:00:00:00:01:11 0x1  # BMv2 masks the 77 off.
""",
}


def applied(text, *later):
    entries = resolve(TABLES, read_entries("f", text).entries, later)
    return [(each.table.name, each.match, each.call.action.name, each.call.params) for each in entries]


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_each_format_gives_the_same_entries(text):
    assert sorted(applied(text), key=lambda each: bool(each[1])) == [
        ("In.routes", None, "In.drop", ()),
        ("In.routes", ((0x0A000100, 0xFFFFFF00),), "In.forward", (0x100000000111, 1)),
    ]


def test_table_entries_replace_the_files_with_the_same_key():
    later = EntryDraft("tableEntries[0]", "routes", "drop", {"dstAddr": "10.0.1.0/24"})
    assert [action for _, _, action, _ in applied(FILES["cli"], later)] == ["In.drop", "In.drop"]


def test_for_commands_the_lowest_priority_wins_and_twelve_digits_are_decimal():
    text = "table_add acl drop 6&&&0xff 1->80 => 2\ntable_add acl forward 0 &&& 0 0->9 => 100000000000 1 1"
    second, first = resolve(TABLES, read_entries("f", text).entries)
    assert first.priority > second.priority
    assert (second.match, first.call.params) == (((6, 0xFF), (1, 80)), (100000000000, 1))


def test_groups_and_sessions_are_the_same_in_both_formats():
    commands = "mc_mgrp_create 1\nmc_node_create 7 1 2\nmc_node_associate 1 0\nmirroring_add 5 3"
    runtime = {
        "multicast_group_entries": [
            {"multicast_group_id": 1, "replicas": [{"egress_port": n, "instance": 7} for n in (1, 2)]}
        ],
        "clone_session_entries": [{"clone_session_id": 5, "replicas": [{"egress_port": 3, "instance": 0}]}],
    }
    for written in (read_entries("f", commands), read_entries("f", json.dumps(runtime))):
        copies = [(each.id, tuple(one[:2] for one in each.replicas)) for _, each in written.settings]
        assert copies == [(1, ((1, 7), (2, 7))), (5, ((3, 0),))]


@pytest.mark.parametrize(
    ("kind", "good", "bad", "said"),
    [
        ("yaml", "port: 1", "port: 512", "f:4: parameter port: 512 does not fit 9 bits"),
        ("yaml", "  action: forward", "  actoin: forward", 'f:4: "actoin" is no known field'),
        ("yaml", "port: 1}", "port: 1", "f:8: this is not valid YAML"),
        (
            "json",
            '"port": 1',
            '"prt": 1',
            'f:5: action In.forward has no parameter "prt"; it has dstAddr, port',
        ),
        (
            "json",
            '"10.0.1.0", 24',
            '"10.0.1.1", 24',
            "f:5: field hdr.ipv4.dstAddr: ['10.0.1.1', 24] has bits set",
        ),
        ("json", '"action_name": "In.drop", ', "", 'f:4: "action_name" is missing'),
        ("json", "{}},", "{}}", "f:5: this is not valid JSON"),
        ("json", "table_entries", "tableentries", 'f: "tableentries" is no known field'),
        ("cli", "0x1", "", "f:7: action In.forward has 2 parameters (dstAddr, port), not 1"),
        (
            "cli",
            "table_clear In.routes",
            "register_read r 0",
            'f:3: p4fleet cannot apply "register_read"',
        ),
        ("cli", "table_clear In.routes", "table_add routes drop 10.9.9.9/32", "f:3: duplicate key: f:2"),
        (
            "cli",
            "table_clear In.routes",
            "table_add acl drop 6 80 =>",
            "f:3: give the 0 parameters of action In.drop, and",
        ),
        ("cli", "table_clear In.routes", "table_add routes", "f:3: write table_add TABLE ACTION"),
        ("cli", "table_clear In.routes", "mc_node_associate 1 0", "f:3: there is no node 0"),
    ],
)
def test_a_mistake_is_named_by_file_and_line(kind, good, bad, said):
    with pytest.raises(InvalidEntry, match=re.escape(said)):
        applied(FILES[kind].replace(good, bad))


def test_a_number_of_over_64_bits_needs_no_quotes():
    (entry,) = read_entries("f", f"- {{table: t, action: a, params: {{address: {2**127:#x}}}}}").entries
    assert entry.params == {"address": str(2**127)}


def test_yaml_may_use_anchors_merges_and_the_key_of_a_manifest():
    text = """
other: {a: [1]}
tableEntries:
- &first {table: routes, match: {dstAddr: 10.0.1.0/24}, action: forward, params: &to {dstAddr: 1, port: 2}}
- {match: {dstAddr: 10.0.2.0/24}, <<: *first, params: {<<: *to, port: "3"}}
---
"""
    assert [(match[0][0], params) for _, match, _, params in applied(text)] == [
        (0x0A000100, (1, 2)),
        (0x0A000200, (1, 3)),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- {table: t, action: a}\n---\n- {table: t, action: a}", "f must be one YAML list"),
        ("entries: []", "f must be one YAML list"),
        ("- *unknown", "f:1: this is not valid YAML: found undefined alias"),
        ("- &own [*own]", "f:1: this is not valid YAML: found undefined alias"),
        ("\n- {table: !!int x}", "f:2: this is not valid YAML: this is no valid int"),
        ("- {[a]: 1}", "f:1: this is not valid YAML: a key must be"),
        ("[" * 150, "f is nested too deeply"),
        ('{"table_entries": ' + "[" * 100_000, "f is nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_of_the_wrong_shape_is_refused(text, said):
    with pytest.raises(InvalidEntry, match=re.escape(said)):
        read_entries("f", text)


@pytest.mark.parametrize(("kind", "place"), [("yaml", "f:4"), ("json", "f:5"), ("cli", "f:2")])
def test_reading_stops_at_the_entry_that_is_too_many_and_defaults_do_not_count(monkeypatch, kind, place):
    monkeypatch.setattr(checked, "MAX_FILE_ENTRIES", 0)
    with pytest.raises(InvalidEntry, match=f"{place}: a file may have 0 entries"):
        read_entries("f", FILES[kind])


def test_a_packed_file_is_read_up_to_a_bound_and_a_damaged_one_is_named():
    packed = gzip.compress(FILES["cli"].encode())
    assert EntryFile("f", packed).text() == FILES["cli"]
    with pytest.raises(InvalidEntry, match="f is a damaged gzip file"):
        EntryFile("f", packed[:-9]).text()
    with pytest.raises(InvalidEntry, match="f holds over 64 MiB"):
        EntryFile("f", gzip.compress(b"\n" * 2**24) * 60).text()
