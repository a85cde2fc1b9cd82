"""Holds the table of docs/switches.md to the truth: each cell is a packet test, with real frames."""

import re
from pathlib import Path

import pytest

from tests.e2e.harness import BMV2, STAMP, T4P4S, V1MODEL, condition, needs_bmv2, needs_t4p4s
from tests.e2e.test_p4c_dpdk import RIGHT
from tests.e2e.test_p4c_dpdk_refusals import REFUSED

PROGRAMS = Path(__file__).parent / "constructs"
PAGE = (Path(__file__).parents[2] / "docs/switches.md").read_text()
NAMES = sorted(path.stem for path in PROGRAMS.glob("v1model/*.stf"))
ROWS = re.findall(
    r"^\| \[.*\]\(\.\./tests/e2e/constructs/v1model/(\w+)\.p4\).*? \| (\w+) \| (\w+) \|", PAGE, re.MULTILINE
)


# For each row, the cases of p4c-dpdk's tests that run right, and those that are refused.
ON_P4C_DPDK = {
    "expressions": ("a copy is not its source, and any width and sign computes", None),
    "parser": ("parser errors", None),
    "tables": ("ranges, optional keys, and keys of odd widths", None),
    "keys": ("ranges, optional keys, and keys of odd widths", None),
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


def test_the_table_has_a_row_for_each_program_that_says_yes_for_bmv2_and_t4p4s():
    assert sorted(ROWS) == [(name, "yes", "yes") for name in NAMES]


def run(fleet, name, command):
    done = fleet.packet_test(PROGRAMS / f"{name}.p4", PROGRAMS / f"{name}.stf", "--command", command)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "command",
    [pytest.param(BMV2, id="BMv2", marks=needs_bmv2), pytest.param(T4P4S, id="t4p4s", marks=needs_t4p4s)],
)
def test_a_construct_runs_right(fleet, name, command):
    run(fleet, f"v1model/{name}", command)


@needs_t4p4s
def test_a_program_that_assigns_egress_port_differs_only_in_its_choice_of_port(fleet):
    run(fleet, "t4p4s/egress_port", T4P4S)


@needs_t4p4s
def test_t4p4s_runs_the_psa(fleet):
    run(fleet, "t4p4s/psa", "./t4p4s.sh model=psa")


QUEUEING = V1MODEL.replace("= 0x020000C0FFEE;", "= 0x020000C0FFEE; standard_metadata.priority = 1;")


@needs_t4p4s
def test_only_the_annotation_turns_a_refusal_into_a_warning(fleet):
    said = "t4p4s.sh does not support standard_metadata.priority (stamp.p4:26)"
    fleet.apply(text=QUEUEING, compilerCommand=T4P4S)
    refusal = fleet.reason("stamp", "Compiled", "Unsupported")
    assert said in refusal and "p4c-bm2-ss" in refusal

    fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/unsupported": "warn"}})
    program = fleet.ready()
    assert f"Warning: {said}" in condition(program, "Compiled")["message"]
    assert fleet.stamp_of(program) == STAMP and fleet.event("stamp", "Unsupported")["type"] == "Warning"

    # That it forwards is no excuse for its next deploy, and that refusal stops no switch.
    fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/unsupported": None}}, spec={"firstPort": 2})
    assert said in fleet.reason("stamp", "Compiled", "Unsupported")
    assert fleet.stamp_of(program) == STAMP
