"""What the supervisor does when a step fails. test_steps.py has its decisions."""

import asyncio
from types import SimpleNamespace

import pytest

from p4fleet_agent.build.cache import Artifact, Cache, Manifest
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.logs import Logs
from p4fleet_agent.ports.inventory import NodePorts
from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.program import recovery
from p4fleet_agent.program.goal import Built
from p4fleet_agent.program.handover import Handover
from p4fleet_agent.program.latency import Stopwatch
from p4fleet_agent.program.readiness import Readiness
from p4fleet_agent.program.report import Report
from p4fleet_agent.program.supervisor import Supervisor
from p4fleet_agent.program.switches import Switches
from p4fleet_agent.switches.roster import Roster
from p4fleet_agent.switches.switch import State
from p4fleet_api.resources.conditions import READY, Reason
from p4fleet_api.resources.program import P4Program
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import until_first_ends
from tests.agent.stand_ins import Disk, StandIn, release_of, state_in


class Node:
    """In the place of the launcher. Each of `faults` is raised once, by the step that it names."""

    def __init__(self, folder):
        self.host, self.launches, self.roster = Disk(), Precedence(0), Roster(lambda: [1, 2])
        self.ports = NodePorts("node", Panel(self.host, str(folder), "owner"))
        self.ports.refresh = lambda: asyncio.sleep(0)
        self.faults, self.started, self.lost_files = {}, [], 0
        program = P4Program(metadata={"name": "p"}, spec={})
        self.report = Report(None, SimpleNamespace(emit=lambda *_: None), self.launches, None, program)
        self.state, logs = state_in(folder, []), Logs(self.host, str(folder), 1 << 20)
        self.cache = Cache(self.host, str(folder), 0)
        self.cache.load = self._artifact
        toolchains = SimpleNamespace(maker_of=lambda _: SimpleNamespace(driver=None))
        readiness = Readiness(self.ports, logs, self.report)
        handover = Handover("u", self, self.state, readiness, self.report, f"{folder}/cells.json")
        switches = Switches("u", self, self.cache, toolchains, logs, self.state, readiness, handover)
        self.supervisor = Supervisor(switches, self.report, lambda _: None, self._on_files_lost)

    async def _artifact(self, key):
        manifest = Manifest(compiler="c", options=(), hint="")
        return None if self.faults.get("files") else Artifact(key, self.cache.pin(key), "", manifest)

    def _on_files_lost(self):
        self.lost_files += 1

    def _step(self, name):
        if fault := self.faults.pop(name, None):
            raise fault

    async def start(self, uid, release, *_):
        self._step("start")
        self.started.append(switch := StandIn(release, State.STARTING))
        self.roster.add(switch)
        return switch, []

    async def find(self, *_):
        return []

    async def prepare(self, switch, _):
        self._step("prepare")
        switch.state = State.STANDING_BY

    async def open(self, switch):
        self._step("open")
        for each in self.roster:
            each.state = State.FORWARDING if each is switch else State.DRAINING

    async def give_back_unused_ports(self, uid):
        pass

    async def stop(self, switch):
        switch.process.ended.set()
        self.roster.remove(switch)

    async def deploy(self, artifact, generation, **spec):
        release = await release_of(self.state, artifact, generation, **spec)
        self.supervisor.goal.want(Built(release, Stopwatch()))

    async def until(self, reason, generation, restarts=0):
        status = self.report.status
        while not (
            (ready := status.condition(READY))
            and (ready.reason, ready.observed_generation, status.restart_count)
            == (reason, generation, restarts)
        ):
            await asyncio.sleep(0.002)
            status = self.report.status
        return ready.message


@pytest.fixture
def supervise(tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "_DYING_SECONDS", 0)
    monkeypatch.setattr(recovery, "_HOST_RETRY_SECONDS", 0)

    async def run(story):
        node = Node(tmp_path)

        async def after_the_first_deploy():
            await node.deploy("first", 1)
            await node.until(Reason.FORWARDING, 1)
            await story(node)

        async with asyncio.timeout(20):
            await until_first_ends(node.supervisor.run(), after_the_first_deploy())

    return lambda story: asyncio.run(run(story))


@pytest.mark.parametrize("step", ["start", "prepare", "open"])
def test_an_edit_that_fails_at_any_step_leaves_the_old_switch_with_its_clients(supervise, step):
    async def story(node):
        node.faults[step] = DeployError(Reason.START_TIMEOUT, "it hung")
        await node.deploy("narrow", 2)
        assert "generation 2 did not start: it hung" in await node.until(Reason.ROLLED_BACK, 1)
        assert list(node.roster) == node.started[:1] and node.report.status.failed_generation == 2
        assert (await node.state.current()).channel is node.started[0].lines

    supervise(story)


@pytest.mark.parametrize("step", ["start", "prepare", "open"])
@pytest.mark.parametrize("fault", [HostError("no route"), KeyError("a fault of ours")], ids=["host", "ours"])
def test_a_fault_that_is_not_the_programs_is_tried_again(supervise, step, fault):
    async def story(node):
        node.faults[step] = fault
        await node.deploy("narrow", 2)
        await node.until(Reason.FORWARDING, 2)
        assert list(node.roster) == node.started[-1:] and node.report.status.failed_generation is None
        assert (await node.state.current()).channel is node.started[-1].lines

    supervise(story)


def test_a_switch_that_ends_is_started_again_with_its_entries(supervise):
    async def story(node):
        await node.deploy("first", 2, cpu_port=9)
        await node.until(Reason.FORWARDING, 2)
        node.started[0].process.ended.set()
        await node.until(Reason.FORWARDING, 2, restarts=1)
        assert "@cpu 9" in node.started[1].lines.held and node.report.status.last_exit

    supervise(story)


def test_entries_that_the_switch_refuses_leave_it_forwarding(supervise):
    async def story(node):
        node.started[0].lines.refuses = "@cpu"
        await node.deploy("first", 2, cpu_port=9)
        assert "refused the entries" in await node.until(Reason.ROLLED_BACK, 1)
        assert list(node.roster) == node.started

    supervise(story)


def test_a_lost_artifact_is_asked_for_once_and_stops_no_switch(supervise):
    async def story(node):
        node.faults["files"] = True
        await node.deploy("narrow", 2)
        assert "compiling again" in await node.until(Reason.ROLLED_BACK, 1)
        assert (node.lost_files, list(node.roster)) == (1, node.started)

    supervise(story)
