from types import SimpleNamespace

from p4fleet_cli.stf import script
from tests.differential import programs
from tests.differential.differential import Tally, compare


def switch(is_wrong_on):
    """It sends each frame back, and to another port if its case has that operator."""

    def run(layout, cases):
        return [[(int(is_wrong_on in case.body.text()), frame) for frame in case.frames] for case in cases]

    return SimpleNamespace(
        command="ours", run=run, source=lambda *given: programs.source("psa", False, *given)
    )


def test_a_difference_becomes_a_small_packet_test(tmp_path):
    tallies = {"ours": Tally()}
    compare(switch("no such operator"), [switch("|+|")], "1-0", tallies, tmp_path, count=6)

    assert tallies["ours"].wrong == len(list(tmp_path.glob("*.stf"))) > 0 and not tallies["ours"].passes
    for stf in tmp_path.glob("*.stf"):
        assert len(script.read(stf).packets) == 1
        body = stf.with_suffix(".p4").read_text().partition("which == ")[2].partition("control Deparse")[0]
        assert body.count("|+|") == 1 and len(body) < 400, body
