"""One real node, with a kubelet and containerd, and deploy/ applied. Run it by `make test-cluster`."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from p4fleet_api.kube import kinds
from p4fleet_cli import frames
from p4fleet_cli.local import lifecycle
from p4fleet_cli.local.control_plane import ControlPlane
from p4fleet_cli.local.state import Daemon, Folder, Network, State
from tests.cluster.prepare import CACHE, IMAGES, PAUSE, ROOT
from tests.e2e import real_traffic
from tests.e2e.harness import BMV2, Fleet
from tests.e2e.waiting import until

NODE_ADDRESS = "10.99.0.1"
_CONTAINERD = """
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}" }}
"""
_POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "10.98.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
}
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    # Without those cgroups, its resize code can panic on a pod that is deleted as it starts.
    "featureGates": {"InPlacePodVerticalScaling": False},
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "makeIPTablesUtilChains": False,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "resolvConf": "",
}


def ip(commands, inside=()):
    subprocess.run([*inside, "ip", "-batch", "-"], input=commands, text=True, check=True)


def lay_cable(port, end, inside=()):
    ip(
        f"link add {port} type veth peer name {end}\nlink set {port} addrgenmode none\nlink set {end} addrgenmode none",
        inside,
    )
    ip(f"link set {end} up", inside)


def offer_tools(*names):
    """A node has only the system's PATH. The mount is in our own namespace."""
    paths = [Path(path).resolve() for path in map(shutil.which, names) if path]
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/usr/local/sbin"], check=True)
    for path in paths:
        Path("/usr/local/sbin", path.name).symlink_to(path)


class RealNode(Fleet):
    def cable_of(self, port):
        return f"{port}-end"

    def check_real_traffic(self, program):
        with self.cables(program) as cables:
            real_traffic.check_frames(*cables, mtu=1500)
        here = Daemon(argv=[], pid=os.getpid())
        real_traffic.check_hosts(
            Network(ports=here, cables=here), *map(self.cable_of, program["status"]["ports"])
        )
        shown = json.loads(self.cli("status", "-n", self.namespace, "-o", "json"))["programs"][0]["traffic"]
        by_the_program = "pipeline" if program["spec"]["compilerCommand"] == BMV2 else "program"
        assert shown["drops"][by_the_program] == 0 and all(
            each["sent"] > 10 for each in shown["ports"].values()
        )

    @contextmanager
    def cables(self, program):
        with ExitStack() as stack:
            ends = [
                stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
                for _ in program["status"]["ports"]
            ]
            for end, port in zip(ends, program["status"]["ports"], strict=True):
                frames.keep_tags(end)
                end.bind((self.cable_of(port), 3))
            yield ends

    def agent_pod(self):
        (pod,) = self.call(
            "GET", kinds.POD.path("p4fleet-system"), labelSelector="app.kubernetes.io/name=p4fleet-agent"
        )["items"]
        return pod

    def rollout(self, what):
        self.kubectl("-n", "p4fleet-system", "rollout", "status", what, "--timeout=120s")


def start_node(folder):
    plane, state = ControlPlane(folder, port=443), State()
    api_server = plane.api_server()
    # There is no kube-proxy: it listens on its Service's address, and calls webhooks by their pods'.
    api_server.argv += [
        "--bind-address=0.0.0.0",
        "--enable-aggregator-routing",
        "--kubelet-preferred-address-types=InternalIP",
    ]
    (folder.data / "containerd.toml").write_text(_CONTAINERD.format(pause=PAUSE, folder=folder.data))
    (folder.data / "pods.conf").write_text(json.dumps(_POD_NETWORK))
    (folder.data / "kubelet.yaml").write_text(yaml.safe_dump(_KUBELET))
    kubelet = [
        f"--config={folder.data}/kubelet.yaml",
        f"--kubeconfig={folder.kubeconfig}",
        f"--node-ip={NODE_ADDRESS}",
    ]
    daemons = {
        "containerd": Daemon(argv=["containerd", f"--config={folder.data}/containerd.toml"]),
        "etcd": plane.etcd(),
        "kube-apiserver": api_server,
        "kube-controller-manager": plane.controller_manager(),
        "kube-scheduler": plane.scheduler(None),
        "kubelet": Daemon(
            argv=[str(folder.bin / "kubelet"), *kubelet, "--volume-plugin-dir=/var/lib/kubelet/plugins-v"]
        ),
    }
    for name, daemon in daemons.items():
        state.components[name] = daemon
        daemon.start(folder.log(name))
        asyncio.run(lifecycle.until_healthy(folder, state, name))
    for part in IMAGES:
        subprocess.run(
            ["ctr", "-n", "k8s.io", "images", "import", CACHE / f"{part}.tar"],
            check=True,
            capture_output=True,
        )


@pytest.fixture(scope="session")
def overlay(tmp_path_factory):
    """deploy/ with other image names. Its pods ask for no CPU, so that two switches fit on two cores."""
    folder = tmp_path_factory.mktemp("overlay")
    images = [
        {"name": f"localhost/p4fleet-{part}", "newName": IMAGES[part][:-2], "newTag": "1"}
        for part in ("controller", "agent")
    ]
    no_cpu = [{"op": "remove", "path": "/spec/template/spec/containers/0/resources/requests/cpu"}]
    patches = [{"target": {"kind": "Deployment|DaemonSet"}, "patch": json.dumps(no_cpu)}]
    base = os.path.relpath(ROOT / "deploy", folder)
    (folder / "kustomization.yaml").write_text(
        yaml.safe_dump({"resources": [base], "images": images, "patches": patches})
    )
    return folder


@pytest.fixture(scope="session")
def bare_node(tmp_path_factory):
    """With nothing of p4fleet's on it."""
    assert "isolate.sh" in Path("/proc/1/cmdline").read_text(), (
        "this would change the machine; run `make test-cluster`"
    )
    offer_tools(BMV2, "simple_switch", "simple_switch_CLI")
    lay_cable("eth0", "uplink")
    ip(f"address add {NODE_ADDRESS}/24 dev eth0\nlink set eth0 up")
    ip("route add default via 10.99.0.2\naddress add 10.96.0.1/32 dev lo")
    ip(
        "link add vxlan.calico up type vxlan external dstport 4789"
    )  # As Calico's, which shares its port with none.
    for port in ("p0", "p1", "p2", "p3"):
        lay_cable(port, f"{port}-end")
    folder = Folder(tmp_path_factory.mktemp("node"))
    folder.data.mkdir()
    lifecycle.link_programs(folder)
    start_node(folder)

    node = RealNode(folder.path)
    until(lambda: node.get("node-1", kinds.NODE))
    return node


@pytest.fixture(scope="session")
def node(bare_node, overlay):
    node = bare_node
    lifecycle.kubectl(node.folder, "apply", "-k", str(overlay))
    assert "kubectl label node" in node.cli("doctor", "--node", "node-1", check=False).stdout
    node.kubectl("label", "node", "node-1", "p4fleet.io/switch=true")
    node.rollout("deployment/p4fleet-controller")
    node.rollout("daemonset/p4fleet-agent")
    return node


@pytest.fixture(scope="session")
def t4p4s_paths(tmp_path_factory):
    """spec.t4p4s, by a file such as t4p4s's bootstrap writes."""
    names = ("P4C", "PYTHON3", "RTE_SDK", "T4P4S_CC", "T4P4S_LD")
    lines = [f"export {name}={os.environ[name]}" for name in names if name in os.environ]
    path = tmp_path_factory.mktemp("t4p4s") / "t4p4s_envvars.sh"
    path.write_text("\n".join([*lines, f"export T4P4S={os.environ.get('T4P4S_DIR', '')}"]))
    return {"envFile": str(path)}
