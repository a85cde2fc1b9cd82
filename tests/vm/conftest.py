"""A guest beside the node of tests/cluster, which has the control plane and the controller. Run it by `make test-vm`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from tests.cluster.conftest import RealNode, bare_node, node, overlay, t4p4s_paths  # noqa: F401
from tests.e2e.waiting import until
from tests.vm import kubelet
from tests.vm.guest import CABLES, INTEL, SECONDS, VIRTIO, Guest

SWITCH_CPUS = [1, 2, 3]


class SlowCluster(RealNode):
    def cable_of(self, port):
        return CABLES.get(port) or super().cable_of(port)

    def wait(self, name, check, kind=kinds.PROGRAM, seconds=None):
        return super().wait(name, check, kind, SECONDS)

    def rollout(self, what):
        self.kubectl("-n", "p4fleet-system", "rollout", "status", what, f"--timeout={SECONDS}s")

    def give_cpus(self, name, cpus):
        """Each call must change their number, by which it sees that the agent knows."""
        self.patch(name, kinds.P4NODE, spec={"cpus": cpus})
        self.wait(name, lambda each: each["status"]["cores"] == len(cpus), kinds.P4NODE)

    def delete_programs(self):
        self.kubectl("delete", "p4programs", "--all", f"--timeout={SECONDS}s")


def _output(*line):
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def _t4p4s_folders():
    if not os.environ.get("T4P4S_DIR"):
        return []
    ask = "import sys; print(sys.prefix, sys.base_prefix)"
    prefixes = _output(os.environ.get("PYTHON3", "python3"), "-c", ask).split()
    folders = {os.environ["T4P4S_DIR"], os.environ["P4C"], *prefixes}
    return sorted(folders - {"/usr"})


def _lend_libraries(guest, program):
    known = guest.run("ldconfig -p")
    for name, path in re.findall(r"(\S+) => (/\S+)", _output("ldd", program)):
        if name not in known:
            guest.write(f"/usr/local/lib/{name}", Path(path).read_bytes())
    guest.run("ldconfig")


@pytest.fixture(scope="session")
def guest(bare_node, t4p4s_paths, tmp_path_factory):  # noqa: F811
    """With this machine's t4p4s, if it has one."""
    guest = Guest(tmp_path_factory.mktemp("guest"), _t4p4s_folders())
    if os.environ.get("T4P4S_DIR"):
        guest.write("/home/pi/t4p4s_envvars.sh", Path(t4p4s_paths["envFile"]).read_text())
        _lend_libraries(guest, f"{os.environ['P4C']}/build/p4test")
    guest.bind_to_vfio(VIRTIO)
    yield guest
    guest.power_off()


@pytest.fixture(scope="session")
def cluster(node):  # noqa: F811
    return SlowCluster(node.folder.path)


@pytest.fixture(scope="session")
def joined(cluster, guest):
    """The cluster, with the guest as a node. Two of its ports come to vfio only when the agent's pod already runs."""
    kubelet.join(guest, cluster.folder)
    until(lambda: cluster.get("guest", kinds.NODE), SECONDS)
    cluster.kubectl("label", "node", "guest", "p4fleet.io/switch=true")
    until(lambda: cluster.get("guest", kinds.P4NODE), SECONDS)
    guest.bind_to_vfio(INTEL)
    ports = [{"name": port} for port in CABLES]
    t4p4s = {"envFile": "/home/pi/t4p4s_envvars.sh"}
    cluster.patch("guest", kinds.P4NODE, spec={"ports": ports, "cpus": SWITCH_CPUS, "t4p4s": t4p4s})
    cluster.wait("guest", lambda each: each.get("status", {}).get("ports") == [*CABLES], kinds.P4NODE)
    cluster.rollout("daemonset/p4fleet-agent")
    return cluster


@pytest.fixture(autouse=True)
def no_programs_are_left(cluster):
    yield
    cluster.delete_programs()
