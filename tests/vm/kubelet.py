"""Makes the guest a node, with the cgroup settings that kubeadm gives one."""

import json
from pathlib import Path

import yaml

from tests.cluster.prepare import CACHE, PAUSE
from tests.vm.prepare import GUEST_ADDRESS

_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/etc/cni/net.d" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""
_POD_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "10.98.1.0/24"},
}
_SETTINGS = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "systemd",
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
}
_UNIT = f"""
[Unit]
After=containerd.service
[Service]
ExecStart=/usr/local/bin/kubelet --config=/etc/kubernetes/kubelet.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
    --node-ip={GUEST_ADDRESS} --housekeeping-interval=1m
Restart=always
[Install]
WantedBy=multi-user.target
"""


def join(guest, folder):
    login = yaml.safe_load(folder.kubeconfig.read_text())
    cluster = login["clusters"][0]["cluster"]
    authority = Path(cluster["certificate-authority"]).read_text()
    cluster |= {"server": "https://10.96.0.1", "certificate-authority": "/etc/kubernetes/ca.crt"}
    for path, content in {
        cluster["certificate-authority"]: authority,
        "/etc/containerd/config.toml": _CONTAINERD,
        "/etc/cni/net.d/pods.conf": json.dumps(_POD_NETWORK),
        "/etc/kubernetes/kubelet.conf": yaml.safe_dump(login),
        "/etc/kubernetes/kubelet.yaml": yaml.safe_dump(_SETTINGS),
        "/etc/systemd/system/kubelet.service": _UNIT,
        "/usr/local/bin/kubelet": (folder.bin / "kubelet").read_bytes(),
    }.items():
        guest.write(path, content)
    guest.run("systemctl enable --now containerd")
    for part in ("pause", "agent"):
        guest.run("ctr -n k8s.io images import -", (CACHE / f"{part}.tar").read_bytes())
    guest.run("systemctl enable --now kubelet")


def restart_with(guest, **settings):
    guest.write("/etc/kubernetes/kubelet.yaml", yaml.safe_dump(_SETTINGS | settings))
    guest.run("systemctl stop kubelet; rm /var/lib/kubelet/cpu_manager_state; systemctl start kubelet")
