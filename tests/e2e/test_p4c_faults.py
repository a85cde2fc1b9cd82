"""Faults of p4c's own, on each of its compilers: a program is right despite them, or is refused."""

import re
import shutil
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import BMV2, T4P4S, needs_bmv2, needs_p4c_dpdk, needs_t4p4s
from tests.e2e.psa import frames, packet_test, program

ON_BMV2, ON_T4P4S = pytest.param(BMV2, marks=needs_bmv2), pytest.param(T4P4S, marks=needs_t4p4s)
ON_SWX = pytest.param("p4c-dpdk", marks=needs_p4c_dpdk)
_V1MODEL = """#include "head.p4"
header data_t { bit<8> a; bit<8> b; bit<16> c; bit<16> sum; }
struct headers { start_t start; data_t data; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.data); transition accept; } }
CONTROL(In) { %s apply { std.egress_spec = 1; %s } }
#include "tail.p4"
"""


def run(fleet, folder, command, ingress, sent, came, declare=""):
    for name in ("head.p4", "tail.p4"):
        shutil.copy(Path(__file__).parent / "constructs/v1model" / name, folder)
    source = program(declare=declare, ingress=ingress) if "dpdk" in command else _V1MODEL % (declare, ingress)
    return packet_test(fleet, folder, source, frames((sent, came)), "--command", command)


@pytest.mark.parametrize("command", [ON_BMV2, ON_T4P4S, ON_SWX])
def test_a_negative_constant_after_concatenation_is_refused_only_where_the_probe_finds_the_fault(
    fleet, tmp_path, command
):
    found = fleet.get("node-1", kinds.P4NODE)["status"]["compilers"][Path(command.split()[0]).name]
    ingress = "const int<8> LOW = -1; hdr.data.c = 8w1 ++ LOW;"
    code, said = run(fleet, tmp_path, command, ingress, "00 00 0000 0000", "00 00 01ff 0000")
    if "computes ++ rightly" in found:
        assert code == 0, said
    else:
        assert "miscomputes ++" in found and code == 3 and re.search(r"signed \(ours.p4:\d+\); cast", said), (
            said
        )


LOOP = """bit<8> step = 1; for (bit<8> k = 0; k < 9; k += step) {
    hdr.data.c += 1; if (k == hdr.data.a) { step = 8; continue; } step = 2; }"""


def run_loop(fleet, folder, command, ingress, declare=""):
    code, said = run(fleet, folder, command, ingress, "00 00 0000 0000", "00 00 0002 0000", declare)
    if "syntax error" in said:
        pytest.skip("this p4c has no loops")
    return code, said


@pytest.mark.parametrize("command", [ON_BMV2, ON_SWX])
def test_a_write_before_continue_reaches_the_loops_update(fleet, tmp_path, command):
    code, said = run_loop(fleet, tmp_path, command, "loop();", f"action loop() {{ {LOOP} }}")
    assert code == 0, said


@needs_bmv2
def test_bmv2_refuses_a_loop_that_it_would_run_only_once(fleet, tmp_path):
    code, said = run_loop(fleet, tmp_path, BMV2, f"if (hdr.data.isValid()) {{ {LOOP} }}")
    assert code == 3 and "outside an action (ours.p4:5); move it" in said, said


@needs_bmv2
def test_a_wide_entry_that_cannot_be_mended_is_refused(fleet, tmp_path):
    declare = """@hidden table t { key = { hdr.start.addresses: lpm; } actions = { NoAction; }
        const entries = { 96w1 << 95 &&& 96w1 << 95: NoAction(); } }"""
    code, said = run(fleet, tmp_path, BMV2, "if (t.apply().hit) { hdr.data.a = 1; }", "00", None, declare)
    assert code == 3 and "(ours.p4:5); remove @hidden" in said, said
