"""Which edits place a program again. On a cordoned node, that moves it, and what its clients wrote is dropped."""

from pathlib import Path

import pytest

from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_spec import Resources
from p4fleet_controller.programs.status import is_placed_as_written, migrated

# Its grant's hash covers its cpuPort, 255.
STORED = P4Program.model_validate_json(
    (Path(__file__).parents[1] / "released/4815b08/p4program.json").read_text()
)
PLACED = STORED.but(status=migrated(STORED))


def edited(program, **fields):
    return program.but(spec=program.spec.but(**fields))


@pytest.mark.parametrize(
    "edit", [{"cpu_port": 254}, {"cpu_port": None}, {"first_port": 1}, {"table_entries": None}], ids=str
)
def test_an_edit_that_needs_no_other_room_does_not(edit):
    assert is_placed_as_written(edited(PLACED, **edit))


@pytest.mark.parametrize(
    "edit",
    [
        {"port_count": 3},
        {"node_name": "b"},
        {"resources": Resources(cores=2)},
        {"compiler_command": "p4c-dpdk"},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_one_that_may_does_even_before_the_stored_hash_is_migrated(edit):
    assert not is_placed_as_written(edited(PLACED, **edit))
    early = edited(STORED, **edit)
    assert migrated(early) is early.status and not is_placed_as_written(early)


def test_a_stored_hash_that_covers_the_cpu_port_is_migrated_once_and_nothing_else_changes():
    assert not is_placed_as_written(STORED) and is_placed_as_written(PLACED)
    assert migrated(PLACED) is PLACED.status
    grant = PLACED.status.grant.but(spec_hash=STORED.status.grant.spec_hash)
    assert PLACED.status.but(grant=grant) == STORED.status
