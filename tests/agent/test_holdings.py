"""What a client's updates make of what a switch holds, and how that is stored and fitted to the next program."""

import json

import pytest

from p4fleet_agent.p4 import packets, records
from p4fleet_agent.p4.digests import DigestLists
from p4fleet_agent.p4.entities import (
    Call,
    Change,
    DigestConfig,
    Entry,
    EntryKey,
    Group,
    Packet,
    Refusal,
)
from p4fleet_agent.p4.holdings import Edit, Holdings
from p4fleet_agent.p4.p4info import Digest, Field
from p4fleet_agent.targets.swx.encoder import SwxEncoder
from p4fleet_cli.terminal import EXAMPLES

INSERT, MODIFY, DELETE = Change
L2FWD = (EXAMPLES / "l2fwd/psa.spec").read_text().replace("size 0x1000", "size 3")
ENCODER = SwxEncoder(L2FWD, "", "")
(TABLE,) = ENCODER.info.tables


def entry(address, port=1):
    match = None if address is None else ((address, (1 << 48) - 1),)
    return Entry(TABLE, match, 0, Call(TABLE.actions[0], (port,)))


def apply(holdings, *updates):
    edit, codes = Edit(), []
    for each in updates:
        try:
            codes.append(holdings.update(*each, edit))
        except Refusal as refusal:
            codes.append(refusal.code.name)
    return codes, sorted(edit.removed), sorted(edit.added)


@pytest.mark.parametrize(
    ("updates", "codes"),
    [
        ([(INSERT, entry(2)), (INSERT, entry(2, 5))], [None, "ALREADY_EXISTS"]),
        ([(MODIFY, entry(2)), (DELETE, entry(2))], ["NOT_FOUND"] * 2),
        ([(each, entry(1)) for each in Change], ["ALREADY_EXISTS", "PERMISSION_DENIED", "PERMISSION_DENIED"]),
        ([(INSERT, entry(n)) for n in (2, 3, 4)], [None, None, "RESOURCE_EXHAUSTED"]),
        ([(INSERT, entry(2)), (INSERT, entry(3)), (DELETE, entry(2)), (INSERT, entry(4))], [None] * 4),
        ([(INSERT, entry(None)), (INSERT, entry(2)._replace(priority=1))], ["INVALID_ARGUMENT"] * 2),
        ([(INSERT, Group(0)), (INSERT, Group(1))], ["INVALID_ARGUMENT", "UNIMPLEMENTED"]),
    ],
)
def test_each_update_gets_its_own_answer_and_the_manifests_entry_is_not_the_clients(updates, codes):
    holdings = Holdings(ENCODER)
    holdings.add_to_manifest(entry(1))
    assert apply(holdings, *updates)[0] == codes


def test_only_what_differs_goes_to_the_switch_and_a_reset_brings_the_programs_default_back():
    holdings, line = Holdings(ENCODER), "dmac match 0x000000000002 action forward port 0x000{}".format
    assert apply(holdings, (INSERT, entry(2)), (INSERT, entry(3)), (DELETE, entry(3)))[1:] == ([], [line(1)])
    assert apply(holdings, (MODIFY, entry(2, 7)))[1:] == ([line(1)], [line(7)])
    own, written = ["dmac action discard"], ["dmac action forward port 0x0001"]
    assert apply(holdings, (MODIFY, entry(None)))[1:] == (own, written)
    assert apply(holdings, (MODIFY, EntryKey(TABLE, None)))[1:] == (written, own)
    assert str(holdings.entry(EntryKey(TABLE, None)).call.action) == "discard"


def test_an_edit_is_taken_back_whole():
    holdings, edit = Holdings(ENCODER), Edit()
    apply(holdings, (INSERT, entry(2)), (INSERT, entry(3)))
    before = sorted(holdings.lines()), dict(holdings.clients)
    for update in [(MODIFY, entry(2, 7)), (DELETE, entry(3)), (INSERT, entry(4)), (MODIFY, entry(None))]:
        holdings.update(*update, edit)
    holdings.undo(edit)
    assert (sorted(holdings.lines()), holdings.clients) == before and holdings.count(Entry, TABLE) == 2


def fitted(spec):
    held = entry(2, 300)._replace(metadata=b"mine")
    return records.Fitter(SwxEncoder(spec, "", "").info).entity(records.key_of(held), records.value_of(held))


def test_an_entry_fits_a_program_whose_table_has_a_wider_parameter_and_one_more_ternary_key():
    edited = L2FWD.replace("bit<16> port", "bit<32> port").replace(
        "exact", "exact\nh.ethernet.srcAddr wildcard"
    )
    found = fitted(edited)
    assert (found.match, found.call.params, found.metadata) == (((2, (1 << 48) - 1), (0, 0)), (300,), b"mine")
    assert apply(Holdings(SwxEncoder(edited, "", "")), (INSERT, found))[0] == [None]


def test_the_longest_prefix_still_wins_in_a_table_that_gains_priorities():
    edited = L2FWD.replace("exact", "lpm\nh.ethernet.srcAddr wildcard")
    fitter = records.Fitter(SwxEncoder(edited, "", "").info)
    keys = [("entry", "dmac", 0, ("dstAddr", "lpm", 48, 0, 2**48 - 2 ** (48 - n))) for n in (0, 8, 24)]
    value = ("forward", {"port": 1}, 0, "", 0)
    assert [fitter.entity(json.dumps(key), json.dumps(value)).priority for key in keys] == [1, 9, 25]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("dmac", "other", 'no table "dmac"'),
        ("forward", "send", 'no action "forward"'),
        ("bit<16> port", "bit<8> port", "does not fit the 8 bits"),
        ("bit<16> port", "bit<16> port\nbit<8> queue", "no value for queue"),
        ("exact", "lpm", "matched as lpm"),
        ("exact", "exact\nh.ethernet.srcAddr exact", "no value for ethernet.srcAddr"),
    ],
)
def test_one_that_does_not_fit_has_the_reason(old, new, why):
    with pytest.raises(ValueError, match=why):
        fitted(L2FWD.replace(old, new))


def test_a_bare_specs_arrays_are_counters_if_it_only_adds_to_them():
    arrays = "".join(
        f"regarray {name} size 0x4 initval 0\n" for name in ("a_0_packets", "a_0_bytes", "b", "c")
    )
    code = "regadd a_0_packets 0 1\nregadd a_0_bytes 0 m.size\nregadd b 0 1\nregadd c 0 1\nregrd m.x c 0\n"
    info = SwxEncoder(L2FWD.replace("apply {", f"{arrays}apply {{\n{code}"), "", "").info
    assert [(str(each), each.unit) for each in info.counters] == [("a", "both"), ("b", "packets")]
    assert [str(each) for each in info.registers] == ["c"]
    assert [each["preamble"]["id"] for each in json.loads(info.text)["counters"]] == [
        each.id for each in info.counters
    ]


def test_metadata_that_is_not_in_whole_bytes_is_packed_from_the_top():
    header = (Field(name="port", bits=9), Field(name="why", bits=7))
    frame = packets.frame_of(Packet(b"data", (0x101, 3)), header)
    assert frame == b"\x80\x83data" and packets.packet_of(frame, header) == Packet(b"data", (0x101, 3))


def test_a_sample_is_reported_again_only_once_its_list_is_acknowledged_or_that_is_overdue():
    config, lists = (
        DigestConfig(Digest(name="d", fields=()), max_list_size=1, ack_timeout_ns=10**9),
        DigestLists(),
    )

    def reported(now):
        return [(each.list_id, *each.samples) for each in lists.lists(config, [(1,), (2,), (1,)], now)]

    assert (reported(0), reported(0.1)) == ([(1, (1,)), (2, (2,))], [])
    lists.acknowledge(2)
    assert (reported(0.5), reported(1.2)) == ([(3, (2,))], [(4, (1,))])
