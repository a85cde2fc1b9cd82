"""Programs are compiled and run in images that the admin lists."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from tests.e2e import images
from tests.e2e.conftest import running_cluster
from tests.e2e.harness import P4FLEET, PSA, STAMP, Fleet, Kube, condition, edit, needs_bmv2, stamping
from tests.e2e.networks import TUTORIALS, bring_up, needs_tutorials, ping_all
from tests.e2e.waiting import until


def toolchain(fleet, name, state="Ready", node="node-2"):
    def listed(p4node):
        wanted = (name, state, p4node.get("spec", {}).get("pullAgain"))
        found = p4node.get("status", {}).get("toolchains", [])
        return next(
            (each for each in found if (each["name"], each["state"], each.get("pullAgain")) == wanted), None
        )

    return listed(fleet.wait(node, listed, kinds.P4NODE, seconds=180))


def root_of(switch):
    """The digest of the image that it runs in, without its prefix. Empty for a process that has ended."""
    with suppress(OSError):
        found = re.search(r"sha256-(\w+)/root/usr /usr ", Path(f"/proc/{switch.pid}/mountinfo").read_text())
        return found[1] if found else ""
    return ""


@contextmanager
def listing(fleet, **spec):
    fleet.patch("node-2", kinds.P4NODE, spec=spec)
    try:
        yield
    finally:
        fleet.patch(
            "node-2", kinds.P4NODE, spec={"toolchains": None, "imagePullSecrets": None, "pullAgain": None}
        )


def test_a_switch_runs_in_a_private_image_which_stays_for_as_long_as_it_does(fleet, tmp_path):
    store = Path(fleet.component("agent/node-2").env["P4FLEET_IMAGE_DIR"])
    with images.registry(tmp_path / "registry", with_login=True) as registry:
        layers = [images.base_layer(tmp_path), images.swx_layer(tmp_path)]
        name, digest = registry.push("swx:1", layers, env=images.SWX_ENV)
        fleet.apply(toolchain=name)
        assert f"3 have no toolchain {name}" in fleet.reason("stamp", "Scheduled", "Unschedulable")
        with listing(fleet, toolchains=[name]):
            assert "give a pull secret" in toolchain(fleet, name, "Failed")["message"]
            assert "give a pull secret" in fleet.cli("doctor", "--node", "node-2", check=False).stdout
            login = {"auths": {registry.address: {"username": images.USER, "password": images.PASSWORD}}}
            secret = {
                "type": "kubernetes.io/dockerconfigjson",
                "stringData": {".dockerconfigjson": json.dumps(login)},
            }
            Kube(fleet.kubeconfig, "p4fleet-system").create(kinds.SECRET, fleet.namespace, **secret)
            fleet.patch("node-2", kinds.P4NODE, spec={"imagePullSecrets": [fleet.namespace]})
            assert list(toolchain(fleet, name)["compilers"]) == ["p4fleet-swxc"]
            program = fleet.ready()
            pinned = f"{registry.address}/swx@{digest}"
            assert (program["status"]["node"], program["status"]["toolchain"]) == ("node-2", pinned)

            with fleet.traffic(program) as traffic:
                until(
                    lambda: 'spares{state="missing"} 0.0' in fleet.fetch("agent/node-2", "/metrics").text, 90
                )
                edit(fleet, stamping(1), toolchain=pinned)
                assert fleet.ready()["status"]["latency"]["spare"]
                assert (traffic.stamp(), traffic.gaps()) == ("02:00:00:c0:ff:01", [])
            (switch,) = fleet.switches("node-2")
            assert f"sha256:{root_of(switch)}" == digest

    # With the registry gone, the image no longer listed and a new agent, the switch still comes back from a crash.
    fleet.wait("node-2", lambda each: not each["status"]["toolchains"], kinds.P4NODE)
    fleet.local("stop", "agent/node-2")
    fleet.local("start", "agent/node-2")
    switch.kill()
    assert (
        fleet.stamp_of(fleet.ready(check=lambda each: each["status"]["restartCount"])) == "02:00:00:c0:ff:01"
    )

    edit(fleet, stamping(1), toolchain="node")
    program = fleet.ready()
    assert "toolchain" not in program["status"] and not program["status"]["latency"]["cacheHit"]
    until(lambda: not list(store.glob("*-*")))
    assert fleet.stamp_of(program) == "02:00:00:c0:ff:01"


@needs_bmv2
@needs_tutorials
@pytest.mark.timeout(600)
def test_with_no_p4_tool_on_the_path_run_names_the_command_that_brings_them(tmp_path, monkeypatch):
    (name, digest), basic = images.like_the_official(tmp_path), TUTORIALS / "exercises/basic"
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.delenv("T4P4S_DIR", raising=False)
    with running_cluster(tmp_path / "cluster", 1, image_dir=tmp_path / "images") as path:
        fleet = Fleet(path)
        if "p4c-bm2-ss" not in fleet.get("node-1", kinds.P4NODE)["status"]["compilers"]:
            said = fleet.cli("run", str(basic / "solution/basic.p4"), check=False).stderr
            assert f"p4fleet local up --toolchain docker.io/p4lang/p4c --dir {path}" in said
        up = [P4FLEET, "local", "up", "--dir", path, "--toolchain"]
        failed = subprocess.run([*up, "oci-archive:none.tar"], cwd=tmp_path, capture_output=True, text=True)
        assert f"the node has no file {tmp_path}/none.tar" in failed.stderr and failed.returncode
        subprocess.run([*up, "oci-archive:image.tar"], cwd=tmp_path, check=True)

        hosts = bring_up(
            fleet, basic / "solution/basic.p4", basic / "pod-topo/topology.json", on_both_nodes=False
        )
        assert all(ping_all(hosts).values())
        assert {each["status"]["toolchain"] for each in fleet.list(kinds.PROGRAM)} == {f"{name}@{digest}"}
        if any(
            "p4c-dpdk" in each["compilers"]
            for each in fleet.get("node-1", kinds.P4NODE)["status"]["toolchains"]
        ):
            psa = fleet.deploy(
                text=PSA, compilerCommand="p4c-dpdk", resources={"cores": "100m"}
            )  # On the node's SWX switch.
            assert (fleet.stamp_of(psa), condition(psa, "Compiled")["reason"]) == (STAMP, "Compiled")
