import asyncio

import pytest
from typer.testing import CliRunner

from p4fleet_cli.bench import schedule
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


def test_a_command_that_ctrl_c_ended_is_no_failure_of_the_scheduler(tmp_path, monkeypatch):
    async def interrupted(*_):
        asyncio.current_task().cancel()  # As asyncio does on SIGINT, while kubectl dies of the same.
        raise Failure("kubectl apply: ")

    monkeypatch.setattr(schedule, "_run", interrupted)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(schedule.run_schedulers(["requests"], ["p4fleet"], schedule.Size(20, 60), 1, tmp_path))
    assert not (tmp_path / "runs.csv").exists()


def test_an_experiment_without_bindings_draws_no_throughput(tmp_path):
    asyncio.run(schedule.run_schedulers(["engine"], ["p4fleet"], schedule.Size(20, 60), 1, tmp_path))
    assert [path.name for path in tmp_path.glob("*.png")] == ["cdf.png"]
