import os
import subprocess
from contextlib import contextmanager, suppress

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


@pytest.fixture
def fleet(cluster):
    """The shared cluster, in a namespace of the test's own. It is left whole and empty."""
    fleet = Fleet(cluster, Fleet(cluster).new_namespace())
    _rename_compiler_caches(fleet, "between-tests", fleet.namespace)
    yield fleet
    for name, daemon in fleet.folder.load().components.items():
        if not daemon.running:
            fleet.local("start", name)
    clear(fleet)
    _rename_compiler_caches(fleet, fleet.namespace, "between-tests")
    for log in (fleet.folder.path / "logs").iterdir():
        text = log.read_text(errors="replace")
        log.write_text("")
        assert "Traceback" not in text, text


def _rename_compiler_caches(fleet, old, new):
    """Each namespace has its own, and t4p4s takes three times as long without. No artifact is handed on."""
    for node in fleet.folder.load().nodes:
        scratch = fleet.folder.agent_state(node) / "scratch"
        with suppress(FileNotFoundError):
            (scratch / old).rename(scratch / new)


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
            fleet.call(
                "DELETE", fleet.path(kind), {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            )
            return not fleet.list(kind)

        until(is_empty, what=lambda kind=kind: fleet.list(kind))
    for node in fleet.list(kinds.NODE):
        name = node["metadata"]["name"]
        if name not in fleet.folder.load().nodes:
            fleet.delete(name, kinds.NODE)
        elif node["spec"]:
            fleet.patch(name, kinds.NODE, spec={"unschedulable": None, "taints": None})


def pytest_collection_modifyitems(items):
    """The longest files first, so that no worker is left alone with one at the end."""
    longest = ("test_outages.py", "test_agent_faults.py", "test_bench.py", "test_against_kube_scheduler.py")
    items.sort(key=lambda item: (item.path.name not in longest, item.path.parent.name != "e2e"))
