"""On p4c-dpdk, a program does what PSA or PNA says, or is refused by name."""

from string import Template

import pytest

from tests.e2e.harness import V1MODEL, needs_p4c_dpdk

pytestmark = needs_p4c_dpdk

_TYPES = """
header ethernet_t { bit<48> dst; bit<48> src; bit<16> kind; }
header data_t { bit<8> a; bit<8> b; bit<16> c; bit<16> sum; }
header nibbles_t { bit<4> high; bit<4> low; }
$types
struct headers_t { ethernet_t ethernet; data_t data; nibbles_t nibbles; $headers }
struct meta_t { bit<16> kept; bit<3> small; }
struct none_t {}
"""
_PSA = f"""#include <core.p4>
#include <psa.p4>
{_TYPES}
parser Parse(packet_in packet, out headers_t hdr, inout meta_t meta, in psa_ingress_parser_input_metadata_t istd,
             in none_t resubmitted, in none_t recirculated) {{
    state start {{ packet.extract(hdr.ethernet); packet.extract(hdr.data);
        $parse
        transition accept; }}
}}
control In(inout headers_t hdr, inout meta_t meta, in psa_ingress_input_metadata_t istd,
           inout psa_ingress_output_metadata_t ostd) {{
    $declare
    apply {{ $send
        $ingress
    }}
}}
control Deparse(packet_out packet, out none_t cloned, out none_t resubmitted, out none_t normal,
                inout headers_t hdr, in meta_t meta, in psa_ingress_output_metadata_t istd) {{
    $declare_in_deparser
    apply {{
        $deparse
        packet.emit(hdr); }}
}}
parser Reparse(packet_in packet, out headers_t again, inout meta_t meta, in psa_egress_parser_input_metadata_t istd,
               in none_t normal, in none_t i2e, in none_t e2e) {{
    state start {{
        $reparse
        transition accept; }}
}}
control Out(inout headers_t hdr, inout meta_t meta, in psa_egress_input_metadata_t istd,
            inout psa_egress_output_metadata_t ostd) {{
    apply {{
        $egress
    }}
}}
control Emit(packet_out packet, out none_t cloned, out none_t recirculated, inout headers_t hdr, in meta_t meta,
             in psa_egress_output_metadata_t istd, in psa_egress_deparser_input_metadata_t edstd) {{
    apply {{
        $emit
    }}
}}
PSA_Switch(IngressPipeline(Parse(), In(), Deparse()), PacketReplicationEngine(),
           EgressPipeline(Reparse(), Out(), Emit()), BufferingQueueingEngine()) main;
"""
_PNA = f"""#include <core.p4>
#include <pna.p4>
{_TYPES}
parser Parse(packet_in packet, out headers_t hdr, inout meta_t meta, in pna_main_parser_input_metadata_t istd) {{
    state start {{ packet.extract(hdr.ethernet); packet.extract(hdr.data);
        $parse
        transition accept; }}
}}
control Pre(in headers_t hdr, inout meta_t meta, in pna_pre_input_metadata_t istd,
            inout pna_pre_output_metadata_t ostd) {{ apply {{}} }}
control In(inout headers_t hdr, inout meta_t meta, in pna_main_input_metadata_t istd,
           inout pna_main_output_metadata_t ostd) {{
    $declare
    apply {{
        $ingress
    }}
}}
control Deparse(packet_out packet, in headers_t hdr, in meta_t meta, in pna_main_output_metadata_t ostd) {{
    apply {{ packet.emit(hdr); }}
}}
PNA_NIC(Parse(), Pre(), In(), Deparse()) main;
"""
ETHERNET = "020000000002 020000000001 88b5"


def program(template=_PSA, **parts):
    """Unless a part says otherwise, a PSA program sends each frame to port 1."""
    blank = dict.fromkeys(Template(template).get_identifiers(), "")
    return Template(template).substitute(blank | {"send": "send_to_port(ostd, (PortId_t)1);"} | parts)


def frames(*cases):
    """Each is the data that goes into port 2, and what must come out of port 1; None if nothing may."""
    return "".join(
        f"packet 2 {ETHERNET} {sent}\n" + (f"expect 1 {ETHERNET} {came} $\n" if came else "")
        for sent, came in cases
    )


RIGHT = {
    "a header stack": (
        program(
            types="header tag_t { bit<8> value; }",
            headers="tag_t[3] tags;",
            parse="packet.extract(hdr.tags.next); packet.extract(hdr.tags.next);",
            ingress="hdr.data.a = hdr.tags[1].value;",
        ),
        frames(("00 00 0000 0000 aa bb cc", "bb 00 0000 0000 aa bb cc")),
    ),
    "varbit": (
        program(
            types="header options_t { varbit<32> bytes; }",
            headers="options_t options;",
            parse="packet.extract(hdr.options, (bit<32>)hdr.data.a);",
            ingress="if (hdr.data.b == 1) { hdr.options.setInvalid(); }",
        ),
        frames(
            ("10 01 0000 0000 aa bb cc", "10 01 0000 0000 cc"),
            ("18 00 0000 0000 aa bb cc", "18 00 0000 0000 aa bb cc"),
        ),
    ),
    "a frame is dropped unless it is sent": (
        program(send="", ingress="if (hdr.data.a == 1) { send_to_port(ostd, (PortId_t)1); }"),
        frames(("01 00 0000 0000", "01 00 0000 0000"), ("02 00 0000 0000", None)),
    ),
    "const entries of each kind": (
        program(
            declare="""
            action add(bit<16> n) { hdr.data.sum = hdr.data.sum + n; }
            table whole { key = { hdr.data.c: exact; hdr.ethernet.kind: exact; } actions = { add; }
                const entries = { (0x0102, 0x88b5): add(0x100); } }
            table masked { key = { hdr.data.a: ternary; } actions = { add; }
                const entries = { 0x10 &&& 0xf0: add(0x10); 0x01 &&& 0x0f: add(0x20); _: add(0x30); } }
            table prefix { key = { hdr.data.b: lpm; } actions = { add; }
                const entries = { 0x80 &&& 0x80: add(1); 0xc0 &&& 0xc0: add(2); } }""",
            ingress="whole.apply(); masked.apply(); prefix.apply();",
        ),
        frames(
            ("11 c0 0102 0000", "11 c0 0102 0112"),
            ("21 80 0201 0000", "21 80 0201 0021"),
            ("22 00 0000 0000", "22 00 0000 0030"),
        ),
    ),
    "a switch on the action that ran, in an inlined control": (
        program(declare="Inner() inner;", ingress="inner.apply(hdr.data);").replace(
            "control In(",
            """control Inner(inout data_t data) {
                action set_1() { data.b = 1; }
                action set_2() { data.b = 2; }
                table t { key = { data.a: exact; } actions = { set_1; set_2; }
                    const entries = { 1: set_1(); 2: set_2(); } }
                apply { switch (t.apply().action_run) { set_2: { data.c = 2; } default: { data.c = 9; } } }
            }
            control In(""",
        ),
        frames(("01 00 0000 0000", "01 01 0009 0000"), ("02 00 0000 0000", "02 02 0002 0000")),
    ),
    "metadata starts afresh, and the parser knows the port": (
        program(
            parse="hdr.data.b = (bit<8>)(PortIdUint_t)istd.ingress_port;",
            ingress="if (hdr.data.a == 1) { meta.kept = 7; } hdr.data.sum = meta.kept;",
        ),
        # The pipeline takes turns among 16 sets of metadata.
        frames(*[("01 00 0000 0000", "01 02 0000 0007")] * 8, *[("00 00 0000 0000", "00 02 0000 0000")] * 24),
    ),
    "masks and ranges in a select": (
        program(
            parse="""transition select(hdr.data.a[3:0], hdr.data.b) { (2 &&& 3, 4..9): found; default: accept; } }
            state found { hdr.data.sum = 1;"""
        ),
        frames(
            ("f6 09 0000 0000", "f6 09 0000 0001"),
            ("f6 0a 0000 0000", "f6 0a 0000 0000"),
            ("f7 04 0000 0000", "f7 04 0000 0000"),
        ),
    ),
    "parser errors": (
        program(
            parse="verify(hdr.data.a != 9, error.NoMatch);",
            ingress="""
            if (istd.parser_error == error.PacketTooShort) { hdr.ethernet.kind = 0x88b6; }
            if (istd.parser_error == error.NoMatch) { hdr.data.sum = 9; }
            if (!hdr.data.isValid()) { hdr.ethernet.src = 3; }""",
        ),
        frames(("09 00 0000 0000", "09 00 0000 0009"), ("01 00 0000 0000", "01 00 0000 0000"))
        + f"packet 2 {ETHERNET} 01 02 0304 05\nexpect 1 020000000002 000000000003 88b6 01 02 0304 05 $",
    ),
    "numbers that are not whole bytes wrap": (
        program(
            ingress="""
            meta.small = (bit<3>)hdr.data.a + 3;
            hdr.data.b = (bit<8>)meta.small;
            hdr.data.sum = (bit<16>)hdr.data.c[10:2];"""
        ),
        frames(("fe 00 ffff 0000", "fe 01 ffff 01ff")),
    ),
    "a write beyond a register's end does nothing": (
        program(
            declare="Register<bit<16>, bit<8>>(4) cells;",
            ingress="cells.write(hdr.data.a, hdr.data.c); hdr.data.sum = cells.read(3);",
        ),
        frames(("03 00 0001 0000", "03 00 0001 0001"), ("07 00 0002 0000", "07 00 0002 0001")),
    ),
    "conditions that it gets right": (
        program(
            ingress="""
            if (hdr.data.a >= 2 && hdr.data.a <= 4 && hdr.data.isValid()) { hdr.data.sum = 1; }
            if (hdr.data.a < 2 || hdr.data.a > 4) { hdr.data.c = 1; }
            if (hdr.data.isValid() && (hdr.data.a == 1 || hdr.data.a == 3)) { hdr.data.b = 1; }
            if ((bit<32>)hdr.data.a - 6 == 0xffffffff) { hdr.data.sum = 7; }"""
        ),
        frames(
            ("01 00 0000 0000", "01 01 0001 0000"),
            ("02 00 0000 0000", "02 00 0000 0001"),
            ("03 00 0000 0000", "03 01 0000 0001"),
            ("05 00 0000 0000", "05 00 0001 0007"),
        ),
    ),
    "the internet checksum": (
        program(
            declare_in_deparser="InternetChecksum() sum;",
            deparse="sum.add({hdr.data.a, hdr.data.b, hdr.data.c}); hdr.data.sum = sum.get();",
        ),
        frames(
            ("12 34 1111 0000", "12 34 1111 dcba"),
            ("ff 00 00ff 1111", "ff 00 00ff 0000"),
            ("00 00 0000 0000", "00 00 0000 ffff"),
        ),
    ),
    "an egress that puts back what it takes": (
        program(reparse="packet.extract(again.ethernet);", emit="packet.emit(hdr);"),
        frames(("01 02 0304 0506", "01 02 0304 0506")),
    ),
    "in PNA the last word on a frame holds": (
        program(
            _PNA,
            parse="hdr.data.b = (bit<8>)(PortIdUint_t)istd.input_port; verify(hdr.data.c == 0, error.NoMatch);",
            ingress="""
            if (istd.parser_error == error.NoMatch) { hdr.data.sum = 9; }
            if (hdr.data.a == 1) { drop_packet(); }
            if (hdr.data.a != 0) { send_to_port((PortId_t)1); }
            if (hdr.data.a == 2) { drop_packet(); }""",
        ),
        frames(
            ("00 00 0000 0000", None),
            ("01 00 0000 0000", "01 02 0000 0000"),
            ("02 00 0000 0000", None),
            ("03 00 0001 0000", "03 02 0001 0009"),
        ),
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_it_is_right_on(fleet, tmp_path, name):
    for suffix, text in zip(("p4", "stf"), RIGHT[name], strict=True):
        (tmp_path / f"ours.{suffix}").write_text(text)
    done = fleet.packet_test(tmp_path / "ours.p4", tmp_path / "ours.stf")
    assert done.returncode == 0, done.stdout + done.stderr


def lines(*statements):
    return "\n".join(statements)


# Each line that ends in a comment must be named, with that comment's words.
REFUSED = {
    "egress": program(
        egress="hdr.data.a = 1; // the egress control",
        reparse="packet.extract(again.ethernet); // an egress parser that changes the frame",
        emit="hdr.data.setValid(); // an egress deparser that does more than emit\npacket.emit(hdr.data);",
    ),
    "copies": program(
        send="",
        ingress=lines(
            "if (hdr.data.a == 1) { multicast(ostd, (MulticastGroup_t)1); } // multicast",
            "if (hdr.data.a == 2) { ostd.clone = true; } // clone",
            "if (hdr.data.a == 3) { ostd.resubmit = true; } // resubmit",
            "if (hdr.data.a == 4) { send_to_port(ostd, PSA_PORT_RECIRCULATE); } // PSA_PORT_RECIRCULATE",
        ),
    ),
    "externs": program(
        declare="Hash<bit<16>>(PSA_HashAlgorithm_t.CRC16) hash; Meter<bit<8>>(4, PSA_MeterType_t.BYTES) meter;",
        parse="packet.advance(8); // advance",
        ingress=lines(
            "hdr.data.sum = hash.get_hash(16w0, {hdr.data.a}, 16w9); // Hash",
            "PSA_MeterColor_t color = meter.execute(0, PSA_MeterColor_t.GREEN, 64); // Meter",
            "hdr.ethernet.src = (bit<48>)(TimestampUint_t)istd.ingress_timestamp; // ingress_timestamp",
        ),
        declare_in_deparser="Digest<meta_t>() digest;",
        deparse="digest.pack(meta); // Digest",
    ),
    "numbers": program(
        parse="packet.extract(hdr.nibbles);",
        ingress=lines(
            "hdr.data.sum = (bit<16>)hdr.nibbles.low; // a header field that is not whole bytes",
            "if ((int<8>)hdr.data.a < 0) { hdr.data.a = 1; } // < on a signed number",
            "hdr.data.c = (bit<16>)(int<16>)(int<8>)hdr.data.b; // widening a signed number",
            "hdr.ethernet.src = hdr.ethernet.src << hdr.data.b; // a shift by an amount that can reach 64",
        ),
    ),
    "conditions": program(
        ingress=lines(
            "if (hdr.data.a > 1 && hdr.data.b == 1) { hdr.data.c = 1; } // > beside &&",
            "if (hdr.data.a >= 1 || hdr.data.b == 1) { hdr.data.sum = 1; } // >= beside ||",
            "if (hdr.data.a == 1 && !hdr.nibbles.isValid()) { hdr.data.b = 1; } // a negated call beside &&",
        )
    ),
    "order": program(
        ingress="if ((hdr.data.a == 1 ? hdr.data.c : hdr.data.sum) == 2) { hdr.data.b = 1; } // ?: or a cast",
        deparse="packet.emit(hdr.data);\nhdr.data.a = 1; // changing a header after its emit",
    ),
    "a port without send_to_port": program(
        send="", ingress="ostd.egress_port = (PortId_t)1; // setting egress_port while drop stays true"
    ),
    "ranges": program(
        declare="table t { key = { hdr.data.a: range; } actions = { NoAction; } } // a match by range",
        ingress="t.apply();",
    ),
    "copies in PNA": program(
        _PNA,
        ingress=lines(
            "mirror_packet((MirrorSlotId_t)1, (MirrorSessionId_t)1); // mirror_packet",
            "recirculate(); // recirculate",
        ),
    ),
    "v1model": V1MODEL.partition("\n")[2].replace(") main;", ") main; // the v1model architecture"),
}


def refusal(fleet, source):
    fleet.apply("ours", source, compilerCommand=f"p4c-dpdk --arch {'pna' if 'PNA_NIC' in source else 'psa'}")
    message = fleet.reason("ours", "Compiled", "Unsupported")
    assert "p4c-bm2-ss" in message
    return message


@pytest.mark.parametrize("name", REFUSED)
def test_it_refuses_by_name_and_line(fleet, name):
    message = refusal(fleet, REFUSED[name])
    named = [
        (n, line.split("// ")[1]) for n, line in enumerate(REFUSED[name].split("\n"), 1) if " // " in line
    ]
    assert named
    for number, what in named:
        assert what in message and f"(ours.p4:{number})" in message.partition(what)[2], message


@pytest.mark.parametrize("statement", ["hdr.data.a = hdr.data.a * hdr.data.b;", "hdr.data.a = ~hdr.data.b;"])
def test_a_valid_program_that_p4c_dpdk_or_dpdk_fails_on_is_unsupported(fleet, statement):
    assert "the program is valid P4" in refusal(fleet, program(ingress=statement))


def test_more_metadata_than_dpdk_can_address_is_refused(fleet):
    names = [f"word{n}" for n in range(33)]
    source = program(ingress="".join(f"meta.{each} = (bit<64>)hdr.data.a;" for each in names))
    source = source.replace("bit<3> small;", "".join(f"bit<64> {each};" for each in names))
    assert "bytes of metadata" in refusal(fleet, source)


def test_a_mistake_in_the_program_stays_a_compile_error(fleet):
    fleet.apply("ours", program(ingress="hdr.data.a = hdr.data.c;"), compilerCommand="p4c-dpdk")
    assert "ours.p4(" in fleet.reason("ours", "Compiled", "CompileError")


def test_a_const_table_takes_no_more_entries(fleet):
    entry = {"table": "prefix", "match": {"b": "0/1"}, "action": "add", "params": {"n": 1}}
    source = RIGHT["const entries of each kind"][0]
    fleet.apply("ours", source, compilerCommand="p4c-dpdk", tableEntries=[entry])
    assert "its entries are const" in fleet.reason("ours", "Compiled", "InvalidEntry")
