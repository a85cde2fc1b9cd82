"""What p4c-dpdk refuses, and what it says of a program."""

import re

import pytest

from tests.e2e.harness import V1MODEL, needs_p4c_dpdk
from tests.e2e.psa import PNA, frames, packet_test, program
from tests.e2e.test_p4c_dpdk import RIGHT

pytestmark = needs_p4c_dpdk


def lines(*statements):
    return "\n".join(statements)


# Each line that ends in a comment must be named, with that comment's words.
REFUSED = {
    "copies": program(
        send="",
        ingress=lines(
            "if (hdr.data.a == 1) { multicast(ostd, (MulticastGroup_t)1); } // multicast",
            "if (hdr.data.a == 2) { ostd.clone = true; } // clone",
            "if (hdr.data.a == 3) { send_to_port(ostd, PSA_PORT_CPU); } // PSA_PORT_CPU",
        ),
    ),
    "externs": program(
        declare="Meter<bit<8>>(4, PSA_MeterType_t.BYTES) meter;",
        ingress="if (meter.execute(0) == PSA_MeterColor_t.RED) { hdr.data.a = 1; } // Meter",
        declare_in_deparser="Digest<meta_t>() digest;",
        deparse="digest.pack(meta); // Digest",
    ),
    "numbers": program(
        types="header wide_t { bit<136> a; }",
        headers="wide_t wide;",
        parse="packet.extract(hdr.wide);",
        ingress="hdr.wide.a = hdr.wide.a + 1; // arithmetic on more than 128 bits",
    ),
    "sizes": program(
        declare=lines(
            "table t { key = { hdr.data.a: exact; } actions = { NoAction; } size = 1 << 30; } // a size of 1073741824",
            "Register<bit<128>, bit<32>>(0x40000001) cells; // a size of 2147483650",
        ),
        ingress="t.apply(); cells.write(0, 1);",
    ),
    "a port without send_to_port": program(
        send="", ingress="ostd.egress_port = (PortId_t)1; // setting egress_port while drop stays true"
    ),
    "copies in PNA": program(
        PNA,
        ingress=lines(
            "mirror_packet((MirrorSlotId_t)1, (MirrorSessionId_t)1); // mirror_packet",
            "recirculate(); // recirculate",
        ),
    ),
    "v1model": V1MODEL.partition("\n")[2].replace(") main;", ") main; // the v1model architecture"),
}

ADVICE = {"sizes": "make it smaller", "a port without send_to_port": "call send_to_port"}


def refusal(fleet, source):
    fleet.apply("ours", source, compilerCommand=f"p4c-dpdk --arch {'pna' if 'PNA_NIC' in source else 'psa'}")
    return fleet.reason("ours", "Compiled", "Unsupported")


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses_by_name_and_line(fleet, name):
    message = refusal(fleet, REFUSED[name])
    named = [
        (n, line.split("// ")[1]) for n, line in enumerate(REFUSED[name].split("\n"), 1) if " // " in line
    ]
    assert named and ADVICE.get(name, "use p4c-bm2-ss") in message
    for number, what in named:
        assert what in message and f"(ours.p4:{number})" in message.partition(what)[2], message


def test_add_on_miss_is_not_sent_to_a_switch_that_lacks_it_too(fleet, tmp_path):
    declare = """action seen(bit<8> n) { hdr.data.b = n; }
    action learn() { add_entry("seen", {8w1}, (ExpireTimeProfileId_t)0); }
    table t { key = { hdr.data.a: exact; } actions = { @tableonly seen; @defaultonly learn; }
        add_on_miss = true; const default_action = learn(); }"""
    source, sent = program(PNA, declare=declare, ingress="t.apply();"), frames(("00", None))
    code, said = packet_test(fleet, tmp_path, source, sent)
    if "while 2 are expected" in said:  # The PNA of 2022.
        code, said = packet_test(fleet, tmp_path, source.replace(", (ExpireTimeProfileId_t)0", ""), sent)
    assert (
        code == 3 and "add_entry (ours.p4:" in said and "a Register" in said and "p4c-bm2-ss" not in said
    ), said


def test_run_shows_the_compilers_warnings_even_from_the_cache(fleet, tmp_path):
    (tmp_path / "ours.p4").write_text(program(ingress="bit<8> unset; hdr.data.a = unset;"))
    for name in ("first", "second"):
        done = fleet.cli("run", str(tmp_path / "ours.p4"), "--name", name, "-n", fleet.namespace, check=False)
        assert done.returncode == 0 and re.search(r"\.p4\(\d+\): .*unset.* may be uninitialized", done.stderr)


def test_a_mistake_in_the_program_stays_a_compile_error(fleet):
    fleet.apply("ours", program(ingress="hdr.data.a = hdr.data.c;"), compilerCommand="p4c-dpdk")
    assert "ours.p4(" in fleet.reason("ours", "Compiled", "CompileError")


def test_a_const_table_takes_no_more_entries(fleet):
    entry = {"table": "prefix", "match": {"b": "0/1"}, "action": "add", "params": {"n": 1}}
    source = RIGHT["const entries of each kind"][0]
    fleet.apply("ours", source, compilerCommand="p4c-dpdk", tableEntries=[entry])
    assert "its entries are const" in fleet.reason("ours", "Compiled", "InvalidEntry")
