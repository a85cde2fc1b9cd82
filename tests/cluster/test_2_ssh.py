"""A real OpenSSH server in namespaces of its own, driven by the DaemonSet's agent."""

import asyncio
import json
import subprocess
import threading
from pathlib import Path

import paramiko
import psutil
import pytest

from p4fleet_agent.hosts.ssh import SshHost
from p4fleet_agent.targets import native
from p4fleet_api.kube import kinds
from p4fleet_api.resources.node import Ssh
from tests.cluster.conftest import ip, lay_cable
from tests.cluster.prepare import OPENSSH, swx_toolchain
from tests.cluster.test_1_links import run_pod
from tests.e2e.harness import (
    BMV2,
    BMV2_STAMP,
    SPEC,
    STAMP,
    T4P4S,
    V1MODEL,
    Kube,
    named,
    needs_bmv2,
    needs_t4p4s,
    stamping,
)
from tests.e2e.links import chain, joined, talk
from tests.e2e.test_toolchains import root_of, toolchain
from tests.e2e.waiting import until

ADDRESS = "10.97.0.2"
TOLERANT = {"tolerations": [{"key": "lab", "operator": "Exists"}], "nodeSelector": {"kind": "board"}}
_BOOT = """
tools=$(realpath /usr/local/sbin/*)
mount -t tmpfs tmpfs /usr/local/sbin && ln -s "$1/p4fleet-swxc" /usr/local/sbin/
for tool in $tools; do [ ! -e "$tool" ] || ln -s "$tool" /usr/local/sbin/; done
mount -t tmpfs tmpfs /var && mkdir /var/empty /var/lib
printf 'root:x:0:0::/:/bin/sh\\nsshd:x:74:74::/:/bin/false\\n' >/var/passwd && mount --bind /var/passwd /etc/passwd
printf 'root:*:::::::\\n' >/var/shadow && mount --bind /var/shadow /etc/shadow
shift; "$@" & wait
"""


def new_key(path):
    subprocess.run([OPENSSH / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.read_text(), Path(f"{path}.pub").read_text()


@pytest.fixture(scope="module")
def board(node, tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    (private, _), (_, host_key) = new_key(folder / "login"), new_key(folder / "host")
    options = {
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "login.pub",
        "StrictModes": "no",
        "PidFile": "none",
    }
    sshd = [
        OPENSSH / "bin/sshd",
        "-D",
        "-E",
        folder / "log",
        "-f",
        "/dev/null",
        *(f"-o{k}={v}" for k, v in options.items()),
    ]
    boot = [
        "unshare",
        "--net",
        "--mount",
        "--pid",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        _BOOT,
        "boot",
        native.swx_kit(),
        *sshd,
    ]
    with subprocess.Popen(boot) as machine:
        until(lambda: (folder / "log").exists() and "listening" in (folder / "log").read_text())
        for port in ("s0", "s1", "ssh"):
            lay_cable(port, f"{port}-end")
            ip(f"link set {port} netns {machine.pid}")
        ip("address add 10.97.0.1/24 dev ssh-end")
        ip(
            f"address add {ADDRESS}/24 dev ssh\nlink set ssh up\nroute add default via 10.97.0.1",
            ["nsenter", f"--target={machine.pid}", "--net"],
        )

        Kube(node.kubeconfig, "p4fleet-system").create(
            kinds.SECRET, "key", stringData={"ssh-privatekey": private}
        )
        ssh = {
            "via": "node-1",
            "host": ADDRESS,
            "keySecret": "key",
            "hostKey": host_key,
            "stateDir": "/var/lib/it's mine; $(x)",
        }
        spec = {
            "ssh": ssh,
            "ports": [{"name": name} for name in ("s0", "s1", "ssh")],
            "cpus": [0, 1],  # A swap needs a second one.
            "taints": [{"key": "lab", "effect": "NoSchedule"}],
        }
        node.create(kinds.P4NODE, "board", {"labels": {"kind": "board"}}, spec=spec)
        yield folder, psutil.Process(machine.pid), ssh
        machine.kill()


def switches(machine):
    inside = machine.children(recursive=True)
    return [each for each in named("switch", "p4fleet-swx", "simple_switch") if each in inside]


def problem(node, said):
    node.wait("board", lambda each: said in str(each.get("status", {}).get("problems")), kinds.P4NODE)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("p4fleet-swxc", SPEC, id="swx"),
        pytest.param(T4P4S, V1MODEL, id="t4p4s", marks=needs_t4p4s),
        pytest.param(BMV2, BMV2_STAMP, id="bmv2", marks=needs_bmv2),
    ],
)
def test_a_program_forwards_on_it_over_one_connection(node, board, t4p4s_paths, command, source):
    folder, machine, _ = board
    problem(node, "port ssh: it carries the node's own address")
    if command == T4P4S:
        node.patch("board", kinds.P4NODE, spec={"t4p4s": t4p4s_paths})
    program = node.deploy(text=source, compilerCommand=command, **TOLERANT)

    assert (program["status"]["node"], program["status"]["agent"], node.stamp_of(program)) == (
        "board",
        "node-1",
        STAMP,
    )
    assert ("simple_switch" if command == BMV2 else "net_null0") in node.cli("logs", "stamp")
    assert json.loads(node.cli("read", "stamp", "-o", "json"))["counters"] == []
    assert "run `tcpdump -i s0`" in node.cli("capture", "stamp", "--port", "0", "-w", "-", check=False).stderr
    assert node.list(kinds.POD) == []
    node.check_real_traffic(program)
    assert (folder / "log").read_text().count("Accepted publickey") == 1
    node.delete("stamp")
    assert switches(machine) == []


@pytest.mark.timeout(600)
def test_it_pulls_an_image_and_runs_a_program_in_that(node, board):
    name, digest = swx_toolchain()
    node.patch("board", kinds.P4NODE, spec={"toolchains": [name]})
    toolchain(node, name, node="board")
    program = node.deploy(**TOLERANT)
    assert (program["status"]["toolchain"], node.stamp_of(program)) == (f"{name}@{digest}", STAMP)
    assert [f"sha256:{root_of(each)}" for each in switches(board[1])] == [digest]
    node.delete("stamp")
    node.patch("board", kinds.P4NODE, spec={"toolchains": None})
    node.wait("board", lambda each: not each["status"]["toolchains"], kinds.P4NODE)


def test_a_command_that_ends_before_a_slow_thread_goes_on_keeps_the_connection(board, monkeypatch):
    folder, _, ssh = board
    send = paramiko.Transport._send_user_message

    def send_late(transport, message):
        if (
            message.asbytes()[0] == paramiko.common.MSG_CHANNEL_EOF
            and threading.current_thread() is not transport
        ):
            until(lambda: not len(transport._channels))  # Until sshd has closed the channel.
        send(transport, message)

    async def login_key():
        return (folder / "login").read_text()

    async def run_commands():
        host = SshHost(Ssh.model_validate(ssh), login_key)
        codes = [(await host.execute(["true"])).code for _ in range(5)]
        host.close()
        return codes

    monkeypatch.setattr(paramiko.Transport, "_send_user_message", send_late)
    assert asyncio.run(run_commands()) == [0] * 5
    assert "nonexistent channel" not in (folder / "log").read_text()


def test_pods_with_a_cni_talk_through_a_chain_on_it_beside_the_cnis_vxlan(node, board):
    client, server = run_pod(node, "client"), run_pod(node, "server")
    joined(node, *chain(node, "board", **TOLERANT))
    joined(node, "client", "server", saying="VXLAN between")
    talk(client, server)
    node.kubectl("delete", "p4links,p4programs,pods", "--all")


def test_its_taint_and_its_kind_keep_others_away(node, board):
    node.apply(nodeName="board")
    assert "untolerated taint lab" in node.reason("stamp", "Scheduled", "Unschedulable")
    node.pod("pod", schedulerName="p4fleet", **TOLERANT)
    assert "1 is for programs only" in node.unschedulable("pod")
    node.delete("pod", kinds.POD)
    node.delete("stamp")


def test_the_switch_survives_a_cut_link_a_wrong_key_and_a_changed_host_key(node, board):
    folder, machine, ssh = board
    secrets = Kube(node.kubeconfig, "p4fleet-system")
    with node.traffic(node.deploy(**TOLERANT)) as traffic:
        before = switches(machine)
        ip("link set ssh-end down")
        assert ADDRESS in node.reason("stamp", "Ready", "HostError")
        wrong_key, other_public = new_key(folder / "other")
        secrets.patch("key", kinds.SECRET, stringData={"ssh-privatekey": wrong_key})
        ip("link set ssh-end up")
        problem(node, "it refused the key in Secret key")
        secrets.patch("key", kinds.SECRET, stringData={"ssh-privatekey": (folder / "login").read_text()})
        node.ready()

        node.patch("board", kinds.P4NODE, spec={"ssh": {"hostKey": other_public}})
        problem(node, "its host key has changed")
        node.patch("board", kinds.P4NODE, spec={"ssh": {"hostKey": f"{ADDRESS} {ssh['hostKey']}"}})
        problem(node, "port ssh")
        node.ready()
        assert (traffic.gaps(), switches(machine)) == ([], before)

        node.patch("stamp", spec={"source": {"inline": stamping(1)}})
        node.ready()
        assert traffic.stamp() == "02:00:00:c0:ff:01" and len(switches(machine)) == 1
        assert traffic.gaps() == []

        (old,) = switches(machine)
        node.patch("board", kinds.P4NODE, spec={"ssh": {"stateDir": f"{ssh['stateDir']}-2"}})
        until(lambda: len(now := switches(machine)) == 1 and old not in now)
        node.ready()
        traffic.flows()

    node.delete("board", kinds.P4NODE)
    until(lambda: not switches(machine))
    node.wait(
        "stamp", lambda program: program["status"]["phase"] == "Pending" and "node" not in program["status"]
    )
    node.delete("stamp")
