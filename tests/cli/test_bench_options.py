import pytest
from typer.testing import CliRunner

from p4fleet_cli.bench.commands import app
from p4fleet_cli.terminal import Failure


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--nodes 20", "2000 pods are more than 50 for each of 20 nodes"),
        ("--workload programs --system kube-scheduler", "only with --system p4fleet, ceiling"),
        ("--workload=", "name a workload: requests"),
    ],
)
def test_an_experiment_that_cannot_run_is_refused_before_it_starts(tmp_path, options, complaint):
    line = ["schedule", *options.split(), "--out", str(tmp_path / "out")]
    with pytest.raises(Failure, match=complaint):
        CliRunner().invoke(app, line, catch_exceptions=False)
    assert not (tmp_path / "out").exists()
