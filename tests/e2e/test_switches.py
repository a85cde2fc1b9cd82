"""Holds the table of docs/switches.md to the truth: each cell is a packet test, with real frames."""

import re
from pathlib import Path

import pytest

from tests.e2e.harness import STAMP, T4P4S, V1MODEL, condition, needs_bmv2, needs_t4p4s
from tests.e2e.test_p4c_dpdk import REFUSED, RIGHT

PROGRAMS = Path(__file__).parent / "constructs"
PAGE = (Path(__file__).parents[2] / "docs/switches.md").read_text()
SWITCHES = {"BMv2": ("p4c-bm2-ss", needs_bmv2), "t4p4s": (T4P4S, needs_t4p4s)}
ROWS = re.findall(
    r"^\| \[.*\]\(\.\./tests/e2e/constructs/v1model/(\w+)\.p4\).*? \| (\w+) \| (\w+) \|", PAGE, re.MULTILINE
)
NAMED = {
    "stacks": "a header stack (stacks.p4:3)",
    "varbit": "varbit (varbit.p4:2)",
    "clone": "clone (clone.p4:4)",
    "recirculate": "recirculate_preserving_field_list (recirculate.p4:6)",
    "meters": "a meter (meters.p4:6)",
    "time": "standard_metadata.ingress_global_timestamp (time.p4:4)",
}


# For each row, the cases of test_p4c_dpdk.py that run right, and those that are refused.
ON_P4C_DPDK = {
    "expressions": ("a copy is not its source, and any width and sign computes", None),
    "parser": ("parser errors", None),
    "tables": ("ranges, optional keys, and keys of odd widths", None),
    "calculations": ("hashes, wide registers and the time", None),
    "multicast": (None, "copies"),
    "stacks": ("stacks that move, and unions", None),
    "varbit": ("varbit", None),
    "clone": (None, "copies"),
    "recirculate": ("egress, resubmission and recirculation", None),
    "meters": (None, "externs"),
    "time": ("hashes, wide registers and the time", None),
}


@pytest.mark.parametrize("name", ON_P4C_DPDK)
def test_the_column_of_p4c_dpdk_says_what_its_tests_show(name):
    right, refused = ON_P4C_DPDK[name]
    cells = {(True, True): "partly", (True, False): "yes", (False, True): "refused"}
    assert re.search(
        rf"/{name}\.p4\).* \| {cells[right in RIGHT, refused in REFUSED]} \|$", PAGE, re.MULTILINE
    )


def test_the_table_has_a_row_for_each_program():
    assert sorted(name for name, *_ in ROWS) == sorted(path.stem for path in PROGRAMS.glob("v1model/*.stf"))


@pytest.mark.parametrize(
    ("name", "command", "cell"),
    [
        pytest.param(name, command, cell, id=f"{name}-{switch}", marks=mark)
        for name, *cells in ROWS
        for (switch, (command, mark)), cell in zip(SWITCHES.items(), cells, strict=True)
    ],
)
def test_a_construct_runs_right_or_is_refused_by_name(fleet, name, command, cell):
    files = (str(PROGRAMS / "v1model" / f"{name}{suffix}") for suffix in (".p4", ".stf"))
    done = fleet.cli("test", *files, "--command", command, "--dir", str(fleet.folder.path), check=False)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == {"yes": 0, "refused": 3}[cell], said
    assert cell == "yes" or (NAMED[name] in said and "p4c-bm2-ss" in said), said


CLONING = V1MODEL.replace("hdr.ethernet.srcAddr = 0x0", "clone(CloneType.I2E, 5); hdr.ethernet.srcAddr = 0x0")


@needs_t4p4s
def test_a_program_that_assigns_egress_port_or_is_annotated_runs_with_a_warning(fleet):
    fleet.apply("standard", CLONING.replace(".egress_port", ".egress_spec"), compilerCommand=T4P4S)
    fleet.apply("released", CLONING, compilerCommand=T4P4S)
    assert "does not support clone (standard.p4:26)" in fleet.reason("standard", "Compiled", "Unsupported")
    fleet.patch("standard", metadata={"annotations": {"p4fleet.io/unsupported": "warn"}})
    for name in ("standard", "released"):
        program = fleet.ready(name)
        assert (
            f"Warning: t4p4s.sh does not support clone ({name}.p4:26)"
            in condition(program, "Compiled")["message"]
        )
        assert fleet.stamp_of(program) == STAMP and fleet.event(name, "Unsupported")["type"] == "Warning"
