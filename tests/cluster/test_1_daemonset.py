import asyncio
import json
import subprocess
from itertools import product
from pathlib import Path

import grpc
import pytest
from finsy.proto import p4r, p4r_grpc

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError, connect
from p4fleet_cli.frames import ethernet
from p4fleet_cli.terminal import EXAMPLES
from tests.cluster.prepare import CACHE, IMAGES
from tests.e2e.harness import (
    BMV2,
    BMV2_STAMP,
    SPEC,
    STAMP,
    T4P4S,
    V1MODEL,
    named,
    needs_bmv2,
    needs_t4p4s,
    stamping,
)
from tests.e2e.streams import as_account, capturing, connected, frames_in, user_who_may
from tests.e2e.waiting import until


def only_switch():
    (switch,) = named("switch", "p4fleet-swx", "simple_switch")
    return switch


def test_an_admin_names_the_ports_and_the_nodes_own_is_left_alone(node):
    assert "no ports are named" in node.cli("doctor", "--node", "node-1", check=False).stdout
    node.patch("node-1", kinds.P4NODE, spec={"ports": [{"name": name} for name in ("p0", "p1", "eth0")]})
    report = node.wait("node-1", lambda each: each["status"]["ports"], kinds.P4NODE)["status"]
    assert report["ports"] == ["p0", "p1"] and "own address" in report["problems"][0]

    node.patch("node-1", kinds.P4NODE, spec={"ports": [{"name": f"p{n}"} for n in range(4)], "cpus": [0, 1]})
    until(lambda: node.cli("doctor", "--node", "node-1", check=False).returncode == 0)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("p4fleet-swxc", SPEC, id="swx"),
        pytest.param(T4P4S, V1MODEL, id="t4p4s", marks=needs_t4p4s),
        pytest.param(BMV2, BMV2_STAMP, id="bmv2", marks=needs_bmv2),
    ],
)
def test_a_switch_forwards_through_a_rollout_and_the_new_pod_adopts_it(node, t4p4s_paths, command, source):
    if command == T4P4S:
        node.patch("node-1", kinds.P4NODE, spec={"t4p4s": t4p4s_paths})
    program = node.deploy(text=source, compilerCommand=command)
    switch, pod = only_switch(), node.agent_pod()
    cgroups = Path(f"/proc/{switch.pid}/cgroup").read_text().splitlines()
    assert all(line.endswith(":/p4fleet") for line in cgroups) and "0::/p4fleet" in cgroups

    node.check_real_traffic(program)
    with node.traffic(program) as traffic:
        node.kubectl("-n", "p4fleet-system", "rollout", "restart", "daemonset/p4fleet-agent")
        node.rollout("daemonset/p4fleet-agent")
        assert node.agent_pod()["metadata"]["uid"] != pod["metadata"]["uid"]
        log = node.cli("logs", "stamp")
        assert any(said in log for said in ("main loop", "forwarding on lcore", "Thrift server was started"))
        assert (traffic.stamp(), traffic.gaps(), only_switch()) == (STAMP, [], switch)

        node.patch("stamp", spec={"source": {"inline": stamping(1, source)}})
        assert node.ready()["status"]["restartCount"] == 0
        assert traffic.stamp() == "02:00:00:c0:ff:01" and not switch.is_running()
    node.delete("stamp")


def test_streams_reach_the_agents_pod_through_the_api_servers_proxy(node, tmp_path):
    program = node.deploy(text=(EXAMPLES / "l2fwd/psa.spec").read_text())
    user = user_who_may(
        node, "listener", tmp_path, ("get", "p4programs", "stamp"), ("get", "p4programs/capture", "stamp")
    )
    assert "table dmac" in user.cli("read", "stamp") and "table dmac" in user.cli("read", "stamp", "--direct")
    with connected(node, "stamp") as address, grpc.insecure_channel(address) as channel:
        assert p4r_grpc.P4RuntimeStub(channel).Capabilities(p4r.CapabilitiesRequest()).p4runtime_api_version
    with capturing(user, "stamp", 0, tmp_path / "a.pcap"), node.cables(program) as cables:
        cables[0].send(frame := ethernet(b"seen"))
        until(lambda: frame in frames_in(tmp_path / "a.pcap"))
    node.delete("stamp")


def test_a_stranger_who_is_only_authenticated_gets_nothing_but_refusals(node, tmp_path):
    node.kubectl("create", "serviceaccount", "stranger")
    stranger, pods = as_account(node, "stranger", tmp_path), kinds.POD.path("p4fleet-system")
    agent = node.agent_pod()["metadata"]["name"]
    names = [each["metadata"]["name"] for each in node.call("GET", pods)["items"]]

    def status(kube, path, method="GET"):
        return kube.http.request(method, kube.server + path).status_code

    assert status(node, f"{pods}/{agent}:8412/proxy/programs") == 200
    for name, port, path in product(
        names, ("", ":8410", ":8412"), ("", "programs", "metrics", "streams/0a/%2e%2e")
    ):
        assert status(stranger, f"{pods}/{name}{port}/proxy/{path}") == 403
    for path in (pods, f"{pods}/{agent}/log", kinds.PROGRAM.path(), kinds.REQUEST.path(node.namespace)):
        assert (status(stranger, path), status(stranger, path, "POST")) == (403, 403)

    async def open_a_stream():
        async with connect(stranger.kubeconfig) as api:
            await api.websocket(f"{pods}/{agent}:8412/proxy/streams/{'0' * 32}", 5)

    with pytest.raises(ApiError, match="status 403"):
        asyncio.run(open_a_stream())


def test_a_switch_outlives_even_the_agents_image(node):
    def images(*arguments):
        return subprocess.run(
            ["ctr", "-n", "k8s.io", "images", *arguments], check=True, capture_output=True, text=True
        ).stdout

    with node.traffic(node.deploy()) as traffic:
        node.kubectl("label", "node", "node-1", "p4fleet.io/switch-")
        node.kubectl(
            "-n",
            "p4fleet-system",
            "wait",
            "--for=delete",
            "pod",
            "-l",
            "app.kubernetes.io/name=p4fleet-agent",
        )
        rows = [line.split() for line in images("ls").splitlines()]
        digest = next(row[2] for row in rows if row[0] == IMAGES["agent"])
        images("rm", "--sync", *(row[0] for row in rows if row[2] == digest))
        assert traffic.gaps() == []

        images("import", CACHE / "agent.tar")
        node.kubectl("label", "node", "node-1", "p4fleet.io/switch=true")
        node.delete("stamp")


def test_the_reservation_pod_runs_and_an_annotated_pod_comes_through_the_webhook(node):
    node.deploy()
    until(lambda: [pod["status"]["phase"] for pod in node.list(kinds.POD)] == ["Running"])
    assert node.pod("beside", {"p4fleet.io/with-program": "stamp"})["spec"]["schedulerName"] == "p4fleet"
    assert node.node_of("beside") == "node-1"
    node.delete("beside", kinds.POD)
    node.delete("stamp")


def test_the_second_controller_replica_takes_over(node):
    lease = kinds.LEASE.path("p4fleet-system", "p4fleet-controller")
    leader = node.call("GET", lease)["spec"]["holderIdentity"]
    node.kubectl("-n", "p4fleet-system", "delete", "pod", leader.rpartition("-")[0])

    assert node.stamp_of(node.deploy()) == STAMP
    assert node.call("GET", lease)["spec"]["holderIdentity"] != leader
    assert json.loads(node.cli("explain", "p4/stamp", "-o", "json"))["node"] == "node-1"
    node.delete("stamp")
