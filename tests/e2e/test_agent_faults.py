"""Faults of a switch, an agent or a disk, while numbered frames flow."""

import json
import os
import signal

import psutil
import pytest

from p4fleet_agent.targets import native
from p4fleet_api.kube import kinds
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import SPEC, STAMP, Fleet, edit, stamping
from tests.e2e.programs import BROKEN, ENDLESS, sleepers
from tests.e2e.waiting import until


def test_a_switch_that_exits_at_once_with_0_is_named(fleet):
    quitter = "void exit(int); __attribute__((constructor)) static void quit(void) { exit(0); }"
    fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC, "quit.h": quitter})
    fleet.apply(
        source={"configMapRef": {"name": "code", "key": "a.spec"}},
        compilerCommand="p4fleet-swxc -include quit.h",
    )

    assert "exited with code 0 before it forwarded" in fleet.reason("stamp", "Ready", "SwitchExited")
    status = fleet.wait("stamp", lambda program: program["status"]["restartCount"] >= 2)["status"]
    assert (status["phase"], status["lastExit"]["exitCode"]) == ("Failed", 0)


def test_a_crashed_switch_is_restarted_and_the_status_says_how_it_ended(fleet):
    program = fleet.deploy()
    with fleet.traffic(program) as traffic:
        for count, number in enumerate((signal.SIGSEGV, signal.SIGKILL), 1):
            fleet.switches(program["status"]["node"])[0].send_signal(number)
            status = fleet.ready(check=lambda each, count=count: each["status"]["restartCount"] == count)[
                "status"
            ]
            assert (
                status["lastExit"]["signal"] == number.name
                and "forwarding on lcore" in status["lastExit"]["logTail"]
            )
        assert len(traffic.gaps()) == 2
    assert status["latency"] == program["status"]["latency"]
    assert "forwarding on lcore" in fleet.cli("logs", "stamp", "--previous", "-n", fleet.namespace)


def test_a_new_agent_adopts_the_switch_even_with_every_state_file_corrupt(fleet):
    program = fleet.deploy(nodeName="node-2")
    switches = fleet.switches("node-2")
    with fleet.traffic(program) as traffic:
        fleet.kill("agent/node-2")
        for path in fleet.folder.agent_state("node-2").rglob("*"):
            if path.is_file():
                path.unlink()  # A running switch has its library mapped; a new file leaves that alone.
                path.write_bytes(b"\xff\0garbage")
        fleet.local("start", "agent/node-2")
        fleet.deploy("witness", stamping(1), nodeName="node-2")
        assert traffic.gaps() == []
        assert set(switches) < set(fleet.switches("node-2")) and len(fleet.switches("node-2")) == 2

        switches[0].kill()  # Its artifact is corrupt, so it must be compiled again.
        fleet.ready(check=lambda each: each["status"].get("lastExit") and len(fleet.switches("node-2")) == 2)
        assert traffic.stamp() == STAMP


@pytest.mark.parametrize("step", ["compile.log", "manifest.json", "switch.log"])
def test_an_agent_killed_in_the_middle_of_a_deploy_is_followed_by_one_switch(fleet, step):
    state, agent = fleet.folder.agent_state("node-1"), fleet.component("agent/node-1").pid
    before = set(state.rglob(step))
    fleet.apply(nodeName="node-1")
    while not {
        path
        for folder, _, files in os.walk(state)
        if step in files and (path := state / folder / step) not in before
    }:
        pass
    os.kill(agent, signal.SIGKILL)
    fleet.kill("agent/node-1")
    fleet.local("start", "agent/node-1")

    assert fleet.stamp_of(fleet.ready()) == STAMP
    assert len(fleet.switches("node-1")) == 1


def test_a_new_agent_ends_the_compile_of_the_last(fleet):
    fleet.apply(compilerCommand=ENDLESS, nodeName="node-1")
    (orphan,) = until(sleepers)
    fleet.kill("agent/node-1")
    fleet.local("start", "agent/node-1")
    until(lambda: orphan not in sleepers())


def test_a_log_is_cut_down_while_its_switch_forwards_on(fleet):
    program = fleet.deploy()
    log = (
        fleet.folder.agent_state(program["status"]["node"])
        / "programs"
        / program["metadata"]["uid"]
        / "switch.log"
    )
    with log.open("a") as file:
        file.write("noise\n" * 100_000 + "the end\n")
    until(lambda: 0 < log.stat().st_size < 256 * 1024 and log.read_text().endswith("the end\n"))
    assert "forwarding on lcore" in fleet.cli("logs", "stamp", "-n", fleet.namespace)
    assert fleet.stamp_of(program) == STAMP


def test_while_nothing_happens_nothing_is_written_but_heartbeats(fleet):
    fleet.deploy()
    fleet.apply("pending", nodeName="nowhere")
    fleet.apply("broken", BROKEN)
    fleet.pod("waiting", {"p4fleet.io/node-regex": "nowhere"})
    for name in ("stamp", "broken"):
        fleet.reason(name, "Reserved", "PodCreated")
    fleet.reason("broken", "Compiled", "CompileError")
    fleet.unschedulable("waiting")

    def writes():
        lines = fleet.http.get(fleet.server + "/metrics").text.splitlines()
        counters = (
            line
            for line in lines
            if line.startswith("apiserver_request_total") and 'resource="leases"' not in line
        )
        return sum(
            float(line.split()[-1])
            for line in counters
            if any(f'verb="{verb}"' in line for verb in ("POST", "PUT", "PATCH", "DELETE"))
        )

    def is_quiet_for_heartbeats(count):
        before, seen = writes(), set()
        lease = kinds.LEASE.path("p4fleet-system", "node-node-1")
        until(lambda: seen.add(fleet.call("GET", lease)["spec"]["renewTime"]) or len(seen) > count)
        return writes() == before

    until(lambda: is_quiet_for_heartbeats(7))


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_on_a_full_disk_switches_go_on_and_it_heals_and_a_removed_nodes_program_moves(tmp_path):
    with running_cluster(tmp_path, 2, cache_size="1"):
        fleet, disk = Fleet(tmp_path), tmp_path / "cluster/nodes/node-1"
        fleet.kill("agent/node-1")
        state = fleet.folder.load()
        agent = state.components["agent/node-1"]
        agent.argv = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs -o size=64m disk "$0" && exec "$@"',
            str(disk),
            *agent.argv,
        ]
        fleet.folder.save(state)
        fleet.local("start", "agent/node-1")
        inside = psutil.Process(fleet.component("agent/node-1").pid)
        disk = type(disk)(f"/proc/{inside.pid}/root{disk}")

        with fleet.traffic(fleet.deploy(nodeName="node-1")) as traffic:
            until(lambda: not list(disk.glob("work/*")))
            with pytest.raises(OSError, match="No space"):
                (disk / "ballast").write_bytes(bytes(64 << 20))
            edit(fleet, stamping(1))
            assert "disk is full" in fleet.reason("stamp", "Compiled", "DiskFull")
            assert (traffic.stamp(), traffic.gaps()) == (STAMP, [])
            (disk / "ballast").unlink()
            fleet.ready()
            assert traffic.stamp() == "02:00:00:c0:ff:01"

        edit(fleet, stamping(2), nodeName=None)
        assert fleet.ready()["status"]["node"] == "node-1"
        until(lambda: len(list(disk.glob("cache/*"))) <= 2)  # What runs, and what ran when that was stored.

        fleet.delete("node-1", kinds.NODE)
        assert (
            fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] == "node-2"))
            == "02:00:00:c0:ff:02"
        )
        components = json.loads(fleet.local("status", "-o", "json"))["components"].values()
        started = [psutil.Process(each["pid"]) for each in components] + fleet.processes("node-2")
    assert not [each for each in started if each.is_running() and each.status() != "zombie"]


def test_an_added_compiler_runs_and_a_compile_that_takes_too_long_is_ended(tmp_path, monkeypatch):
    (tmp_path / "swxc-next").symlink_to(native.swx_kit() / "p4fleet-swxc")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")
    settings = {
        "extra_compilers": "swxc-next=p4fleet-swxc",
        "extra_options": "swxc-next:-wrapper",
        "compile_seconds": 5,
    }
    with running_cluster(tmp_path / "cluster", 1, **settings) as path:
        fleet = Fleet(path)
        fleet.apply("slow", compilerCommand=ENDLESS.replace("p4fleet-swxc", "swxc-next"))
        until(sleepers)
        assert fleet.stamp_of(fleet.deploy(compilerCommand="swxc-next")) == STAMP  # Two compile at once.
        assert "more than 5 s" in fleet.reason("slow", "Compiled", "CompileLimit")
        until(lambda: not sleepers())


def test_an_edit_made_while_the_agent_was_away_is_not_timed_from_the_old_binding(fleet):
    fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC})
    first = fleet.deploy(source={"configMapRef": {"name": "code", "key": "a.spec"}}, nodeName="node-1")[
        "status"
    ]
    fleet.kill("agent/node-1")
    fleet.patch("code", kinds.CONFIG_MAP, data={"a.spec": stamping(1)})
    fleet.local("start", "agent/node-1")
    assert (
        fleet.ready(check=lambda each: each["status"]["sourceHash"] != first["sourceHash"])["status"][
            "latency"
        ]["dispatchMs"]
        == 0
    )
