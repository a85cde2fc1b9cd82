import csv
import json
import os
import signal
import subprocess

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import P4FLEET, STAMP, needs_bmv2, needs_t4p4s
from tests.e2e.networks import TUTORIALS, needs_tutorials
from tests.e2e.streams import running
from tests.e2e.waiting import until


def rows_of(folder):
    return list(csv.DictReader((folder / "runs.csv").read_text().splitlines()))


def bench(fleet, out, *more):
    return [
        "bench",
        "deploy",
        "-f",
        str(EXAMPLES / "stamp/swx.yaml"),
        "-n",
        fleet.namespace,
        "--out",
        str(out),
        *more,
    ]


def test_an_experiment_writes_a_row_a_run_and_its_plots_and_cleans_up(fleet, tmp_path):
    printed = fleet.cli(
        *bench(
            fleet, tmp_path, "--mode", "cached,edit,new,cold", "--runs", "2", "--baseline", "--node", "node-2"
        )
    )
    rows = rows_of(tmp_path)

    assert [(row["mode"], row["cache_hit"]) for row in rows if row["system"] == "p4fleet"] == [
        (mode, str(mode == "cached").lower()) for mode in ("cached", "edit", "new", "cold") for _ in range(2)
    ]
    assert len(rows) == 16 and all(
        float(row["first_frame_ms"]) > 0 and row["node"] == "node-2" for row in rows
    )
    environment = json.loads((tmp_path / "runs.json").read_text())["environment"]
    assert (
        "p4fleet-swxc" in environment["nodes"]["node-2"]["compilers"]
        and "--vdev" in environment["commandsAsRun"][-1]
    )
    assert (tmp_path / "phases.pdf").read_bytes().startswith(b"%PDF") and "first frame" in printed
    assert not fleet.list(kinds.PROGRAM) and not fleet.switches("node-2")
    assert "holds results already" in fleet.cli(*bench(fleet, tmp_path), check=False).stderr


def test_the_forwarding_rate_is_measured_for_each_system_and_the_cables_work_afterwards(fleet, tmp_path):
    printed = fleet.cli(*bench(fleet, tmp_path, "--runs", "1", "--baseline", "--load-seconds", "0.5"))
    assert [float(row["frames_per_second"]) > 0 for row in rows_of(tmp_path)] == [True, True]
    assert "frames a second" in printed
    assert fleet.stamp_of(fleet.deploy()) == STAMP


def test_a_swap_loses_no_frame_where_a_stop_and_start_loses_some(fleet, tmp_path):
    printed = fleet.cli(
        *bench(fleet, tmp_path, "--mode", "swap", "--runs", "1", "--baseline", "--rate", "300")
    )
    ours, bare = rows_of(tmp_path)
    assert (ours["frames_lost"], ours["frames_doubled"]) == ("0", "0") and int(bare["frames_lost"]) > 0
    assert "longest gap" in printed and (tmp_path / "gaps.png").exists()


@needs_t4p4s
def test_stock_t4p4s_and_its_bare_binary_forward_as_peers(fleet, tmp_path):
    fleet.cli(*bench(fleet, tmp_path, "-f", str(EXAMPLES / "stamp/t4p4s.yaml"), "--runs", "1", "--baseline"))
    forwarded = {row["system"] for row in rows_of(tmp_path) if float(row["first_frame_ms"]) > 0}
    assert forwarded == {"p4fleet", "stock", "bare"}


def test_it_says_that_the_peers_get_no_entries(fleet, tmp_path):
    options = ["-f", str(EXAMPLES / "l2fwd/swx.yaml"), "--baseline", "--runs", "1"]
    with running(fleet, *bench(fleet, tmp_path, *options)) as process:
        assert any(b"The peers get none of this manifest's entries" in line for line in process.stderr)


def test_a_cache_hit_does_not_count_as_an_edit(fleet, tmp_path):
    manifest = tmp_path / "narrow.yaml"  # The constant 2 has room for one edit.
    manifest.write_text((EXAMPLES / "stamp/swx.yaml").read_text() + "      ; version 2\n")
    options = ["-f", str(manifest), "--mode", "edit", "--constant", "2", "--runs", "2"]
    assert fleet.cli(*bench(fleet, tmp_path, *options), check=False).returncode == 1
    first, second = rows_of(tmp_path)
    assert not first["error"] and "had this very edit" in second["error"]


def test_entries_are_timed_from_a_file_and_inline(fleet, tmp_path):
    options = ["-f", str(EXAMPLES / "l2fwd/swx.yaml"), "--mode", "entries", "--entries", "50", "--runs", "1"]
    fleet.cli(*bench(fleet, tmp_path, *options))
    rows = [(row["system"], row["entries"], float(row["first_frame_ms"]) > 0) for row in rows_of(tmp_path)]
    assert rows == [("p4fleet", "50", True), ("inline", "50", True)]
    assert not [each for each in fleet.list(kinds.CONFIG_MAP) if each["metadata"]["name"].startswith("bench")]


def test_ctrl_c_keeps_the_runs_so_far(fleet, tmp_path):
    line = [P4FLEET, *bench(fleet, tmp_path, "--runs", "1000")]
    with subprocess.Popen(line, env=os.environ | {"KUBECONFIG": fleet.kubeconfig}) as process:
        until(lambda: (tmp_path / "runs.csv").exists() and len(rows_of(tmp_path)) > 1)
        process.send_signal(signal.SIGINT)
    assert 1 < len(rows_of(tmp_path)) < 1000 and (tmp_path / "cdf.png").exists()
    assert not fleet.list(kinds.PROGRAM)


def test_a_failure_counts_as_one(fleet, tmp_path):
    done = fleet.cli(
        *bench(fleet, tmp_path, "--mode", "edit", "--constant", "48", "--runs", "1"), check=False
    )
    (row,) = rows_of(tmp_path)
    assert done.returncode == 1 and row["error"].startswith("CompileError") and not row["first_frame_ms"]


def test_a_scheduling_experiment_counts_the_bindings_of_each_system(fleet, tmp_path):
    options = ["--nodes", "20", "--pods", "60", "--workload", "mixed", "--system", "p4fleet,kube-scheduler"]
    fleet.cli("bench", "schedule", *options, "--out", str(tmp_path))
    assert [(row["system"], row["bound"]) for row in rows_of(tmp_path)] == [
        ("p4fleet", "30"),
        ("kube-scheduler", "30"),
    ]
    assert (tmp_path / "throughput.png").exists()


def test_programs_are_bound_by_p4fleet_and_by_bare_writes_and_the_engine_runs_alone(fleet, tmp_path):
    options = ["--nodes", "20", "--pods", "60", "--workload", "programs,engine,engine-one-set"]
    fleet.cli("bench", "schedule", *options, "--out", str(tmp_path))
    assert [
        (row["mode"], row["system"], row["bound"], row["per_node_stdev"]) for row in rows_of(tmp_path)
    ] == [
        ("programs", "p4fleet", "40", "0.0"),
        ("programs", "ceiling", "40", "0.0"),
        ("engine", "p4fleet", "", ""),
        ("engine-one-set", "p4fleet", "", ""),
    ]


@needs_bmv2
@needs_tutorials
def test_a_network_is_timed_until_its_hosts_answer_by_p4fleet_and_by_a_script(tmp_path):
    basic = TUTORIALS / "exercises/basic"
    line = [P4FLEET, "bench", "network", basic / "solution/basic.p4", "--mode", "new", "--runs", "1"]
    subprocess.run([*line, "--topology", basic / "pod-topo/topology.json", "--out", tmp_path], check=True)
    rows = rows_of(tmp_path)
    assert [row["system"] for row in rows] == ["p4fleet", "script"]
    assert all(0 < float(row["ready_ms"]) < float(row["ping_ms"]) for row in rows)
    assert (tmp_path / "cdf.png").exists()
