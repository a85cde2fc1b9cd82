"""BMv2's compile lines, and the lines that carry entries to it."""

import json
import shlex

import pytest

from p4fleet_agent.errors import DeployError
from p4fleet_agent.p4.entities import Refusal, Replica, Session
from p4fleet_agent.p4.formats import read_entries
from p4fleet_agent.p4.p4info import Action, Field, Table
from p4fleet_agent.targets.bmv2 import lines, options, tables
from p4fleet_agent.targets.bmv2.encoder import Bmv2Encoder
from tests.agent.entries import resolve


def checked(line, *extra):
    return " ".join(options.checked("p4c", shlex.split(line), frozenset(extra)))


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("--p4v 16 --p4runtime-files build/basic.p4.p4info.txtpb -o build/basic.json basic.p4", ""),
        ("-b bmv2 -a v1model --p4runtime-file=a.txt --p4runtime-format text ../a.p4 -o 'my folder'", ""),
        ("--target=bmv2 --p4v 14", "--std p4-14"),
        ("-x p4_14 a.p4_14", "--std p4-14"),
        (
            "-D A=1 -DB -I include --Wdisable=unused --maxErrorCount=3",
            "-DA=1 -DB -Iinclude --Wdisable=unused --maxErrorCount 3",
        ),
    ],
)
def test_only_what_changes_the_program_is_kept(line, kept):
    assert checked(line) == kept


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--target dpdk", "use p4c-dpdk"),
        ("--arch psa", "use p4c-dpdk"),
        ("--std p4-15", "p4-14 or p4-16"),
        ("-o", "-o needs a value"),
        ("--toJSON a.json", '"--toJSON" is not allowed'),
        ("'-DA=$(id)'", "only letters"),
        ("-I 'a;b'", "only letters"),
    ],
)
def test_any_other_option_is_refused_by_name(line, complaint):
    with pytest.raises(DeployError, match=complaint):
        checked(line)


def test_an_admin_can_allow_more():
    assert checked("--pp a --validate a.p4", "--pp", "--validate") == "--pp a --validate"


def encoded(text, **kinds):
    keys = tuple(Field(name=name, bits=12, match=match) for name, match in kinds.items())
    action = Action(name="go", symbol="In.go", params=(Field(name="port", symbol="port", bits=9),))
    table = Table(name="t", symbol="In.t", keys=keys, actions=(action,), size=9)
    encoder = Bmv2Encoder("", "", notifies=True)
    return [
        json.loads(line)
        for each in resolve([table], read_entries("file", text))
        for line in encoder.lines(each)
    ]


def test_each_kind_of_key_is_in_whole_bytes():
    ((key, call),) = encoded(
        "table_add t go 1 0x800/3 5&&&0xf 2->300 7 => 258 1",
        a="exact",
        b="lpm",
        c="ternary",
        d="range",
        e="optional",
    )
    assert call == ["In.go", "0102"]
    assert key[3:] == [
        ["exact", "0001"],
        ["lpm", "0800", 3],
        ["ternary", "0005", "000f"],
        ["range", "0002", "012c"],
        ["ternary", "0007", "0fff"],
    ]


def test_the_highest_priority_gets_the_lowest_number_and_none_gets_the_largest():
    text = "\n".join(
        f"- {{table: t, match: {{a: {n}}}, priority: {n}, action: go, params: {{port: 1}}}}" for n in (0, 1)
    )
    low, high = (key[2] for key, _ in encoded(text, a="ternary"))
    assert high < low < 2**31 - 1


def test_a_session_of_several_ports_gets_a_group_that_no_program_can_name():
    text = "mc_mgrp_create 1\nmc_node_create 4 2 3\nmc_node_associate 1 0\nmirroring_add_mc 1 1\nmirroring_add 2 7"
    assert encoded(text) == [
        [["group", 1], [[4, [2, 3]]]],
        [["group", 65537], [[4, [2, 3]]]],
        [["session", 1], [None, 65537]],
        [["session", 2], [7, None]],
    ]


def test_a_clone_that_is_to_be_cut_short_is_refused():
    with pytest.raises(Refusal, match="BMv2 cannot cut a clone short"):
        lines.session(Session(1, (Replica(1),), max_bytes=64))


def test_widths_are_the_switchs_own_and_a_parameter_that_p4c_dropped_is_not_sent():
    params = (Field(name="unread", bits=8), Field(name="port", bits=32))
    described = Table(
        name="t", keys=(Field(name="error", bits=0),), actions=(Action(name="go", params=params),), size=9
    )
    held = {"name": "t", "key": [{"target": ["meta", "error"]}], "action_ids": [7], "max_size": 9}
    program = {
        "headers": [{"name": "meta", "header_type": "meta_t"}],
        "header_types": [{"name": "meta_t", "fields": [["error", 32, False]]}],
        "actions": [{"id": 7, "name": "go", "runtime_data": [{"name": "port", "bitwidth": 9}]}],
        "pipelines": [{"tables": [held]}],
    }
    written = read_entries("file", "table_add t go 2 => 3 4").entries
    (line,) = map(lines.entry, resolve(tables.fitted([described], program), written))
    assert json.loads(line) == [["entry", "t", 0, ["exact", "00000002"]], ["go", "0004"]]
