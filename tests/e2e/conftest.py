import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import P4FLEET, Fleet
from tests.e2e.waiting import until


@contextmanager
def running_cluster(path, nodes, **settings):
    settings = {"toolchains": "", **settings}
    environment = os.environ | {f"P4FLEET_{name.upper()}": str(value) for name, value in settings.items()}
    subprocess.run(
        [P4FLEET, "local", "up", "--dir", path, "--nodes", str(nodes)], check=True, env=environment
    )
    try:
        yield path
    finally:
        subprocess.run([P4FLEET, "local", "down", "--dir", path], check=True)


@pytest.fixture(scope="session", autouse=True)
def fixed_ports():
    """Other people's controllers call these. The kernel gives a bound port to no outgoing connection."""
    with ExitStack() as stack:
        for port in (50001, 50002, 50003, 50011, 50051, 50052, 50053):
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # So that a test can listen there.
            with suppress(OSError):  # Only a test that needs the port should fail for it.
                holder.bind(("127.0.0.1", port))
        yield


@pytest.fixture(scope="session")
def source_root(tmp_path_factory):
    return tmp_path_factory.mktemp("sources")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, source_root):
    settings = {
        "source_roots": source_root,
        "extra_options": "p4fleet-swxc:-wrapper,p4fleet-swxc:-include",
        "load_window_seconds": 1,
        "log_size": "256Ki",
        "image_dir": tmp_path_factory.mktemp("images"),
    }
    with running_cluster(tmp_path_factory.mktemp("cluster"), 3, **settings) as path:
        yield path


@pytest.fixture(scope="session")
def compiler_caches(tmp_path_factory, worker_id):
    """Each namespace on each node has its own, and t4p4s takes three times as long without. No artifact is shared."""
    base = tmp_path_factory.getbasetemp()
    (path := (base if worker_id == "master" else base.parent) / "compiler-caches").mkdir(exist_ok=True)
    return path


@pytest.fixture
def fleet(cluster, compiler_caches):
    """The shared cluster, in a namespace of the test's own. It is left whole and empty."""
    fleet = Fleet(cluster, Fleet(cluster).new_namespace())
    links = [
        fleet.folder.agent_state(node) / "scratch" / fleet.namespace for node in fleet.folder.load().nodes
    ]
    for link in links:
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(compiler_caches)
    yield fleet
    for name, daemon in fleet.folder.load().components.items():
        if not daemon.running:
            fleet.local("start", name)
    clear(fleet)
    for link in links:
        link.unlink()
    for log in (fleet.folder.path / "logs").iterdir():
        text = log.read_text(errors="replace")
        log.write_text("")
        assert "Traceback" not in text, text


def clear(fleet):
    for kind in (
        kinds.STATEFUL_SET,
        kinds.DEPLOYMENT,
        kinds.REPLICA_SET,
        kinds.LINK,
        kinds.SET,
        kinds.PROGRAM,
        kinds.POD,
    ):

        def is_empty(kind=kind):
            at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            return not fleet.call("DELETE", fleet.path(kind), at_once)["items"]

        until(is_empty, what=lambda kind=kind: fleet.list(kind))
    for node in fleet.list(kinds.NODE):
        name = node["metadata"]["name"]
        if name not in fleet.folder.load().nodes:
            fleet.delete(name, kinds.NODE)
        elif node["spec"]:
            fleet.patch(name, kinds.NODE, spec={"unschedulable": None, "taints": None})


def pytest_collection_modifyitems(items):
    """The longest files first, so that no worker is left alone with one at the end."""
    longest = "outages bench t4p4s_examples agent_faults switches moves tutorials t4p4s upgrade tables"
    longest += " against_kube_scheduler toolchains write entries_stay exercises p4c_dpdk open_connections"
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(longest.split())}
    items.sort(key=lambda item: (item.path.parent.name != "e2e", ranks.get(item.path.name, len(ranks))))
