"""`run --topology` and `status`, with examples/chain on the SWX pipeline."""

import json
import shutil
import socket

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.networks import bring_up, on_two_small_nodes, ping
from tests.e2e.streams import as_account
from tests.e2e.waiting import until

ROUTER, CHAIN = EXAMPLES / "router/psa.spec", EXAMPLES / "chain/topology.json"
KINDS = (kinds.LINK, kinds.PROGRAM, kinds.POD, kinds.CONFIG_MAP)
LABEL = "p4fleet.io/topology"


def run(fleet, *options):
    return fleet.cli(
        "run", str(ROUTER), "--topology", str(CHAIN), "-n", fleet.namespace, *options, check=False
    )


def names(fleet, kind):
    return sorted(each["metadata"]["name"] for each in fleet.list(kind, labelSelector=LABEL))


@pytest.fixture
def two_nodes(fleet):
    with on_two_small_nodes(fleet):
        yield fleet


def test_a_network_comes_up_is_shown_follows_its_file_and_goes_by_its_label(two_nodes, tmp_path):
    fleet = two_nodes
    hosts = bring_up(fleet, ROUTER, CHAIN, "--name", "chain")
    guest, office, server = hosts["guest"], hosts["office"], hosts["server"]
    assert ping(office, server) == 62
    with (
        guest.open_socket(socket.SOCK_DGRAM) as sender,
        server.open_socket(socket.SOCK_DGRAM) as denied,
        server.open_socket(socket.SOCK_DGRAM) as allowed,
    ):
        for receiver, port in ((denied, 515), (allowed, 514)):
            receiver.bind((server.address, port))
            sender.sendto(b"hello", receiver.getsockname())
        assert allowed.recv(100) == b"hello"
        denied.setblocking(False)
        with pytest.raises(BlockingIOError):
            denied.recv(100)

    printed = json.loads(run(fleet, "--name", "chain", "--dry-run", "-o", "json").stdout)["items"]
    assert sorted((each["kind"], each["metadata"]["name"]) for each in printed) == sorted(
        (kind.name, name) for kind in KINDS for name in names(fleet, kind)
    )
    table = " ".join(fleet.cli("status", "-n", fleet.namespace).split())
    assert "/server.r2-p1 Joined pod/server 10.0.2.2/24 r2 port 1 node-" in table
    drawing = fleet.cli("status", "-n", fleet.namespace, "-o", "dot")
    assert (drawing.count(" -- "), drawing.count("subgraph"), drawing.count("dashed")) == (5, 2, 0)
    pinged = fleet.cli("pingall", "-n", fleet.namespace, check=False)
    assert pinged.returncode == 1
    assert pinged.stdout.splitlines()[:3] == ["guest -> X X", "office -> X server", "server -> X office"]
    refused = run(fleet, "--name", "another")
    assert refused.returncode == 1 and "belongs to the topology chain" in refused.stderr

    shutil.copytree(CHAIN.parent, tmp_path, dirs_exist_ok=True)
    edited = json.loads(CHAIN.read_text())
    del edited["hosts"]["guest"], edited["switches"]["firewall"], edited["links"][:2]
    edited["links"][0].reverse()
    (tmp_path / "topology.json").write_text(json.dumps(edited))
    fleet.cli("link", "down", "r2", "pod/server", "-n", fleet.namespace)
    hosts = bring_up(fleet, ROUTER, tmp_path / "topology.json", "--name", "chain", on_both_nodes=False)
    assert ping(hosts["office"], hosts["server"], 0.5) is None
    fleet.cli("link", "up", "server", "r2", "-n", fleet.namespace)
    until(lambda: names(fleet, kinds.PROGRAM) + names(fleet, kinds.POD) == ["r1", "r2", "office", "server"])
    until(lambda: len(names(fleet, kinds.LINK)) == 3)
    assert "2 of 2 pings were answered" in fleet.cli("pingall", "-n", fleet.namespace, "--timeout", "20")

    fleet.kubectl("delete", "p4links,p4programs,pods,configmaps", "-l", f"{LABEL}=chain")
    assert [name for kind in KINDS for name in names(fleet, kind)] == []


def test_nothing_is_made_if_the_network_cannot_fit_or_a_name_is_taken(fleet):
    refused = run(fleet, "--cores", "128")
    assert refused.returncode == 1 and "needs 384 cores, 128 for each of 3 switches" in refused.stderr
    refused = run(fleet, "--node", "node-9")
    assert refused.returncode == 1 and "node-9 has no p4fleet-swxc" in refused.stderr
    fleet.pod("server")
    refused = run(fleet)
    assert refused.returncode == 1 and "Pod server in namespace" in refused.stderr
    assert [name for kind in KINDS for name in names(fleet, kind)] == []


def test_a_user_with_no_rights_at_all_knows_the_local_cluster(fleet, tmp_path):
    fleet.kubectl("create", "serviceaccount", "student")
    student = as_account(fleet, "student", tmp_path)
    assert "interface: eth0" in run(fleet, "--dry-run", "--kubeconfig", student.kubeconfig).stdout
    assert "interface: net1" in run(fleet, "--dry-run", "--kubeconfig", str(tmp_path / "none")).stdout
