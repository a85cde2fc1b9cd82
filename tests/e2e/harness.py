"""Drives a local cluster as a user would, and looks at it from outside."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests
import yaml

from p4fleet_api.kube import kinds
from p4fleet_api.resources.program_status import ProgramStatus
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Folder
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.command import run
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic, stamp_through

STAMP = "02:00:00:c0:ff:ee"
SPEC = (EXAMPLES / "stamp/psa.spec").read_text()
PSA = (EXAMPLES / "stamp/psa.p4").read_text()
V1MODEL = (EXAMPLES / "stamp/v1model.p4").read_text()
T4P4S = "./t4p4s.sh model=v1model"
BMV2, BMV2_STAMP = "p4c-bm2-ss", (EXAMPLES / "stamp/bmv2.p4").read_text()
P4FLEET = str(Path(sys.executable).parent / "p4fleet")

needs_t4p4s = pytest.mark.skipif(not os.environ.get("T4P4S_DIR"), reason="needs t4p4s: set T4P4S_DIR and P4C")
needs_p4c_dpdk = pytest.mark.skipif(
    subprocess.run(["sh", "-c", "command -v p4c-dpdk"], capture_output=True).returncode != 0,
    reason="needs p4c-dpdk on the PATH",
)
needs_bmv2 = pytest.mark.skipif(
    not all(map(shutil.which, (BMV2, "simple_switch"))),
    reason="needs p4c-bm2-ss and simple_switch on the PATH",
)
ON_BMV2_AND_T4P4S = [pytest.param(BMV2, marks=needs_bmv2), pytest.param(T4P4S, marks=needs_t4p4s)]


def stamping(last_byte, source=SPEC):
    """The stamp program, with another source address."""
    return source.replace("c0ffee", f"c0ff{last_byte:02x}").replace("C0FFEE", f"C0FF{last_byte:02X}")


def named(*names):
    """Processes, which may end at any moment."""
    return [each for each in psutil.process_iter(["name"]) if each.info["name"] in names]


def condition(thing, kind):
    return next((each for each in thing.get("status", {}).get("conditions", []) if each["type"] == kind), {})


def is_ready(program):
    ready = condition(program, "Ready")
    return ready.get("status") == "True" and ready["observedGeneration"] == program["metadata"]["generation"]


@contextmanager
def frozen(process_id):
    os.kill(process_id, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(process_id, signal.SIGCONT)


@contextmanager
def mtus(fleet, **by_end):
    wiring = fleet.folder.load().nodes["node-1"]

    def set_all(values):
        for end, mtu in values.items():
            network.ip(wiring.ports if end[0] == "p" else wiring.cables, [f"link set {end} mtu {mtu}"])

    set_all(by_end)
    try:
        yield
    finally:
        set_all(dict.fromkeys(by_end, network.USUAL_MTU))


def ports_in_use(program):
    return list(ProgramStatus.model_validate(program["status"]).ports_in_use)


def traffic_of(fleet):
    return json.loads(fleet.cli("status", "-n", fleet.namespace, "-o", "json"))["programs"][0].get("traffic")


def edit(fleet, text, **spec):
    return fleet.patch("stamp", spec={"source": {"inline": text}, **spec})["metadata"]["generation"]


class Refused(Exception):
    pass


class Kube:
    """The API server, seen from one namespace."""

    def __init__(self, kubeconfig, namespace="default", token=None):
        config = yaml.safe_load(Path(kubeconfig).read_text())
        self.kubeconfig, self.namespace = str(kubeconfig), namespace
        self.server = config["clusters"][0]["cluster"]["server"]
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.verify = config["clusters"][0]["cluster"]["certificate-authority"]
        self.http.headers["Authorization"] = f"Bearer {token or config['users'][0]['user']['token']}"

    def call(self, method, path, body=None, **query):
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        response = self.http.request(
            method, self.server + path, json=body, params=query, headers=headers, timeout=30
        )
        if not response.ok:
            raise Refused(f"{response.status_code} {response.text}")
        return response.json()

    def path(self, kind, name="", subresource=""):
        shared = (
            kinds.NODE,
            kinds.P4NODE,
            kinds.NAMESPACE,
            kinds.VOLUME,
            kinds.STORAGE_CLASS,
            kinds.PRIORITY_CLASS,
            kinds.NODE_METRICS,
        )
        return kind.path("" if kind in shared else self.namespace, name, subresource)

    def create(self, kind, name, metadata=None, **fields):
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": name, **(metadata or {})},
        }
        return self.call("POST", self.path(kind), body | fields, fieldValidation="Strict")

    def get(self, name, kind=kinds.PROGRAM):
        try:
            return self.call("GET", self.path(kind, name))
        except Refused as error:
            if not str(error).startswith("404"):
                raise

    def list(self, kind, **query):
        return self.call("GET", self.path(kind), **query)["items"]

    def patch(self, name, kind=kinds.PROGRAM, **fields):
        return self.call("PATCH", self.path(kind, name), fields)

    def delete(self, name, kind=kinds.PROGRAM):
        uid = self.call(
            "DELETE", self.path(kind, name), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        )
        uid = uid.get("details", uid["metadata"]).get("uid")
        until(
            lambda: (self.get(name, kind) or {"metadata": {}})["metadata"].get("uid") != uid,
            what=lambda: self.get(name, kind),
        )

    def events(self, name):
        return self.list(kinds.EVENT, fieldSelector=f"involvedObject.name={name}")

    def event(self, name, reason):
        return until(lambda: next((each for each in self.events(name) if each["reason"] == reason), None))

    def apply(self, name="stamp", text=SPEC, annotations=None, **spec):
        spec = {"compilerCommand": "p4fleet-swxc", "source": {"inline": text}} | spec
        return self.create(kinds.PROGRAM, name, {"annotations": annotations or {}}, spec=spec)

    def wait(self, name, check, kind=kinds.PROGRAM, seconds=40):
        def current():
            thing = self.get(name, kind)
            return thing if thing and check(thing) else None

        return until(
            current, seconds, lambda: json.dumps((self.get(name, kind) or {}).get("status"), indent=1)
        )

    def ready(self, name="stamp", check=lambda program: True):
        return self.wait(name, lambda program: is_ready(program) and check(program), seconds=90)

    def deploy(self, name="stamp", text=SPEC, **spec):
        self.apply(name, text, **spec)
        return self.ready(name)

    def reason(self, name, kind, reason):
        """Waits for that reason, and returns the message."""
        return condition(self.wait(name, lambda p: condition(p, kind).get("reason") == reason), kind)[
            "message"
        ]

    def pod(self, name, annotations=None, requests=None, labels=None, **spec):
        container = {"name": "main", "image": "pause", "resources": {"requests": requests or {}}}
        metadata = {"annotations": annotations or {}, "labels": labels or {}}
        return self.create(kinds.POD, name, metadata, spec={"containers": [container]} | spec)

    def node_of(self, pod):
        return self.wait(pod, lambda each: each["spec"].get("nodeName"), kinds.POD)["spec"]["nodeName"]

    def unschedulable(self, pod):
        waiting = self.wait(
            pod, lambda each: condition(each, "PodScheduled").get("status") == "False", kinds.POD
        )
        return condition(waiting, "PodScheduled")["message"]

    def new_namespace(self):
        name = f"t-{uuid.uuid4().hex[:8]}"
        self.create(kinds.NAMESPACE, name)
        until(lambda: self.http.get(f"{self.server}/api/v1/namespaces/{name}/serviceaccounts/default").ok)
        return name

    def cli(self, *arguments, stdin="", check=True):
        done = run(*arguments, stdin=stdin, KUBECONFIG=self.kubeconfig)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout if check else done


class Fleet(Kube):
    """A local cluster, with its processes and cables."""

    def __init__(self, path, namespace="default"):
        self.folder = Folder(Path(path))
        super().__init__(self.folder.kubeconfig, namespace)

    def local(self, command, *arguments):
        return self.cli("local", command, "--dir", str(self.folder.path), *arguments)

    def packet_test(self, source, stf, *options):
        return self.cli("test", str(source), str(stf), "--dir", str(self.folder.path), *options, check=False)

    def kubectl(self, *arguments, stdin=None, check=True):
        line = [
            self.folder.bin / "kubectl",
            "--kubeconfig",
            self.kubeconfig,
            "-n",
            self.namespace,
            *arguments,
        ]
        done = subprocess.run(
            [*line[:1], f"--cache-dir={self.folder.data}/kubectl", *line[1:]],
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout if check else done

    def component(self, name):
        return self.folder.load().components[name]

    def kill(self, name):
        self.component(name).stop(gently=False)

    def fetch(self, component, path):
        return requests.get(self.component(component).url + path, timeout=10)

    def switches(self, node):
        """Every switch of the node, by the variable that names its channel."""
        found = []
        for shell in self.processes(node):
            with suppress(psutil.Error):
                for child in shell.children(recursive=True)[2:3] if shell.name() == "sh" else ():
                    found += [child] if {"P4FLEET_CHANNEL", "P4FLEET_SPARE"} & set(child.environ()) else []
        return found

    def on_node(self, node, *argv):
        """Runs a command among the node's ports."""
        line = [*network.inside(self.folder.load().nodes[node].ports), *argv]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    def processes(self, node):
        """Every switch or compile of the node, by the shell that supervises it."""
        return [process for process, record in self.records(node) if record["uid"]]

    def spares(self, node):
        """Those that wait for a program, by id."""
        found = {}
        for process, record in self.records(node):
            with suppress(psutil.Error, IndexError):
                if not record["uid"] and process.name() == "sh":
                    found[record["id"]] = process.children(recursive=True)[2]
        return found

    def records(self, node):
        """Each process that the node's agent has started around a sandbox, with the record of its session."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError, KeyError):
                if process.environ().get("P4FLEET_OWNER") == str(self.folder.agent_state(node)):
                    shell = psutil.Process(os.getsid(process.pid))
                    later = Path(f"/proc/{shell.pid}/fd/9")
                    record = (later.is_file() and later.read_text()) or shell.environ()["P4FLEET_RECORD"]
                    found.append((process, json.loads(record)))
        return found

    def patches(self, node):
        """The names of the node's veths on the patch panel, but for those of spares."""
        names = re.findall(r"^\d+: (p4f\w+)", self.on_node(node, "ip", "link"), re.MULTILINE)
        spares = self.spares(node)
        return [name for name in names if name[3:11] not in spares]

    @contextmanager
    def cables(self, program):
        wiring = self.folder.load().nodes[program["status"]["node"]]
        with ExitStack() as stack:
            yield [
                stack.enter_context(network.open_cable(wiring, network.cable_of(port)))
                for port in ports_in_use(program)
            ]

    def stamp_of(self, program):
        with self.cables(program) as cables:
            return stamp_through(*cables[:2])

    @contextmanager
    def traffic(self, program):
        with self.cables(program) as cables, Traffic(*cables[:2]) as traffic:
            yield traffic
