import pytest

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4.formats import read_entries
from p4fleet_agent.p4.p4info import Action, Field, Table
from p4fleet_cli.stf import fit
from p4fleet_cli.stf.compare import Seen, differences
from p4fleet_cli.stf.conformance import kind_of
from p4fleet_cli.stf.script import CannotRun, parse, read
from p4fleet_cli.terminal import Failure
from tests.agent.entries import resolve

SEND = "packet 0 00\n"


def differing(text, *came):
    seen = [Seen(port, bytes.fromhex(frame), "t.stf:1") for port, frame in came]
    return [str(each) for each in differences(parse("t.stf", SEND + text), seen)]


@pytest.mark.parametrize(
    ("expected", "frame", "is_right"),
    [
        ("AB cd", "abcd", True),
        ("abcd", "abcdef", True),
        ("abc", "abcd", True),
        ("a* *d $", "a12d", True),
        ("abcd$", "abcdef", False),
        ("abcd**", "abcd", False),
        ("a**d", "a12e", False),
    ],
)
def test_an_expectation_is_a_prefix_with_wildcards_unless_it_ends_in_a_dollar(expected, frame, is_right):
    assert (not differing(f"expect 1 {expected}", (1, frame))) == is_right


def test_order_counts_within_a_port_only():
    text = "expect 1 aa\nexpect 2 bb\nexpect 1 cc"
    assert not differing(text, (2, "bb"), (1, "aa"), (1, "cc"))
    assert len(differing(text, (1, "cc"), (2, "bb"), (1, "aa"))) == 2


def test_a_frame_on_the_wrong_port_is_both_missing_and_unexpected():
    assert differing("expect 1 aa", (2, "aa")) == [
        "t.stf:2: no frame came out of port 1\n  expected    0  aa",
        "t.stf:1: an unexpected frame came out of port 2\n  seen        0  aa",
    ]


def test_a_bare_expect_allows_any_frames_on_its_port_alone():
    assert not differing("expect 1", (1, "aa"), (1, "bb"))
    assert differing("expect 1", (0, "aa"))


def test_the_digits_that_differ_are_marked():
    (shown,) = differing("expect 1 00112233 4*55$", (1, "00112033445566"))
    assert shown.splitlines()[1:] == [
        "  expected    0  00112233 4*55$",
        "  seen        0  00112033 445566",
        "                      ^       ^^",
    ]


def test_each_packet_has_the_entries_before_it_on_their_own_lines():
    script = parse(
        "t.stf", "# Hello\nadd t k:1 a()\npacket 0 00\nwait\npacket 0 01\nadd t k:2 a()\npacket 0 02"
    )
    first, second, third = (each.entries for each in script.packets)
    assert first == second
    assert [each.place for each in read_entries("t.stf", third).entries] == ["t.stf:2", "t.stf:6"]


def test_a_file_from_windows_reads_the_same(tmp_path):
    text = "add t k:1 a()\npacket 0 00\t11 # Hello\nexpect 1 00 $\n"
    (tmp_path / "t.stf").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read(tmp_path / "t.stf") == parse("t.stf", text)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("pakcet 0 00", '"pakcet" is no STF command'),
        ("packet 0 001", "has 3 hexadecimal digits"),
        ("packet 0 0x00", '"x" is no hexadecimal digit'),
        ("packet 0 **", '"*" is no hexadecimal digit'),
        ("packet ab cd", "give a decimal port"),
        ("expect", "give a decimal port"),
        ("expect 0 00 $ 11", '"$" is no hexadecimal digit'),
        ("add t k:1 a", "write add TABLE [PRIORITY] KEY:VALUE... ACTION("),
        ("add t k:1 k:2 a()", 'give "k" once'),
        ("setdefault t k:1 a()", "write setdefault TABLE ACTION("),
        ("mc_node_associate 1 0", "there is no node 0"),
    ],
)
def test_a_mistake_is_named_by_file_and_line(line, said):
    with pytest.raises(Failure) as caught:
        parse("t.stf", f"{SEND}\n{line}\n")
    assert str(caught.value).startswith("t.stf:3: ") and said in str(caught.value)
    assert not isinstance(caught.value, CannotRun)


@pytest.mark.parametrize(
    "text", ["# Nothing", f"{SEND}check_counter c(0) packets == 1", f"{SEND}register_write r 0 1"]
)
def test_a_test_that_we_cannot_check_never_passes(text):
    with pytest.raises(CannotRun):
        parse("t.stf", text)


@pytest.mark.parametrize(("ports", "first"), [((1, 3), 0), ((1, 4), 1), ((510,), None), ((0, 4), None)])
def test_ports_that_span_at_most_four_are_mapped(ports, first):
    script = parse("t.stf", "".join(f"packet {port} 00\n" for port in ports))
    if first is None:
        with pytest.raises(CannotRun):
            fit.first_port(script)
    else:
        assert fit.first_port(script) == first


def test_a_short_frame_is_not_padded_for_a_program_that_asks_for_its_length():
    assert fit.padded(parse("t.stf", SEND), ["// packet_length"]).packets[0].padding
    fit.padded(parse("t.stf", f"packet 0 {'00' * 14}"), ["x = meta.packet_length;"])
    with pytest.raises(CannotRun, match=r"t\.stf:1: .* packet_length"):
        fit.padded(parse("t.stf", SEND), ["x = meta.packet_length;"])


def entry(line, **kinds):
    names = {"stack": "hdr.extra[0].h", "valid": "hdr.data.$valid$"}
    keys = [
        Field(name=names.get(name, f"hdr.data.{name}"), bits=32, match=kind) for name, kind in kinds.items()
    ]
    action = Action(name="In.set", params=(Field(name="val", bits=48), Field(name="port", bits=9)))
    table = Table(name="In.t", keys=tuple(keys), actions=(action,), size=8)
    return resolve([table], read_entries("t.stf", line).entries)[0]


ALL = 2**32 - 1


@pytest.mark.parametrize(
    ("keys", "kinds", "match"),
    [
        ("7 data.f:0x****0101", {"f": "ternary"}, ((0x101, 0xFFFF),)),
        ("7 f:0x25", {"f": "ternary"}, ((0x25, 0xFF),)),
        ("7 f:0b1*", {"f": "ternary", "g": "ternary"}, ((2, 2), (0, 0))),
        ("7 f:0xc0a8****", {"f": "lpm"}, ((0xC0A80000, 0xFFFF0000),)),
        ("f:0x0a000000/8", {"f": "lpm", "g": "exact"}, ((0x0A000000, 0xFF000000), (0, ALL))),
        ("extra$0.h:0x25", {"stack": "exact"}, ((0x25, ALL),)),
        ("data:1", {"valid": "exact", "f": "exact"}, ((1, ALL), (0, ALL))),
        ("data.valid:1", {"valid": "exact"}, ((1, ALL),)),
    ],
)
def test_keys_mean_what_they_do_to_p4c(keys, kinds, match):
    added = entry(f"add t {keys} set(port:2, val:100000000000) = A", **kinds)
    assert (added.match, added.call.params) == (match, (100000000000, 2))
    assert added.priority == (7 if "ternary" in kinds.values() else 0)


def test_the_last_default_holds():
    assert entry(
        "setdefault t set(val:1, port:1)\nsetdefault t set(val:2, port:2)", f="exact"
    ).call.params == (
        2,
        2,
    )


def test_a_key_that_the_table_lacks_is_named_with_its_line():
    with pytest.raises(InvalidEntry, match=r't\.stf:2: table In\.t has no field "g"'):
        entry("\nadd t g:1 set(val:1, port:1)", f="exact")


@pytest.mark.parametrize(
    ("text", "kind"),
    [("#include <bmv2/psa.p4>", "psa"), ("parser start {", "P4-14"), ("#include <ebpf_model.p4>", None)],
)
def test_a_programs_kind_follows_from_its_source(text, kind):
    assert kind_of(text) == kind
