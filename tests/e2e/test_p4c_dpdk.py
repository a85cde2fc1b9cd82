"""On p4c-dpdk, a program does what the PSA or the PNA says."""

import pytest

from tests.e2e.harness import needs_p4c_dpdk
from tests.e2e.psa import ETHERNET, PNA, frames, packet_test, program

pytestmark = needs_p4c_dpdk

RIGHT = {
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
            state found { hdr.data.sum = 1; transition select(hdr.data.b) { (_): accept; 9: later; } }
            state later { hdr.data.sum = 2;"""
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
    "a copy is not its source, and any width and sign computes": (
        program(
            types="header wide_t { bit<128> a; int<12> b; bit<4> c; bit<160> d; }",
            headers="wide_t wide;",
            parse="packet.extract(hdr.nibbles); packet.extract(hdr.wide);",
            ingress="""
            bit<8> old = hdr.data.a; hdr.data.a = ~hdr.data.a * 3;
            if (old > 1 && !(hdr.wide.b >= 0)) { hdr.data.b = (bit<8>)hdr.nibbles.high; }
            hdr.nibbles.low = hdr.nibbles.low |+| 9;
            hdr.data.c = (bit<16>)(int<16>)(hdr.wide.b >> 2);
            hdr.data.sum = (old == 2 ? 16w1 : 16w2) << old;
            if (hdr.wide.a == 0x20010db8_00000000_ffffffff_ffffffff) { hdr.wide.a = hdr.wide.a + 1; }
            if (hdr.wide.d == 160w1 << 159) { hdr.wide.d[71:60] = 0xabc; }""",
        ),
        frames(
            (
                "02 00 0000 0000 48 20010db800000000ffffffffffffffff ff07 80" + "00" * 19,
                "f7 04 fffc 0004 4f 20010db8000000010000000000000000 ff07 80" + "00" * 10 + "abc0" + "00" * 7,
            ),
            (
                "40 00 0000 1111 41" + "00" * 16 + "7ff0" + "00" * 20,
                "3d 00 01ff 0000 4a" + "00" * 16 + "7ff0" + "00" * 20,
            ),
        ),
    ),
    "ranges, optional keys, and keys of odd widths": (
        program(
            declare="""
            action drop() { ingress_drop(ostd); }
            action add(bit<12> n) { hdr.data.sum = hdr.data.sum + (bit<16>)n; }
            table between { key = { hdr.data.c: range; hdr.data.b: optional; } actions = { add; drop; }
                const entries = { (1000..2000, 1): drop(); (999..2001, _): add(1); } }
            table long { key = { hdr.data.b: optional; hdr.ethernet.src: range; } actions = { NoAction; drop; }
                const entries = { (1, 0x29140cf6e471..0x345de5315647): drop(); (_, 1..0xfffffffffffe): NoAction();
                    (2, 0..0x84deb02d6f98): drop(); } }
            table prefix { key = { hdr.data.c[12:0]: lpm @name("low"); } actions = { add; } }
            table wide { key = { hdr.ethernet.dst ++ hdr.ethernet.src: exact @name("both"); } actions = { add; } }""",
            ingress="between.apply(); long.apply(); prefix.apply(); if (wide.apply().miss) { hdr.data.a = 9; }",
        ),
        "add prefix low:0x0400/3 add(n:0x10)\nadd wide both:0x020000000002020000000001 add(n:0x100)\n"
        + frames(
            ("00 01 03e8 0000", None),
            ("00 01 03e7 0000", "00 01 03e7 0101"),
            ("00 02 07d1 0000", "00 02 07d1 0111"),
            ("00 02 e7d2 0000", "00 02 e7d2 0110"),
        ),
    ),
    "hashes, wide registers and the time": (
        program(
            types="header text_t { bit<72> text; bit<32> crc; }",
            headers="text_t text;",
            parse="packet.advance(8 * (bit<32>)hdr.data.a); packet.extract(hdr.text);",
            declare="""Hash<bit<32>>(PSA_HashAlgorithm_t.CRC32) crc32; Checksum<bit<16>>(PSA_HashAlgorithm_t.CRC16) crc16;
            Register<bit<72>, bit<1>>(2) texts; Register<bit<64>, bit<1>>(1, 1) times; Random<bit<16>>(7, 7) seven;""",
            ingress="""
            hdr.text.crc = crc32.get_hash({hdr.text.text});
            crc16.update(hdr.text.text[71:8]); crc16.update(hdr.text.text[7:0]); hdr.data.sum = crc16.get();
            if (crc32.get_hash({12w0x456}) != crc32.get_hash({16w0x456})) { hdr.data.b = 1; }
            bit<72> last = texts.read(1); texts.write(1, hdr.text.text); hdr.text.text = last;
            bit<64> now = (TimestampUint_t)istd.ingress_timestamp;
            if (now > times.read(0)) { hdr.data.c = seven.read(); }
            times.write(0, now);""",
        ),
        frames(
            ("00 00 0000 0000 313233343536373839 00000000", "00 00 0007 bb3d 000000000000000000 cbf43926"),
            ("01 00 0000 0000 ee 313233343536373839 00000000", "01 00 0007 bb3d 313233343536373839 cbf43926"),
        ),
    ),
    "stacks that move, and unions": (
        program(
            types="header tag_t { bit<8> value; } header long_t { bit<16> value; } "
            "header_union one_t { tag_t s; long_t l; }",
            headers="tag_t[3] tags; one_t one;",
            parse="""transition tag; } state tag { packet.extract(hdr.tags.next);
            transition select(hdr.tags.last.value) { 0x80 &&& 0x80: tag; default: rest; } }
            state rest { packet.extract(hdr.one.s);""",
            ingress="""
            if (istd.parser_error == error.StackOutOfBounds) { hdr.tags.pop_front(2); exit; }
            hdr.tags[hdr.data.a].value = 0x55;
            hdr.tags.push_front(1); hdr.tags[0] = { 0x11 };
            hdr.one.l = { 0x2222 };""",
        ),
        frames(
            ("01 00 0000 0000 81 02 03 04", "01 00 0000 0000 11 81 55 2222 04"),
            ("00 00 0000 0000 81 82 83 04", "00 00 0000 0000 83 04"),
        ),
    ),
    "egress, resubmission and recirculation": (
        program(
            ingress="""
            hdr.data.b = hdr.data.b + 1;
            if (istd.packet_path == PSA_PacketPath_t.NORMAL && hdr.data.a == 1) { ostd.resubmit = true; }
            if (istd.packet_path == PSA_PacketPath_t.RESUBMIT) { hdr.data.c = 0x5e; }
            if (hdr.data.a == 2 && hdr.data.b < 3 || hdr.data.a == 4) { send_to_port(ostd, PSA_PORT_RECIRCULATE); }""",
            reparse="packet.extract(again.ethernet); packet.extract(again.data);",
            egress="hdr.data.sum = hdr.data.sum + 0x10; if (hdr.data.a == 3) { egress_drop(ostd); }",
            emit="packet.emit(hdr);",
        ),
        frames(
            ("01 00 0000 0000", "01 01 005e 0010"),
            ("03 00 0000 0000", None),
            ("04 00 0000 0000", None),
            ("02 00 0000 0000", "02 03 0000 0030"),
        ),
    ),
    "more headers than a buffer has room for before its frame": (
        program(
            types="header big_t { bit<2000> all; }", headers="big_t big;", ingress="hdr.big = { 0x0102 };"
        ),
        frames(("00 00 0000 0000 ee", "00 00 0000 0000" + "00" * 248 + "0102 ee")),
    ),
    "in PNA the last word on a frame holds": (
        program(
            PNA,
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
    code, said = packet_test(fleet, tmp_path, *RIGHT[name])
    assert code == 0, said


NEWER_P4 = (
    program(
        declare="""action set(bit<8> v) { hdr.data.b = v; }
        table t { key = { hdr.data.a: ternary; } actions = { set; } largest_priority_wins = false;
            entries = { priority=20: _: set(0x20); priority=10: 3: set(0x10); } }""",
        ingress="""t.apply();
        for (bit<8> i = 0; i < 9; i += 1) { if (i == hdr.data.a) { break; } hdr.data.c += 2; }
        for (bit<8> j in 8w253 .. 8w255) { if (j == 254) { continue; } hdr.data.sum += (bit<16>)j; }""",
    ),
    frames(("03 00 0000 0000", "03 10 0006 01fc"), ("ff 00 0000 0000", "ff 20 0012 01fc")),
)


def test_loops_go_round_and_the_smallest_priority_can_win(fleet, tmp_path):
    code, said = packet_test(fleet, tmp_path, *NEWER_P4)
    if "syntax error" in said:
        pytest.skip("this p4c has neither loops nor priorities")
    assert code == 0, said
