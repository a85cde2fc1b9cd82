import pytest

from p4fleet_cli.bench import plots
from p4fleet_cli.bench.results import Results, summarise
from p4fleet_cli.bench.variants import Mode, Subject
from p4fleet_cli.terminal import EXAMPLES

VERSION_1 = """{"version": 1, "kind": "deploy", "environment": {}, "samples": {}, "runs": [
  {"system": "p4fleet", "mode": "cached", "run": 1, "first_frame_ms": 260.0, "ready_ms": 270.0, "schedule_ms": 9.0,
   "dispatch_ms": 11.0, "compile_ms": 25.0, "launch_ms": 205.0, "total_ms": 250.0, "cache_hit": true, "error": null},
  {"system": "bare", "mode": "cached", "run": 1, "first_frame_ms": null, "error": "=1+1"}]}"""


@pytest.mark.parametrize(("count", "interval"), [(5, None), (6, (1, 6)), (10, (2, 9)), (100, (40, 61))])
def test_the_medians_interval_is_the_textbooks(count, interval):
    summary = summarise(list(range(1, count + 1)))
    assert (summary.median, summary.interval) == ((count + 1) / 2, interval)


def test_version_1_results_open_and_overlay_and_an_error_is_no_formula(tmp_path):
    (tmp_path / "runs.json").write_text(VERSION_1)
    results = Results.load(tmp_path)
    plots.draw({"before $": results, "after $x^$": results}, tmp_path)
    results.save(tmp_path)
    assert (tmp_path / "cdf.png").read_bytes().startswith(b"\x89PNG")
    assert "'=1+1" in (tmp_path / "runs.csv").read_text()


def test_an_edit_changes_one_constant_and_a_new_program_its_metadata():
    subject = Subject.read(EXAMPLES / "stamp/t4p4s.yaml", None)
    (original,), (edited,), (new,) = (
        subject.variant(mode, 3).values() for mode in (Mode.CACHED, Mode.EDIT, Mode.NEW)
    )
    assert edited == original.replace("0x020000C0FFEE", "0x20000c0ffea")
    assert new == original.replace("struct metadata {", "struct metadata { bit<8> bench_3;")
