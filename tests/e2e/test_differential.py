"""One small round of `make differential`, and what it has found."""

from pathlib import Path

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


@needs_bmv2
def test_any_value_of_a_wide_range_key_matches_on_bmv2_or_is_refused(fleet, tmp_path):
    folder = Path(__file__).parent / "constructs/v1model"
    for name in ("head.p4", "tail.p4"):
        (tmp_path / name).write_text((folder / name).read_text())
    source = (
        (folder / "tables.p4")
        .read_text()
        .replace("hdr.start.which: optional", '(bit<32>)hdr.d.b: range @name("wide")')
    )
    sent = "020000000002 020000000001 88b5 10 0005"
    (tmp_path / "ours.stf").write_text(f"packet 0 {sent} 00 00 00\nexpect 1 {sent} 01 00 00")
    for keyset, allowed in (("_", (0, 3)), ("0 .. 0xffffffff", (0,))):
        (tmp_path / "ours.p4").write_text(source.replace("300, _)", f"300, {keyset})"))
        done = fleet.packet_test(tmp_path / "ours.p4", tmp_path / "ours.stf", "--command", BMV2)
        assert done.returncode in allowed, done.stdout + done.stderr
        assert not done.returncode or "over 31 bits (ours.p4:8); write out its range" in done.stdout
