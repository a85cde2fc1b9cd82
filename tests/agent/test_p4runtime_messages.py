import pytest
from finsy.proto import p4i, p4r
from google.protobuf import json_format, text_format

from p4fleet_agent.p4 import notation, values
from p4fleet_agent.p4.entities import Code, Refusal
from p4fleet_agent.p4.p4info import Field
from p4fleet_agent.p4.p4info_json import read_p4info
from p4fleet_agent.serve.p4runtime import table_entries
from p4fleet_agent.serve.p4runtime.actions import choice_in
from p4fleet_agent.serve.p4runtime.outlines import differences, outline
from p4fleet_agent.serve.p4runtime.schema import Schema

P4INFO = """
tables {
  preamble { id: 1 name: "In.rules" }
  match_fields { id: 1 name: "vlan" bitwidth: 12 match_type: EXACT }
  match_fields { id: 2 name: "hdr.ipv4.dstAddr" bitwidth: 32 match_type: LPM }
  match_fields { id: 3 name: "kind" bitwidth: 16 match_type: TERNARY }
  match_fields { id: 4 name: "port" bitwidth: 8 match_type: RANGE }
  match_fields { id: 5 name: "src" bitwidth: 48 match_type: OPTIONAL }
  action_refs { id: 2 }
  size: 8
}
actions { preamble { id: 2 name: "In.forward" } params { id: 1 name: "port" bitwidth: 9 } }
"""
VLAN = r'match { field_id: 1 exact { value: "\0" } }'
FORWARD = r'action { action { action_id: 2 params { param_id: 1 value: "\1" } } }'
WHOLE = rf"""{VLAN}
match {{ field_id: 2 lpm {{ value: "\n\0\0\0" prefix_len: 8 }} }}
match {{ field_id: 3 ternary {{ value: "\1" mask: "\1\1" }} }}
match {{ field_id: 4 range {{ low: "\0" high: "\7" }} }}
match {{ field_id: 5 optional {{ value: "\5" }} }}
{FORWARD} metadata: "mine" controller_metadata: 7"""


def p4info(text=P4INFO):
    return text_format.Parse(text, p4i.P4Info())


def message(text):
    return text_format.Parse(f"table_id: 1 priority: 3 {text}", p4r.TableEntry())


def decoded(text):
    schema, given = Schema(read_p4info(json_format.MessageToJson(p4info()))), message(text)
    key = table_entries.key_in(given, schema)
    return table_entries.entry_in(given, key, choice_in(given.action, key.table, schema))


def encoded(entry):
    table_entries.put_entry(written := p4r.TableEntry(), entry)
    return written


@pytest.mark.parametrize("text", [WHOLE, VLAN + FORWARD])
def test_an_entry_reads_back_as_it_was_written_with_its_shortest_byte_strings(text):
    assert encoded(decoded(text)) == message(text)
    assert encoded(decoded(text.replace('value: "', r'value: "\000\000'))) == message(text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (FORWARD, "needs a value"),
        (VLAN + VLAN + FORWARD, "given twice"),
        (VLAN.replace(r"\0", "") + FORWARD, "is empty"),
        (VLAN.replace(r"\0", r"\020\000") + FORWARD, "takes 13 bits, and it has 12"),
        (VLAN.replace("exact", "optional") + FORWARD, "of the kind exact"),
        (WHOLE.replace("field_id: 5", "field_id: 6"), "no field with id 6"),
        (WHOLE.replace("prefix_len: 8", "prefix_len: 33"), "no prefix of 33"),
        (WHOLE.replace("prefix_len: 8", "prefix_len: 4"), "outside its mask"),
        (WHOLE.replace(r'value: "\1" mask: "\1\1"', r'value: "\0" mask: "\0"'), "leave it out"),
        (WHOLE.replace(r'high: "\7"', r'high: "\377"'), "leave it out"),
        (WHOLE.replace(r'low: "\0"', r'low: "\11"'), "ends before it begins"),
        (VLAN, "needs one of the actions In.forward"),
        (VLAN + FORWARD.replace("param_id: 1", "param_id: 2"), "takes port"),
        (VLAN + FORWARD + " is_default_action: true", "neither match nor priority"),
    ],
)
def test_a_malformed_entry_is_an_invalid_argument(text, said):
    with pytest.raises(Refusal, match=said) as raised:
        decoded(text)
    assert raised.value.code == Code.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("pushed", "found"),
    [
        (
            P4INFO.replace('"In.rules"', '"In.rules" alias: "r" annotations: "@a"')
            + 'pkg_info { arch: "x" }',
            [],
        ),
        (P4INFO.replace("size: 8", "size: 9"), ["tables > In.rules > size is 9, and in the running one 8"]),
        (
            P4INFO.replace("bitwidth: 9", "bitwidth: 8"),
            ["actions > In.forward > params > port > bitwidth is 8, and in the running one 9"],
        ),
        (
            P4INFO.replace('id: 1 name: "In', 'id: 7 name: "In'),
            ["tables > In.rules > id is 7, and in the running one 1"],
        ),
        (P4INFO + 'counters { preamble { id: 3 name: "c" } }', ["counters > c is only in the pushed one"]),
        (P4INFO[: P4INFO.index("actions {")], ["actions > In.forward is only in the running one"]),
    ],
)
def test_p4infos_differ_only_in_what_gives_a_message_its_meaning(pushed, found):
    assert list(differences(outline(p4info(pushed)), outline(p4info()))) == found


def test_what_read_shows_of_a_key_means_the_same_in_a_manifest():
    entry = decoded(WHOLE)
    shown = notation.match_of(entry)
    assert list(shown.values()) == [0, "10.0.0.0/8", "0x1&&&0x101", "0->7", "00:00:00:00:00:05"]
    assert tuple(values.key(shown[key.name], key) for key in entry.table.keys) == entry.match


@pytest.mark.parametrize(
    ("name", "bits", "shown"),
    [
        ("hdr.ipv4.srcAddr", 32, "0.0.0.1"),
        ("nhop_ipv4", 32, "0.0.0.1"),
        ("nextHop", 48, "00:00:00:00:00:01"),
        ("hdr.ipv6.dst", 128, "::1"),
        ("dst_port", 32, 1),
        ("hdr.ipv4.mark", 32, 1),
        ("ingress_global_timestamp", 48, 1),
    ],
)
def test_an_address_is_known_by_its_width_and_its_name(name, bits, shown):
    assert notation.value_of(1, Field(name=name, bits=bits)) == shown
