"""Edits and deletions of a program, while numbered frames flow."""

import yaml

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import SPEC, STAMP, Fleet, condition, edit, is_ready, stamping
from tests.e2e.programs import BROKEN, ENDLESS, TOO_BIG, sleepers
from tests.e2e.waiting import until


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
        assert traffic.gaps() == []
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
        assert traffic.gaps() == []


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


def test_an_edit_that_does_not_compile_ends_a_first_launch(fleet):
    waiter = "int pause(void); __attribute__((constructor)) static void hang(void) { pause(); }"
    fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC, "hang.h": waiter})
    source = {"configMapRef": {"name": "code", "key": "a.spec"}}
    fleet.apply(source=source, compilerCommand="p4fleet-swxc -include hang.h", nodeName="node-1")
    until(lambda: fleet.switches("node-1"))

    fleet.patch("code", kinds.CONFIG_MAP, data={"a.spec": BROKEN})
    fleet.reason("stamp", "Compiled", "CompileError")
    fleet.reason("stamp", "Ready", "NotStarted")
    until(lambda: not fleet.processes("node-1"))


def test_when_the_new_switch_does_not_start_the_old_one_forwards_on_untouched(fleet):
    program = fleet.deploy(nodeName="node-1")
    with fleet.traffic(program) as traffic:
        switches = fleet.switches("node-1")
        edit(fleet, stamping(4, TOO_BIG))
        message = fleet.reason("stamp", "Ready", "RolledBack")
        assert "generation 2 did not start: the switch exited with code 1" in message
        assert not is_ready(fleet.get("stamp")) and traffic.stamp() == STAMP
        assert "forwarding on lcore" in fleet.cli("logs", "stamp", "-n", fleet.namespace)
        assert "cannot build" in fleet.cli("logs", "stamp", "--previous", "-n", fleet.namespace)

        fleet.kill("agent/node-1")
        fleet.local("start", "agent/node-1")
        traffic.flows(500)
        assert (traffic.gaps(), fleet.switches("node-1")) == ([], switches)
        assert fleet.reason("stamp", "Ready", "RolledBack") == message

        edit(fleet, stamping(5))
        assert condition(fleet.ready(), "Ready")["reason"] == "Forwarding"


def test_a_rollback_has_its_own_ports_and_cores_and_nobody_else_gets_them(fleet):
    program = fleet.deploy(nodeName="node-1", ports=["p0", "p1"])
    edit(fleet, stamping(4, TOO_BIG), ports=["p2", "p3"], resources={"cores": 2})
    fleet.reason("stamp", "Ready", "RolledBack")
    assert (len(fleet.get("stamp")["status"]["cpus"]), fleet.stamp_of(program)) == (1, STAMP)
    assert " p0,p1 " in fleet.cli("status", "-n", fleet.namespace)

    fleet.apply("other", nodeName="node-1", ports=["p0", "p1"])
    fleet.reason("other", "Scheduled", "Unschedulable")
    edit(fleet, stamping(5), resources={"cores": 1})
    assert [fleet.stamp_of(fleet.ready(name)) for name in ("stamp", "other")] == ["02:00:00:c0:ff:05", STAMP]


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

    def files_left():
        nodes = fleet.folder.data / "nodes"
        return [*nodes.glob("node-[12]/programs/*"), *nodes.glob("*/work/*")]

    until(lambda: not files_left(), what=files_left)


def test_server_side_apply_still_removes_an_annotation_after_the_status_was_written(fleet):
    def apply(**annotations):
        manifest = yaml.safe_load((EXAMPLES / "stamp/swx.yaml").read_text())
        manifest["metadata"]["annotations"] = annotations
        fleet.kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump(manifest))

    apply(note="soon gone")
    fleet.ready()
    apply()
    assert "note" not in fleet.get("stamp")["metadata"].get("annotations", {})
