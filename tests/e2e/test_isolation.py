"""What a program, a compile, a user and an agent cannot reach."""

import base64
import re
from pathlib import Path

import pytest
import yaml

from p4fleet_api.kube import kinds
from tests.e2e.harness import PSA, SPEC, STAMP, Fleet, Kube, Refused, needs_p4c_dpdk


def in_the_sandbox(fleet, script):
    """Runs a script in place of the C compiler, by an option that this cluster's admin has allowed."""
    encoded = base64.b64encode(script.encode()).decode()
    fleet.apply(
        "spy", compilerCommand=f"p4fleet-swxc -wrapper 'sh,-c,echo {encoded} | base64 -d | sh; false'"
    )
    fleet.wait("spy", lambda program: program.get("status", {}).get("phase") == "Failed")
    return fleet.cli("logs", "spy", "-n", fleet.namespace)


def test_a_compile_has_no_network_capability_credential_or_other_program(fleet):
    fleet.deploy()
    script = f"""
        grep CapEff /proc/self/status; echo interfaces: $(tail -n +3 /proc/net/dev | cut -d: -f1)
        ls {fleet.folder.path} /root/.ssh /etc/shadow /var; env; cat /proc/*/environ; echo; touch /usr/x /x /source/x
        echo memory: $(ulimit -v); echo sources: $(ls /source)"""
    log = in_the_sandbox(fleet, script)

    assert "CapEff:\t0000000000000000" in log and "interfaces: lo\n" in log
    assert log.count("No such file or directory") == 4 and log.count("Read-only file system") == 3
    assert "KUBECONFIG" not in log and "P4FLEET_RECORD" not in log
    assert "memory: 4194304" in log and "sources: spec.source.inline.spec\n" in log


def test_a_compile_that_takes_all_memory_is_stopped(fleet):
    in_the_sandbox(fleet, "dd if=/dev/zero of=/dev/null bs=5G count=1 2>&1 | sed s/^/error:/")
    assert "--compile-memory" in fleet.reason("spy", "Compiled", "CompileLimit")


def test_a_switch_has_one_capability_and_sees_none_of_the_agents_files(fleet):
    (switch,) = fleet.switches(fleet.deploy()["status"]["node"])
    status = Path(f"/proc/{switch.pid}/status").read_text()

    assert int(re.search(r"CapPrm:\t(\w+)", status)[1], 16) == 1 << 13  # CAP_NET_RAW
    assert "NoNewPrivs:\t1" in status
    assert not Path(f"/proc/{switch.pid}/root{fleet.folder.path}").exists()
    assert not any("KUBE" in name for name in switch.environ())


def test_shell_characters_in_a_command_stay_text(fleet, tmp_path):
    fleet.apply(compilerCommand=f"p4fleet-swxc; touch {tmp_path}/a")
    fleet.apply("other", compilerCommand=f"p4fleet-swxc '$(touch {tmp_path}/b)' && touch {tmp_path}/c")
    assert "no compiler p4fleet-swxc;" in fleet.reason("stamp", "Scheduled", "Unschedulable")
    assert "$(touch" in fleet.reason("other", "Compiled", "CommandRefused")
    assert not list(tmp_path.iterdir())


def test_node_path_does_not_follow_a_link_out_of_its_root_or_to_a_device(fleet, source_root, tmp_path):
    (tmp_path / "secret.spec").write_text("top secret")
    (source_root / "link.spec").symlink_to(tmp_path / "secret.spec")
    (source_root / "folder").symlink_to(tmp_path)
    (source_root / "endless.spec").symlink_to("/dev/zero")
    (source_root / "huge.spec").write_text("x" * (5 << 20))
    for n, path in enumerate(["link.spec", "folder/secret.spec", "endless.spec"]):
        fleet.apply(f"p{n}", source={"nodePath": path})
        assert f'there is no file "{path}"' in fleet.reason(f"p{n}", "Compiled", "SourceMissing")
    fleet.apply(source={"nodePath": "huge.spec"})
    assert "more than 4 MiB" in fleet.reason("stamp", "Compiled", "SourceRefused")


@needs_p4c_dpdk
@pytest.mark.parametrize(
    ("include", "reason"),
    [("{secret}", "CompileError"), ("/dev/zero", "CompileLimit")],
)
def test_an_include_that_slips_past_the_check_is_stopped_by_the_sandbox(fleet, tmp_path, include, reason):
    (secret := tmp_path / "secret.p4").write_text("top secret")
    text = f'#define FILE "{include.format(secret=secret)}"\n#include FILE\n{PSA}'
    fleet.apply(text=text, compilerCommand="p4c-dpdk")
    assert "top secret" not in fleet.reason("stamp", "Compiled", reason) + fleet.cli(
        "logs", "stamp", "-n", fleet.namespace
    )


def test_files_as_people_save_them_give_the_same_artifact(fleet):
    clean = fleet.deploy(nodeName="node-1")["status"]
    for n, text in enumerate(["\ufeff" + SPEC, SPEC.replace("\n", "\r\n"), SPEC.rstrip()]):
        status = fleet.deploy(
            f"v{n}", text, nodeName="node-1", compilerCommand="sudo /opt/bin/'p4fleet-swxc' \\\n\n"
        )["status"]
        assert (status["sourceHash"], status["latency"]["cacheHit"]) == (clean["sourceHash"], True)
        fleet.delete(f"v{n}")

    latin = base64.b64encode(("; Eötvös\n" + SPEC).encode("latin-1")).decode()
    fleet.create(kinds.CONFIG_MAP, "code", binaryData={"a.spec": latin})
    assert (
        fleet.stamp_of(fleet.deploy("latin", source={"configMapRef": {"name": "code", "key": "a.spec"}}))
        == STAMP
    )


def test_namespaces_share_no_artifact_source_or_log(fleet):
    fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC})
    fleet.deploy(nodeName="node-1")
    other = Fleet(fleet.folder.path, fleet.new_namespace())

    assert other.deploy("same", nodeName="node-1")["status"]["latency"]["cacheHit"] is False
    other.apply("thief", source={"configMapRef": {"name": "code", "key": "a.spec"}})
    other.reason("thief", "Compiled", "ConfigMapMissing")
    other.create(kinds.REQUEST, "ask", spec={"agent": "node-1", "logs": {"program": "stamp"}})
    answer = other.wait("ask", lambda request: "status" in request, kinds.REQUEST)["status"]
    assert "logs" not in answer and "no P4Program stamp" in answer["error"]

    other.apply("late", nodeName="node-1")
    told = other.reason("late", "Scheduled", "Unschedulable") + other.cli(
        "explain", "p4/late", "-n", other.namespace, "-o", "json"
    )
    assert "stamp" not in told and fleet.namespace not in told
    for name in ("late", "thief", "same"):
        other.delete(name)


def test_an_agent_may_write_only_its_own_nodes_objects(fleet):
    program = fleet.deploy(nodeName="node-2")
    fleet.reason("stamp", "Reserved", "PodCreated")

    def as_agent(node):
        token = yaml.safe_load((fleet.folder.data / f"{node}.kubeconfig").read_text())["users"][0]["user"][
            "token"
        ]
        return Kube(fleet.kubeconfig, fleet.namespace, token)

    program, lease = fleet.get("stamp"), kinds.LEASE.path("p4fleet-system", "node-node-2")
    moved = program | {"status": program["status"] | {"ports": ["p2", "p3"]}}
    attempts = [
        ("node-1", "PUT", fleet.path(kinds.PROGRAM, "stamp", "status"), program, "only on its own programs"),
        ("node-2", "PUT", fleet.path(kinds.PROGRAM, "stamp", "status"), moved, "may not place them"),
        (
            "node-1",
            "PUT",
            fleet.path(kinds.P4NODE, "node-2", "status"),
            fleet.get("node-2", kinds.P4NODE),
            "only on its own node",
        ),
        ("node-1", "PATCH", lease, {"spec": {"holderIdentity": "node-1"}}, "only its own Leases"),
        (
            "node-1",
            "PATCH",
            lease.replace("node-node-2", "p4fleet-controller"),
            {"spec": {"holderIdentity": "node-1"}},
            "only its own Leases",
        ),
        (
            "node-1",
            "PATCH",
            fleet.path(kinds.P4NODE, "node-1"),
            {"spec": {"ports": [{"name": "eth0"}]}},
            "forbidden",
        ),
        ("node-1", "GET", fleet.path(kinds.SECRET, "any"), None, "forbidden"),
    ]
    for node, method, path, body, said in attempts:
        with pytest.raises(Refused, match=said):
            as_agent(node).call(method, path, body)


def test_view_and_edit_include_what_is_safe_and_no_more(fleet):
    def may(user, verb, resource):
        return fleet.kubectl("auth", "can-i", verb, resource, f"--as={user}", check=False).returncode == 0

    for role in ("view", "edit", "p4fleet-deployer"):
        fleet.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    assert may("view", "list", "p4programs") and not may("view", "get", "p4requests")
    assert may("edit", "create", "p4requests") and not may("edit", "create", "p4programs")
    assert may("p4fleet-deployer", "create", "p4programs")
