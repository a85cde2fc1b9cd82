"""Entries as t4p4s holds them in memory. These need no t4p4s."""

import pytest

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.drafts import Drafts, EntryDraft
from p4fleet_agent.p4.entities import Group, Refusal, Replica, Session
from p4fleet_agent.p4.manifest import entities_of, holdings_with
from p4fleet_agent.p4.p4info import Action, Field, P4Info, Table
from p4fleet_agent.targets.t4p4s.encoder import T4p4sEncoder
from p4fleet_agent.targets.t4p4s.tables import Layout

GO = Action(name="In.go", params=(Field(name="dstAddr", bits=48), Field(name="port", bits=9)))
LAYOUT = {
    "name": "In.t",
    "symbol": "t_0",
    "hasEntries": False,
    "actions": {"In.go": {"symbol": "In.go", "params": [["dstAddr_1", 48], ["port", 9]]}},
    "default": {"action": "In.go", "params": ["0x5", "0x101"]},
}


def lines(keys, *matches, params=(0x020000000001, 0x102), size=1000, const=(), groups=()):
    """Where the table has priorities, they rise with the order of the matches."""
    kinds = [kind for _, kind in keys]
    lookup = "exact" if set(kinds) <= {"exact"} else "lpm" if kinds == ["lpm"] else "ternary"
    entries = [LAYOUT["default"] | {"match": match} for match in const]
    table = LAYOUT | {"keys": keys, "lookup": lookup, "size": size, "entries": entries}
    layout = Layout.model_validate({"tables": [table]})
    fields = tuple(Field(name=f"k{n}", bits=bits, match=kind) for n, (bits, kind) in enumerate(keys))
    tables = layout.fitted([Table(name="In.t", keys=fields, actions=(GO,), size=size)])
    written = [
        EntryDraft(
            "here", "t", "go", match, params, n if tables[0].has_priorities else None, default=not match
        )
        for n, match in enumerate(matches)
    ]
    encoder = T4p4sEncoder(layout, "", None)
    vars(encoder)["info"] = P4Info(text="", tables=tuple(tables))
    held = holdings_with(encoder, entities_of(encoder.info, Drafts(written, list(groups))))
    return sorted(
        "\n".join(held.lines()).splitlines(), key=lambda line: line[0] != "+" and (" - " not in line) + 1
    )


def keys_of(encoded):
    return [" ".join(line.split()[1:3]) for line in encoded[1:]]


def rows_of(encoded):
    """As the switch sorts them."""
    return [line.split()[2] for line in sorted(encoded[1:])]


def test_the_programs_default_keeps_its_parameters_until_an_entry_replaces_it():
    assert lines([]) == ["t_0 0 - In.go 000000000005 0101"]
    assert lines([], []) == ["t_0 0 - In.go 020000000001 0201"]


@pytest.mark.parametrize(
    ("keys", "match", "expected"),
    [
        ([(16, "exact"), (48, "exact"), (9, "exact")], [0x800, 0xAABB, 0x102], ["0 000800000000aabb0201"]),
        ([(32, "lpm")], ["10.0.1.0/24"], ["24 0001000a"]),
        ([(16, "lpm")], ["0x1200/8"], ["24 0012"]),
        ([(128, "lpm")], ["2001:db8::/32"], ["32 20010db8" + "00" * 12]),
        ([(32, "lpm")], ["0.0.0.0/0"], ["0 00000000"]),
    ],
)
def test_up_to_32_bits_a_value_is_little_endian_and_a_prefix_counts_from_bit_32(keys, match, expected):
    assert keys_of(lines(keys, match)) == expected


def test_ternary_rows_go_by_priority_and_a_range_becomes_prefixes():
    assert rows_of(lines([(8, "ternary"), (8, "range")], ["*", "*"], ["0x10&&&0xf0", "3->8"])) == [
        "1003f0ff",
        "1004f0fc",
        "1008f0ff",
        "00000000",
    ]


def test_beside_an_exact_key_the_longest_prefix_comes_first():
    assert rows_of(lines([(8, "exact"), (8, "lpm")], [1, "0/1"], [1, "0/4"])) == [
        "0100fff0",
        "0100ff80",
    ]


def test_const_entries_keep_their_order_and_of_two_with_one_key_the_first_counts():
    assert rows_of(lines([(8, "ternary")], const=[[["0x0", "0x0"]], [["0x1", "0xff"]]])) == [
        "0000",
        "01ff",
    ]
    assert keys_of(lines([(8, "exact")], const=[[["0x1", "0xff"]]] * 2)) == ["0 01"]


def test_a_group_and_a_session_list_their_replicas():
    replicas = Replica(1), Replica(2, 9)
    given = [("here", Group(7, replicas)), ("here", Session(7, replicas, max_bytes=64))]
    assert sorted(lines([], groups=given)[:2]) == ["+ 7 1:0 2:9", "+session 7/64 1:0 2:9"]


def test_a_parameter_has_the_sources_name_and_the_compilers_still_works():
    source, released = ({name: 1, "port": 2} for name in ("dstAddr", "dstAddr_1"))
    assert lines([], [], params=source) == lines([], [], params=released)
    with pytest.raises(InvalidEntry, match=r"it has dstAddr, port$"):
        lines([], [], params={"dst": 1})


def test_a_switch_with_the_last_releases_code_refuses_what_it_would_get_wrong():
    def table(kind):
        own = LAYOUT | {"keys": [[8, kind]], "lookup": "exact", "size": 9, "entries": []}
        described = Table(name="In.t", keys=(Field(name="k", bits=8),), actions=(GO,), size=9)
        return Layout.model_validate({"repaired": False, "tables": [own]}).fitted([described])[0]

    assert not table("exact").unsupported and "edit the program" in table("range").unsupported
    with pytest.raises(Refusal, match="edit the program"):
        T4p4sEncoder(Layout(repaired=False, tables=[]), "", None).lines(Group(1, (Replica(1, 0),)))
