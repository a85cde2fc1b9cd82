"""This agent takes over from a released one, whose code comes from the git history."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest
from finsy import P4TableEntry

from p4fleet_api.resources.link import UDP_PORT
from p4fleet_cli import frames
from p4fleet_cli.terminal import EXAMPLES
from tests.e2e.harness import BMV2, P4FLEET, STAMP, T4P4S, edit, needs_bmv2, needs_t4p4s
from tests.e2e.links import between_pods, joined
from tests.e2e.test_p4runtime import A, B, C, entry, session
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic

AGENT = "agent/node-1"
NEWER_FLAGS = ("--image-dir", "--toolchains")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """For a release's commit, the variables under which Python runs it."""

    @cache
    def variables_for(commit):
        folder = tmp_path_factory.mktemp("released")
        archive = subprocess.run(
            ["git", "archive", commit], cwd=Path(__file__).parents[2], capture_output=True
        )
        if archive.returncode:
            pytest.skip(f"needs commit {commit} in the git history")
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        variables = {"PYTHONPATH": ":".join(str(folder / part) for part in ("crds", "agent", "cli"))}
        build = "from p4fleet_cli import prerequisites; prerequisites.build_swx()"
        subprocess.run([sys.executable, "-c", build], env=os.environ | variables, cwd="/", check=True)
        return variables

    return variables_for


@contextmanager
def agent_of(fleet, variables):
    def restart(environment, argv):
        fleet.local("stop", AGENT)
        state = fleet.folder.load()
        state.components[AGENT].env, state.components[AGENT].argv = environment, argv
        fleet.folder.save(state)
        fleet.local("start", AGENT)

    own = fleet.component(AGENT)
    restart(own.env | variables, [each for each in own.argv if not each.startswith(NEWER_FLAGS)])
    try:
        yield
    finally:
        restart(own.env, own.argv)


@contextmanager
def connected_by(fleet, variables):
    line = [P4FLEET, "connect", "stamp", "--listen", "127.0.0.1:0", "-n", fleet.namespace]
    environment = os.environ | variables | {"KUBECONFIG": fleet.kubeconfig}
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def switch_of(fleet, name):
    rows = fleet.fetch(AGENT, "/programs").json()
    return next((row.get("pid") for row in rows if row["name"] == name), None)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        pytest.param("p4fleet-swxc", "psa.spec", id="swx"),
        pytest.param(T4P4S, "v1model.p4", id="t4p4s", marks=needs_t4p4s),
        pytest.param(BMV2, "v1model.p4", id="bmv2", marks=needs_bmv2),
    ],
)
def test_switches_links_and_entries_go_through_an_upgrade_with_no_frame_lost(
    fleet, released, command, source
):
    text = (EXAMPLES / "l2fwd" / source).read_text()
    listed = {"table": "dmac", "match": {"dstAddr": B}, "action": "forward", "params": {"port": 1}}
    place = {
        "compilerCommand": command,
        "nodeName": "node-1",
        "portCount": 0,
        "virtualPorts": 2,
        "cpuPort": 255,
    }

    async def ports(switch):
        return [each.action.args["port"] async for each in switch.read(P4TableEntry("dmac"))]

    with ExitStack() as old_agent, ExitStack() as stack:
        old_agent.enter_context(agent_of(fleet, released("4815b08")))
        program = fleet.deploy(text=text, tableEntries=[listed], **place)
        address = stack.enter_context(connected_by(fleet, released("4815b08")))
        session(address, lambda switch: switch.insert([entry(A, 1)]))
        wires = stack.enter_context(between_pods(fleet, nodes=("node-1", "node-2")))
        traffic = stack.enter_context(Traffic(*wires, frames.ethernet(b"", to=A)[:14]))
        old = switch_of(fleet, "stamp")
        old_agent.close()

        until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).returncode == 0)
        session(address, lambda switch: switch.insert([entry(C, 0)]))
        assert sorted(session(address, ports)) == [0, 1, 1]
        assert (switch_of(fleet, "stamp"), fleet.ready()["status"]["latency"]) == (
            old,
            program["status"]["latency"],
        )

        edit(fleet, f"{text}\n// Edited.")
        assert fleet.ready()["status"]["restartCount"] == 0 and switch_of(fleet, "stamp") != old
        assert sorted(session(address, ports)) == [0, 1, 1] and traffic.gaps() == []
        assert [each["status"]["udpPort"] for each in joined(fleet, "left", "right")] == [UDP_PORT, 4789]


def test_a_switch_whose_record_cannot_be_read_is_stopped_and_its_program_deployed_again(fleet, released):
    with agent_of(fleet, released("197f70c")):
        program = fleet.deploy(nodeName="node-1")
        old = fleet.processes("node-1")[0]
    fleet.ready(
        check=lambda each: each["status"]["lastGood"]["artifact"] != program["status"]["lastGood"]["artifact"]
    )
    assert old not in fleet.processes("node-1") and fleet.stamp_of(program) == STAMP
