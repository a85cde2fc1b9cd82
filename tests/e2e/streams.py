"""Runs the commands that last until they are interrupted, and makes users with few rights."""

import signal
import struct
from contextlib import contextmanager
from pathlib import Path

import yaml

from p4fleet_api.kube.kinds import Kind
from tests.e2e.command import Command
from tests.e2e.harness import Kube

ROLE = Kind("rbac.authorization.k8s.io/v1", "Role", "roles")


@contextmanager
def running(kube, *arguments):
    with Command(*arguments, "-n", kube.namespace, "--kubeconfig", kube.kubeconfig) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(30)


@contextmanager
def connected(kube, name, listen="127.0.0.1:0"):
    """The address at which `p4fleet connect` serves that program."""
    with running(kube, "connect", name, "--listen", listen) as process:
        line = process.stdout.readline().decode()
        assert line, process.stderr.read()
        yield line.split()[-1]


@contextmanager
def capturing(kube, name, port, path):
    with running(kube, "capture", name, "--port", str(port), "-w", str(path)) as process:
        line = process.stderr.readline().decode()
        assert line.startswith("Capturing"), line + process.stderr.read().decode()
        yield process


def frames_in(pcap):
    data, found = pcap.read_bytes(), []
    assert data[:4] == bytes.fromhex("d4c3b2a1")
    offset = 24
    while offset + 16 <= len(data):
        (length,) = struct.unpack_from("<I", data, offset + 8)
        found.append(data[offset + 16 : offset + 16 + length])
        offset += 16 + length
    return found


def as_account(fleet, account, folder):
    """The cluster as that ServiceAccount sees it."""
    token = fleet.kubectl("create", "token", account).strip()
    config = yaml.safe_load(Path(fleet.kubeconfig).read_text())
    config["users"][0]["user"] = {"token": token}
    (path := folder / f"{account}.kubeconfig").write_text(yaml.safe_dump(config))
    return Kube(path, fleet.namespace)


def user_who_may(fleet, name, folder, *rights):
    """Each right is a verb, a resource and a program. The user may also make P4Requests."""
    rules = [{"resources": ["p4requests"], "verbs": ["create", "get", "watch", "delete"]}]
    rules += [{"verbs": [verb], "resources": [kind], "resourceNames": [each]} for verb, kind, each in rights]
    fleet.create(ROLE, name, rules=[{"apiGroups": ["p4fleet.io"], **rule} for rule in rules])
    fleet.kubectl("create", "serviceaccount", name)
    fleet.kubectl(
        "create", "rolebinding", name, f"--role={name}", f"--serviceaccount={fleet.namespace}:{name}"
    )
    return as_account(fleet, name, folder)
