"""Solutions of nsg-ethz/p4-learning, each from its own p4app.json."""

import os
from pathlib import Path

import pytest

from p4fleet_cli.topology import file
from tests.e2e.harness import needs_bmv2

LEARNING = Path(os.environ.get("P4_LEARNING", ""))
pytestmark = pytest.mark.skipif(not os.environ.get("P4_LEARNING"), reason="needs P4_LEARNING")


def test_each_file_is_read_but_for_those_whose_commands_the_student_has_yet_to_write():
    paths = [path for path in LEARNING.rglob("p4app*.json") if path.parent.name[:3] not in ("06-", "07-")]
    assert len([file.read(path, None) for path in paths]) >= 100


@needs_bmv2
@pytest.mark.parametrize(("exercise", "pings"), [("05-ECMP", 2), ("04-MPLS/thrift/mpls_basics", 6)])
def test_all_hosts_of_a_solution_answer_each_other(fleet, exercise, pings):
    topology = LEARNING / "exercises" / exercise / "solution/p4app.json"
    fleet.cli("run", "--topology", str(topology), "-n", fleet.namespace)
    assert f"{pings} of {pings} pings" in fleet.cli("pingall", "-n", fleet.namespace, "--timeout", "20")
