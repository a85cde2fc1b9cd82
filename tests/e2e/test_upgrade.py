"""This agent takes over from a released one, whose code comes from the git history."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from tests.e2e.harness import SPEC, STAMP, T4P4S, V1MODEL, condition, needs_t4p4s
from tests.e2e.waiting import until

RELEASE = "197f70c"
AGENT = "agent/node-1"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The variables under which Python runs that release."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in the git history")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    variables = {"PYTHONPATH": ":".join(str(folder / part) for part in ("crds", "agent", "cli"))}
    build = "from p4fleet_cli import prerequisites; prerequisites.build_swx()"
    subprocess.run([sys.executable, "-c", build], env=os.environ | variables, cwd="/", check=True)
    return variables


@contextmanager
def agent_of(fleet, variables):
    def restart(environment):
        fleet.local("stop", AGENT)
        state = fleet.folder.load()
        state.components[AGENT].env = environment
        fleet.folder.save(state)
        fleet.local("start", AGENT)

    own = fleet.component(AGENT).env
    restart(own | variables)
    try:
        yield
    finally:
        restart(own)


def switch_of(fleet, name):
    rows = fleet.fetch(AGENT, "/programs").json()
    return next((row.get("pid") for row in rows if row["name"] == name), None)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("p4fleet-swxc", SPEC, id="swx"),
        pytest.param(T4P4S, V1MODEL, id="t4p4s", marks=needs_t4p4s),
    ],
)
def test_released_switches_are_adopted_with_no_frame_lost_and_replaced_at_their_next_change(
    fleet, released, command, source
):
    upgrade = agent_of(fleet, released)
    with ExitStack() as old_agent, ExitStack() as stack:
        old_agent.enter_context(upgrade)
        program = fleet.deploy(text=source, compilerCommand=command, nodeName="node-1", ports=["p0", "p1"])
        other = fleet.deploy("other", source, compilerCommand=command, nodeName="node-1")
        traffic = stack.enter_context(fleet.traffic(program))
        old_agent.close()

        old = psutil.Process(until(lambda: switch_of(fleet, "stamp")))
        assert "net_af_packet0,iface=p0,qpairs=1" in old.cmdline()
        status = fleet.ready(check=lambda each: each["status"]["lastGood"]["ports"] == ["p0", "p1"])["status"]
        assert (traffic.gaps(), status["restartCount"], status["latency"]) == (
            [],
            0,
            program["status"]["latency"],
        )
        shown = json.loads(fleet.cli("status", "-n", fleet.namespace, "-o", "json"))["programs"]
        assert shown[1]["traffic"]["ports"]["p1"]["sent"] >= 20

        fleet.patch("stamp", spec={"tableEntries": []})  # The least of changes.
        assert condition(fleet.ready(), "Ready")["reason"] == "Forwarding"
        assert traffic.stamp() == STAMP and not old.is_running()

    psutil.Process(
        switch_of(fleet, "other")
    ).kill()  # Its artifact is the old release's, so it is compiled again.
    fleet.ready("other", lambda each: each["status"]["restartCount"] == 1)
    assert fleet.stamp_of(other) == STAMP


def test_a_released_switch_is_stopped_with_its_program(fleet, released):
    with agent_of(fleet, released):
        fleet.deploy(nodeName="node-1")
    assert fleet.processes("node-1")
    fleet.delete("stamp")
    assert not fleet.processes("node-1")
