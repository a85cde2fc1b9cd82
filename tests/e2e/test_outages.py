"""Faults of the controller and the API server, while numbered frames flow."""

import asyncio
import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import connect
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.server.tasks import until_first_ends
from p4fleet_cli.local.control_plane import free_port
from tests.e2e.harness import SPEC, edit, frozen, is_ready, stamping
from tests.e2e.waiting import until


@contextmanager
def second_controller(fleet):
    port, argv = free_port(), fleet.component("controller").argv
    flags = [f"--http-port={port}", f"--webhook-port={free_port()}", "--identity=second"]
    with subprocess.Popen([*argv, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            until(
                lambda: (
                    subprocess.run(
                        [
                            sys.executable,
                            "-c",
                            f"import urllib.request as u; u.urlopen('http://127.0.0.1:{port}/readyz')",
                        ],
                        capture_output=True,
                    ).returncode
                    == 0
                )
            )
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def leader(fleet):
    return fleet.call("GET", kinds.LEASE.path("p4fleet-system", "p4fleet-controller"))["spec"][
        "holderIdentity"
    ]


def test_the_second_replica_takes_over_and_the_old_leader_binds_nothing_more(fleet):
    with fleet.traffic(fleet.deploy(nodeName="node-1")) as traffic, second_controller(fleet) as url:
        call = {"Pod": {"metadata": {"name": "x"}, "spec": {}}, "NodeNames": ["node-1"]}
        assert requests.post(f"{url}/extender/filter", json=call, timeout=10).json()["NodeNames"] == [
            "node-1"
        ]
        with frozen(fleet.component("controller").pid):
            for n in range(5):
                fleet.apply(f"p{n}")
            placed = [fleet.ready(f"p{n}") for n in range(5)]
            assert leader(fleet) == "second"
        until(lambda: "p4fleet_leader 0.0" in fleet.fetch("controller", "/metrics").text)
        fleet.pod("late", schedulerName="p4fleet")
        assert fleet.event("late", "Scheduled")["reportingInstance"] == "second"

        ports = [(each["status"]["node"], port) for each in placed for port in each["status"]["ports"]]
        assert len(set(ports)) == 10
        assert [fleet.get(f"p{n}")["status"]["scheduledAt"] for n in range(5)] == [
            each["status"]["scheduledAt"] for each in placed
        ]
        assert traffic.gaps() == []
    until(lambda: leader(fleet) == "local")


def test_a_controller_killed_between_reserving_and_binding_places_nothing_twice(fleet):
    controller = fleet.component("controller").pid
    with frozen(controller):
        for n in range(7):
            fleet.apply(f"p{n}")
    while not any(each["metadata"].get("finalizers") for each in fleet.list(kinds.PROGRAM)):
        pass
    fleet.kill("controller")
    fleet.local("start", "controller")

    until(lambda: sum(map(is_ready, fleet.list(kinds.PROGRAM))) == 6)
    placed = [each["status"] for each in fleet.list(kinds.PROGRAM) if is_ready(each)]
    assert len({(status["node"], port) for status in placed for port in status["ports"]}) == 12


def test_a_program_that_the_controller_saw_late_says_that_its_start_is_coarse(fleet):
    fleet.local("stop", "controller")
    fleet.apply()
    fleet.local("start", "controller")
    assert fleet.ready()["status"]["latency"]["coarse"] is True


def test_a_minute_without_the_api_server_loses_no_frame_and_moves_nothing(fleet):
    program, doomed = fleet.deploy(), fleet.deploy("doomed", nodeName="node-3")
    with fleet.traffic(program) as traffic:
        fleet.kill("kube-apiserver")
        traffic.flows(30_000)
        with frozen(fleet.component("agent/node-3").pid):  # So that its watch has expired when it looks.
            fleet.local("start", "kube-apiserver")
            fleet.patch("doomed", metadata={"finalizers": None})
            fleet.delete("doomed")
        fleet.deploy("new", nodeName="node-2")
        until(lambda: not fleet.switches(doomed["status"]["node"]))
        traffic.flows(4000)  # More than the grace period.

        assert fleet.get("stamp")["status"]["scheduledAt"] == program["status"]["scheduledAt"]
        assert traffic.gaps() == []
    edit(fleet, stamping(6))
    assert fleet.stamp_of(fleet.ready()) == "02:00:00:c0:ff:06"
    for component in ("kube-controller-manager", "kube-scheduler"):  # They now back off for up to a minute.
        fleet.kill(component)


def test_a_watch_that_breaks_goes_on_from_its_version(fleet):
    async def run():
        async with connect(fleet.kubeconfig) as api:
            mirror = Mirror(api, kinds.CONFIG_MAP, dict, fleet.namespace, labelSelector="watched")

            async def create(name):
                with mirror.expecting(Key(fleet.namespace, name)) as arrived:
                    fleet.create(kinds.CONFIG_MAP, name, {"labels": {"watched": ""}})
                    await arrived.wait()

            async def break_it():
                await mirror.synced.wait()
                listed_at = mirror.listed_at
                await create("before")
                for connection in list(api._session.connector._acquired):
                    connection.transport.abort()
                await create("meanwhile")
                assert mirror.listed_at == listed_at

            async with asyncio.timeout(20):
                await until_first_ends(mirror.watch(), break_it())

    asyncio.run(run())


@contextmanager
def relay_to(port):
    """Yields its own port, and a function that silences the connections so far without closing them."""
    live = set()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            live.add(self)
            with socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
                other = {self.request: server, server: self.request}
                while data := (end := select.select(other, [], [])[0][0]).recv(65536):
                    if self in live:
                        other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay.server_address[1], live.clear
        relay.shutdown()


def test_after_its_watches_go_silent_an_agent_catches_up(fleet):
    kubeconfig = fleet.folder.data / "node-1.kubeconfig"
    direct, port = kubeconfig.read_text(), urlsplit(fleet.server).port
    try:
        with relay_to(port) as (relay_port, silence):
            kubeconfig.write_text(direct.replace(f":{port}", f":{relay_port}"))
            fleet.kill("agent/node-1")
            fleet.local("start", "agent/node-1")
            fleet.create(kinds.CONFIG_MAP, "code", data={"a.spec": SPEC})
            edited = fleet.deploy(
                "edited", source={"configMapRef": {"name": "code", "key": "a.spec"}}, nodeName="node-1"
            )
            fleet.deploy("doomed", nodeName="node-1")
            with fleet.traffic(edited) as traffic:
                silence()
                fleet.patch("code", kinds.CONFIG_MAP, data={"a.spec": stamping(8)})
                fleet.call("DELETE", fleet.path(kinds.PROGRAM, "doomed"))
                until(
                    lambda: traffic.stamp() == "02:00:00:c0:ff:08" and len(fleet.switches("node-1")) == 1, 120
                )
                # If it learns of the edit first, the other program still has the node's second core.
                was = edited["status"]["sourceHash"]
                now = fleet.ready("edited", check=lambda each: each["status"]["sourceHash"] != was)
                assert len(traffic.gaps()) <= ("stoppedFirst" in now["status"])
    finally:
        kubeconfig.write_text(direct)
        fleet.kill("agent/node-1")


def test_an_eviction_that_the_leader_dealt_with_is_not_acted_on_by_its_successor(fleet):
    before = fleet.deploy(nodeName="node-1")["status"]["scheduledAt"]
    fleet.reason("stamp", "Reserved", "PodCreated")
    pod = fleet.list(kinds.POD)[0]["metadata"]
    with second_controller(fleet):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["name"]}}
        fleet.call("POST", fleet.path(kinds.POD, pod["name"], "eviction"), eviction)
        until(lambda: {each["metadata"]["uid"] for each in fleet.list(kinds.POD)} - {pod["uid"]})
        placed = fleet.ready(check=lambda each: each["status"]["scheduledAt"] != before)["status"]
        fleet.local("stop", "controller")
        fleet.deploy("later", nodeName="node-1")  # By then the successor has looked at every program.
        assert fleet.get("stamp")["status"]["scheduledAt"] == placed["scheduledAt"]
    fleet.local("start", "controller")
