"""Command lines and credentials for etcd and Kubernetes's own programs."""

import random
import secrets
import socket
from contextlib import suppress
from pathlib import Path

import yaml

from p4fleet_api.server.certificates import self_signed
from p4fleet_cli.local.state import Daemon, Folder
from p4fleet_cli.terminal import DEPLOY

LOOPBACK = "127.0.0.1"
_PORT_RANGE = range(15000, 32000)  # Below those that the kernel hands out, so a restart finds its own free.
_handed_out: set[int] = set()


def free_port() -> int:
    while True:
        port = random.choice(_PORT_RANGE)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def write_private(path: Path, text: str) -> Path:
    path.touch(0o600)
    path.write_text(text)
    return path


class ControlPlane:
    def __init__(self, folder: Folder, port: int | None = None) -> None:
        self._folder = folder
        self._etcd = f"https://{LOOPBACK}:{free_port()}"
        self.port = port or free_port()
        certificate, key = self_signed("kubernetes.default.svc", "10.96.0.1")  # Its own Service.
        self._certificate = write_private(folder.data / "tls.crt", certificate)
        self._key = write_private(folder.data / "tls.key", key)
        admin, self._scheduler_token = secrets.token_hex(16), secrets.token_hex(16)
        users = (
            f"{admin},admin,admin,system:masters\n{self._scheduler_token},system:kube-scheduler,scheduler\n"
        )
        self._tokens = write_private(folder.data / "tokens.csv", users)
        self.write_kubeconfig(folder.kubeconfig, admin)

    def write_kubeconfig(self, path: Path, token: str) -> Path:
        cluster = {
            "server": f"https://{LOOPBACK}:{self.port}",
            "certificate-authority": str(self._certificate),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "p4fleet", "cluster": cluster}],
            "users": [{"name": "p4fleet", "user": {"token": token}}],
            "contexts": [{"name": "p4fleet", "context": {"cluster": "p4fleet", "user": "p4fleet"}}],
            "current-context": "p4fleet",
        }
        return write_private(path, yaml.safe_dump(config))

    def _daemon(self, program: str, url: str, health: str | None, flags: dict[str, object]) -> Daemon:
        argv = [str(self._folder.bin / program), *(f"--{name}={value}" for name, value in flags.items())]
        return Daemon(argv=argv, url=url, health=health)

    def _serving(
        self, program: str, health: str, flags: dict[str, object], port: int | None = None
    ) -> Daemon:
        port = port or free_port()
        tls = {"tls-cert-file": self._certificate, "tls-private-key-file": self._key}
        flags = {"bind-address": LOOPBACK, "secure-port": port, **tls, **flags}
        return self._daemon(program, f"https://{LOOPBACK}:{port}", health, flags)

    def etcd(self) -> Daemon:
        """It asks for a certificate, or any user of this machine could write to the cluster."""
        peer = f"https://{LOOPBACK}:{free_port()}"
        flags: dict[str, object] = {
            "data-dir": self._folder.data / "etcd",
            "listen-client-urls": self._etcd,
            "advertise-client-urls": self._etcd,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "logger": "zap",
            "log-level": "warn",
        }
        for side in ("", "peer-"):
            flags |= {f"{side}cert-file": self._certificate, f"{side}key-file": self._key}
            flags |= {f"{side}trusted-ca-file": self._certificate, f"{side}client-cert-auth": "true"}
        return self._daemon("etcd", self._etcd, None, flags)

    def api_server(self) -> Daemon:
        flags = {
            "etcd-servers": self._etcd,
            "etcd-cafile": self._certificate,
            "etcd-certfile": self._certificate,
            "etcd-keyfile": self._key,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",  # It refuses to list a loopback address.
            "service-cluster-ip-range": "10.96.0.0/16",
            "token-auth-file": self._tokens,
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self._key,
            "service-account-signing-key-file": self._key,
            "disable-admission-plugins": "TaintNodesByCondition",  # No kubelet would lift the taint.
            "allow-privileged": "true",
        }
        daemon = self._serving("kube-apiserver", "/readyz", flags, self.port)
        # With a heap as small as ours, collecting would take a third of its time.
        daemon.env = {"GOGC": "200"}
        return daemon

    def controller_manager(self) -> Daemon:
        flags = {
            "kubeconfig": self._folder.kubeconfig,
            "root-ca-file": self._certificate,
            "controllers": "*,-node-lifecycle-controller",  # It would find every node dead.
            "leader-elect": "false",
            "kube-api-qps": 500,
            "kube-api-burst": 1000,
        }
        return self._serving("kube-controller-manager", "/healthz", flags)

    def scheduler(self, extender_url: str | None) -> Daemon:
        config = yaml.safe_load((DEPLOY / "extender" / "scheduler-config.yaml").read_text())
        kubeconfig = self.write_kubeconfig(self._folder.data / "scheduler.kubeconfig", self._scheduler_token)
        config["clientConnection"]["kubeconfig"] = str(kubeconfig)
        config["leaderElection"] = {"leaderElect": False}
        config["extenders"] = [config["extenders"][0] | {"urlPrefix": extender_url}] if extender_url else []
        path = write_private(self._folder.data / "scheduler.yaml", yaml.safe_dump(config))
        return self._serving("kube-scheduler", "/readyz", {"config": path})
