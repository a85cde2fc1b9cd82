"""The guest before it has a kubelet, driven by the other node's agent."""

import pytest

from p4fleet_agent.targets import native
from p4fleet_api.kube import kinds
from tests.e2e.harness import STAMP, Kube
from tests.e2e.waiting import until
from tests.vm.guest import SECONDS, VIRTIO
from tests.vm.prepare import GUEST_ADDRESS, HOST_KEY, KEY
from tests.vm.programs import on, on_both_switches


@pytest.fixture(scope="module")
def board(cluster, guest):
    guest.copy(native.FOLDER, "targets")
    guest.copy(
        native.swx_kit() / "include", "dpdk/lib/pipeline"
    )  # The guest cannot reach apt for DPDK's source.
    guest.run("DPDK_SOURCE=dpdk sh targets/swx/native/install-swx.sh /opt/swx")
    guest.run("ln -s /opt/swx/p4fleet-swxc /usr/local/bin/")
    secrets = Kube(cluster.kubeconfig, "p4fleet-system")
    secrets.create(kinds.SECRET, "board-key", stringData={"ssh-privatekey": KEY.read_text()})
    login = {"host": GUEST_ADDRESS, "user": "pi", "keySecret": "board-key", "hostKey": HOST_KEY.read_text()}
    spec = {
        "ssh": {"via": "node-1", **login},
        "ports": [{"name": port} for port in VIRTIO],
        "t4p4s": {"envFile": "/home/pi/t4p4s_envvars.sh"},
    }
    cluster.create(kinds.P4NODE, "board", spec=spec)
    yield
    cluster.delete("board", kinds.P4NODE)


@on_both_switches
def test_a_switch_forwards_between_pci_ports_and_outlives_the_login(cluster, guest, board, programs):
    program = cluster.deploy(**on(VIRTIO, programs))
    assert (program["status"]["node"], cluster.stamp_of(program)) == ("board", STAMP)
    assert guest.hugepages_in_use() == [128, 0]

    before = guest.switches()
    assert guest.cgroup_of(before[VIRTIO[0]]).startswith("/p4fleet.slice/p4fleet-")
    with cluster.traffic(program) as traffic:
        session = guest.run("loginctl show-user pi --property=Sessions --value")
        guest.run(f"systemctl daemon-reload; loginctl kill-session --signal=KILL {session}")
        until(lambda: session not in guest.run("ls /run/systemd/sessions").split(), SECONDS)
        cluster.ready()
        assert (traffic.gaps(), guest.switches()) == ([], before)

    cluster.delete_programs()
    assert (guest.switches(), guest.hugepages_in_use()) == ({}, [0, 0])
