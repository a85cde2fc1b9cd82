"""Faults of a program, a switch, an agent or a node, while numbered frames flow."""

import json
import os
import signal

import psutil
import pytest

from p4fleet_agent import native
from p4fleet_api.kube import kinds
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import SPEC, STAMP, Fleet, condition, edit, is_ready, stamping, until

# The shared cluster's admin has allowed gcc's -wrapper, which lets a test decide what a compile does.
ENDLESS = "p4fleet-swxc -wrapper 'sh,-c,sleep 600'"
BROKEN = SPEC.replace("bit<16> etherType", "bit<16>")
TOO_BIG = SPEC.replace("apply {", "regarray huge size 0x10000000 initval 0\n\napply {")


def sleepers():
    """Those of ENDLESS."""
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "600"]]


def test_the_old_switch_forwards_while_an_edit_compiles_and_a_newer_edit_cancels_it(fleet):
    with fleet.traffic(fleet.deploy()) as traffic:
        edit(fleet, stamping(1), compilerCommand=ENDLESS)
        fleet.reason("stamp", "Compiled", "Compiling")
        until(sleepers)
        assert (traffic.stamp(), traffic.gaps(), fleet.get("stamp")["status"]["phase"]) == (
            STAMP,
            [],
            "Running",
        )

        edit(fleet, stamping(2), compilerCommand="p4fleet-swxc")
        fleet.ready()
        assert traffic.stamp() == "02:00:00:c0:ff:02"
        assert len(traffic.gaps()) == 1
        assert not sleepers()


def test_a_config_map_edit_deploys_again_without_a_new_generation(fleet):
    fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC})
    first = fleet.deploy(source={"configMapRef": {"name": "code", "key": "a.spec"}})
    with fleet.traffic(first) as traffic:
        fleet.patch("code", kinds.CONFIG_MAP, data={"a.spec": stamping(3)})
        second = fleet.ready(
            check=lambda program: program["status"]["sourceHash"] != first["status"]["sourceHash"]
        )
        assert traffic.stamp() == "02:00:00:c0:ff:03"
        assert second["status"]["latency"]["scheduleMs"] == 0

        fleet.delete("code", kinds.CONFIG_MAP)
        fleet.reason("stamp", "Compiled", "ConfigMapMissing")
        assert len(traffic.gaps()) == 1


def test_after_an_edit_that_does_not_compile_the_old_switch_forwards_on(fleet):
    with fleet.traffic(fleet.deploy()) as traffic:
        edit(fleet, BROKEN)
        fleet.reason("stamp", "Compiled", "CompileError")
        program = fleet.get("stamp")

        assert program["status"]["phase"] == "Running"
        assert [condition(program, kind)["observedGeneration"] for kind in ("Ready", "Compiled")] == [1, 2]
        assert (
            fleet.kubectl("wait", "--for=condition=Ready", "p4/stamp", "--timeout=0", check=False).returncode
            == 1
        )
        assert traffic.gaps() == []


def test_when_the_new_switch_does_not_start_the_last_good_one_forwards_again(fleet):
    program = fleet.deploy(nodeName="node-1")
    with fleet.traffic(program) as traffic:
        edit(fleet, stamping(4, TOO_BIG))
        message = fleet.reason("stamp", "Ready", "RolledBack")
        assert "generation 2 did not start: the switch exited with code 1" in message
        assert not is_ready(fleet.get("stamp")) and traffic.stamp() == STAMP

        gaps = traffic.gaps()
        fleet.kill("agent/node-1")
        fleet.local("start", "agent/node-1")
        traffic.flows(500)
        assert traffic.gaps() == gaps
        assert fleet.reason("stamp", "Ready", "RolledBack") == message

        edit(fleet, stamping(5))
        assert condition(fleet.ready(), "Ready")["reason"] == "Forwarding"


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


def test_new_ports_keep_the_node_and_a_new_constraint_moves_the_program(fleet):
    node = fleet.deploy()["status"]["node"]
    fleet.patch("stamp", spec={"ports": ["p2", "p3"], "resources": {"cores": 2}})
    program = fleet.ready()
    assert (program["status"]["node"], len(program["status"]["cpus"]), fleet.stamp_of(program)) == (
        node,
        2,
        STAMP,
    )

    with fleet.traffic(program) as traffic:
        fleet.patch("stamp", spec={"resources": {"cores": 99}})
        assert "too few free cores" in fleet.reason("stamp", "Scheduled", "Unschedulable")
        assert traffic.gaps() == []

    other = "node-3" if node != "node-3" else "node-1"
    fleet.patch("stamp", spec={"resources": {"cores": 1}, "nodeSelector": {"kubernetes.io/hostname": other}})
    moved = fleet.ready()
    assert (moved["status"]["node"], fleet.stamp_of(moved)) == (other, STAMP)
    until(lambda: not fleet.processes(node))
    until(lambda: [pod["spec"]["nodeName"] for pod in fleet.list(kinds.POD)] == [other])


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


def test_a_lost_nodes_program_moves_its_pinned_one_waits_and_its_deleted_one_goes(fleet):
    fleet.deploy("blocker", portCount=1, nodeName="node-2")
    program = fleet.deploy(portCount=1, annotations={"p4fleet.io/node-regex": "node-[12]"})
    pinned = fleet.deploy("pinned", nodeName="node-1")
    fleet.deploy("doomed", nodeName="node-3")
    assert program["status"]["node"] == "node-1"
    with fleet.traffic(pinned) as traffic:
        fleet.kill("agent/node-1")
        fleet.kill("agent/node-3")
        fleet.delete("doomed")
        fleet.ready(check=lambda each: each["status"]["node"] == "node-2")
        assert "silent" in fleet.reason("pinned", "Ready", "NodeLost")
        assert len(fleet.switches("node-1")) == 2

        for node in ("node-1", "node-3"):
            fleet.local("start", f"agent/{node}")
        assert fleet.ready("pinned")["status"]["latency"] == pinned["status"]["latency"]
        until(lambda: len(fleet.switches("node-1")) == 1 and not fleet.processes("node-3"))
        assert traffic.gaps() == []


def test_after_a_reboot_the_last_good_switch_is_relaunched(fleet):
    program = fleet.deploy(nodeName="node-1")
    edit(fleet, BROKEN)
    fleet.reason("stamp", "Compiled", "CompileError")
    fleet.kill("agent/node-1")
    for process in fleet.processes("node-1"):
        process.kill()
    until(lambda: not fleet.switches("node-1"))
    fleet.local("start", "agent/node-1")

    fleet.wait(
        "stamp", lambda each: each["status"]["restartCount"] == 1 and each["status"]["phase"] == "Running"
    )
    assert fleet.stamp_of(program) == STAMP


@pytest.mark.parametrize("how", ["drain", "evict", "cordon and delete"])
def test_a_program_whose_reservation_is_driven_out_moves(fleet, how):
    node = fleet.deploy()["status"]["node"]
    fleet.reason("stamp", "Reserved", "PodCreated")
    pod = fleet.list(kinds.POD)[0]["metadata"]["name"]
    if how == "drain":
        fleet.kubectl("drain", node)
    elif how == "evict":
        fleet.call(
            "POST",
            fleet.path(kinds.POD, pod, "eviction"),
            {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}},
        )
    else:
        fleet.kubectl("cordon", node)
        assert fleet.get("stamp")["status"]["node"] == node
        fleet.delete(pod, kinds.POD)

    assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] != node)) == STAMP
    until(lambda: not fleet.switches(node))


def test_deleting_at_any_stage_leaves_nothing(fleet):
    fleet.apply("pending", nodeName="nowhere")
    fleet.apply("compiling", compilerCommand=ENDLESS, nodeName="node-1")
    until(sleepers)
    for name in ("pending", "compiling"):
        fleet.delete(name)
    until(lambda: not sleepers(), 2)

    for round_ in range(5):
        fleet.apply(text=stamping(round_), nodeName="node-1", portCount=4)
        fleet.delete("stamp")
    assert fleet.stamp_of(fleet.deploy(nodeName="node-1", portCount=4)) == STAMP

    doomed = Fleet(fleet.folder.path, fleet.new_namespace())
    doomed.deploy(nodeName="node-2")
    fleet.delete("stamp")
    fleet.delete(doomed.namespace, kinds.NAMESPACE)
    until(
        lambda: not any(fleet.processes(node) for node in ("node-1", "node-2")) and not fleet.list(kinds.POD)
    )
    until(
        lambda: (
            not [
                *fleet.folder.data.glob("nodes/node-[12]/programs/*"),
                *fleet.folder.data.glob("nodes/*/work/*"),
            ]
        )
    )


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


def test_a_program_whose_edit_fits_nowhere_is_still_reported_truly_and_can_be_suspended(fleet):
    fleet.deploy(nodeName="node-1")
    fleet.patch("stamp", spec={"resources": {"cores": 99}})
    fleet.kill("agent/node-1")
    fleet.reason("stamp", "Ready", "NodeLost")
    fleet.local("start", "agent/node-1")
    fleet.reason("stamp", "Ready", "Forwarding")

    fleet.patch("stamp", spec={"suspend": True})
    fleet.reason("stamp", "Ready", "Suspended")
    assert fleet.switches("node-1") == []


def test_a_program_moves_when_its_cpus_are_taken_away(fleet):
    node = fleet.deploy()["status"]["node"]
    fleet.patch(node, kinds.P4NODE, spec={"cpus": []})
    try:
        assert fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["node"] != node)) == STAMP
    finally:
        fleet.patch(node, kinds.P4NODE, spec={"cpus": None})
        fleet.wait(node, lambda each: each["status"]["cores"], kinds.P4NODE)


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
