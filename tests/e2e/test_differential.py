"""One small round of `make differential`, and what it has found."""

from tests.differential.differential import Tally, compare
from tests.differential.switches import Switch
from tests.e2e.harness import BMV2, needs_bmv2, needs_p4c_dpdk


@needs_bmv2
@needs_p4c_dpdk
def test_random_programs_forward_on_the_swx_pipeline_as_on_bmv2(fleet, tmp_path):
    tallies = {"p4c-dpdk": Tally()}
    compare(
        Switch(fleet, BMV2, is_oracle=True),
        [Switch(fleet, "p4c-dpdk")],
        "1-0",
        tallies,
        tmp_path,
        8,
        rounds=0,
    )
    assert tallies["p4c-dpdk"].right == 8, tallies["p4c-dpdk"]
