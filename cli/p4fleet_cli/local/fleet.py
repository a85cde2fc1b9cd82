"""p4fleet's own part of a local cluster: its manifests, its Nodes, the controller and the agents."""

import json
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from p4fleet_agent.wire import T4P4S_VARIABLES
from p4fleet_api import crd, names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.model import Json
from p4fleet_cli.local import FIRST_NODE, NO_KUBELET, images, network
from p4fleet_cli.local.control_plane import LOOPBACK, ControlPlane, free_port
from p4fleet_cli.local.state import Daemon, Folder, Network
from p4fleet_cli.terminal import DEPLOY

NODE_GRACE_SECONDS = 6
_SHIPPED = (
    "namespace",
    "controller-rbac",
    "agent-rbac",
    "agent-policy",
    "stream-policy",
    "stream-proxy",
    "user-roles",
    "hand-off/rbac",
    "webhook",
)
_TOKEN_SECONDS = 365 * 24 * 3600
_HUGEPAGES = "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"


def manifests(webhook_port: int) -> str:
    """All of deploy/ but the pods, for which there is no kubelet."""
    files = [*crd.MANIFESTS.glob("p4*.yaml"), *(DEPLOY / f"{name}.yaml" for name in _SHIPPED)]
    objects = [each for file in files for each in yaml.load_all(file.read_text(), yaml.CSafeLoader)]
    for hook in objects[-1]["webhooks"]:
        hook["clientConfig"] = {
            "url": f"https://{LOOPBACK}:{webhook_port}{hook['clientConfig']['service']['path']}"
        }
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": [*objects, *_first_node_for_all()]})


def _first_node_for_all() -> list[Json]:
    """So that `run` can tell a local cluster, whatever rights its user has."""
    group = "rbac.authorization.k8s.io"
    common = {"apiVersion": f"{group}/v1", "metadata": {"name": "p4fleet-local"}}
    rule = {"apiGroups": [""], "resources": ["nodes"], "resourceNames": [FIRST_NODE], "verbs": ["get"]}
    binding = {
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "p4fleet-local"},
        "subjects": [{"apiGroup": group, "kind": "Group", "name": "system:authenticated"}],
    }
    return [
        {"kind": "ClusterRole", **common, "rules": [rule]},
        {"kind": "ClusterRoleBinding", **common, **binding},
    ]


def node_object(name: str, **labels: str) -> Json:
    """Its size is nominal: all nodes share this machine."""
    room = {"cpu": str(max(8, len(_cpus()))), "memory": "16Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    if pages := int(Path(_HUGEPAGES).read_text()) if Path(_HUGEPAGES).exists() else 0:
        room["hugepages-2Mi"] = f"{2 * pages}Mi"
    arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    labels |= {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch}
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": NO_KUBELET,
        "message": "pods are bound here, but not run",
    }
    return {
        "metadata": {"name": name, "labels": labels},
        "status": {"capacity": room, "allocatable": room, "conditions": [ready]},
    }


def _cpus() -> list[int]:
    """Even a machine with one CPU gives a node room for two programs."""
    cpus = sorted(os.sched_getaffinity(0))
    return cpus if len(cpus) > 1 else cpus * 2


async def _token(api: Api, account: str, node: Json | None = None) -> str:
    spec: Json = {"expirationSeconds": _TOKEN_SECONDS}
    if node:  # As a pod's token would, this names the node for the admission policy.
        spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Node", "name": node["metadata"]["name"]}
    path = f"/api/v1/namespaces/{names.NAMESPACE}/serviceaccounts/{account}/token"
    return str((await api.request("POST", path, {"spec": spec}))["status"]["token"])


def _ours(package: str, prefix: list[str], port: int, flags: dict[str, object]) -> Daemon:
    flags = {"http-host": LOOPBACK, "http-port": port, **flags}
    argv = [*prefix, sys.executable, "-m", package, *(f"--{name}={value}" for name, value in flags.items())]
    # A restart from another shell must find the same toolchains and settings.
    env = {
        key: value
        for key, value in os.environ.items()
        if key in ("PATH", *T4P4S_VARIABLES) or key.startswith("P4FLEET_")
    }
    env.setdefault("P4FLEET_POLLING", "false")  # These nodes share their CPUs with everything else.
    return Daemon(argv=argv, env=env, url=f"http://{LOOPBACK}:{port}", health="/readyz")


async def controller(api: Api, folder: Folder, plane: ControlPlane, webhook_port: int) -> Daemon:
    kubeconfig = plane.write_kubeconfig(
        folder.data / "controller.kubeconfig", await _token(api, "p4fleet-controller")
    )
    flags = {
        "kubeconfig": kubeconfig,
        "webhook-port": webhook_port,
        "identity": "local",
        "leader-lease-seconds": NODE_GRACE_SECONDS,
        "node-grace-seconds": NODE_GRACE_SECONDS,
    }
    return _ours("p4fleet_controller", [], free_port(), flags)


async def agent(
    api: Api,
    folder: Folder,
    plane: ControlPlane,
    name: str,
    wiring: Network,
    address: str,
    toolchains: Sequence[str],
) -> Daemon:
    node = await api.create(kinds.NODE, "", node_object(name, **{names.SWITCH_LABEL: "true"}))
    kubeconfig = plane.write_kubeconfig(
        folder.data / f"{name}.kubeconfig", await _token(api, "p4fleet-agent", node)
    )
    flags = {
        "kubeconfig": kubeconfig,
        "node-name": name,
        "node-addresses": address,
        "state-dir": folder.agent_state(name),
        "image-dir": images.folder(),
        "toolchains": ",".join(toolchains),
        "ports": ",".join(f"p{n}" for n in range(wiring.count)),
        "cpus": ",".join(map(str, _cpus())),
        "network-namespace": f"/proc/{wiring.ports.pid}/ns/net",
        "heartbeat-seconds": NODE_GRACE_SECONDS / 6,
    }
    return _ours("p4fleet_agent", network.as_node_root(wiring.ports), free_port(), flags)
