"""Edits that give a program no reason to leave its switch, or what its clients wrote."""

import os

import pytest
from finsy import P4RegisterEntry, P4TableEntry

from p4fleet_api.kube import kinds
from tests.e2e import sequence
from tests.e2e.board import running_board
from tests.e2e.harness import Kube
from tests.e2e.links import VIRTUAL
from tests.e2e.streams import connected
from tests.e2e.test_moves import on
from tests.e2e.test_p4runtime import L2FWD, A, entry, listed, session
from tests.e2e.waiting import until


def write_one(fleet):
    with connected(fleet, "stamp") as address:
        session(address, lambda switch: switch.insert([entry(A, 1)]))


def ports_held(fleet):
    with connected(fleet, "stamp") as address:
        held = session(address, lambda switch: listed(switch, P4TableEntry("dmac")))
    return [each.action.args["port"] for each in held]


def test_an_edit_of_the_cpu_port_on_a_cordoned_node_moves_nothing(fleet):
    node = fleet.deploy(text=L2FWD, cpuPort=255)["status"]["node"]
    write_one(fleet)
    before = fleet.switches(node)
    fleet.patch(node, kinds.NODE, spec={"unschedulable": True})
    fleet.apply("other", nodeName=node)
    fleet.reason("other", "Scheduled", "Unschedulable")  # So the controller has seen the cordon.

    fleet.patch("stamp", spec={"cpuPort": 254})
    assert (fleet.ready()["status"]["node"], fleet.switches(node), ports_held(fleet)) == (node, before, [1])


@pytest.fixture
def board(fleet, tmp_path):
    secrets = Kube(fleet.kubeconfig, "p4fleet-system")
    with running_board() as board:
        secrets.create(kinds.SECRET, "board", stringData=board.secret)
        ssh = {"via": "node-1", "keySecret": "board", "stateDir": str(tmp_path), **board.address}
        fleet.create(kinds.P4NODE, "board", spec={"ssh": ssh, "cpus": [min(os.sched_getaffinity(0))]})
        try:
            yield board
        finally:
            fleet.delete("board", kinds.P4NODE)
            secrets.delete("board", kinds.SECRET)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_another_via_keeps_the_switch_and_its_journal_whichever_watch_tells_first(fleet, board, tmp_path):
    uid = fleet.deploy(text=L2FWD, nodeName="board", **VIRTUAL)["metadata"]["uid"]
    write_one(fleet)
    journal = tmp_path / "programs" / uid / "written.jsonl"
    before = board.switches(), journal.read_bytes()
    assert len(before[0]) == 1

    def programs_of(node):
        return [each["name"] for each in fleet.fetch(f"agent/{node}", "/programs").json()]

    def goes_on_looking():
        """An agent trims the logs of a host with switches every 2 s. By then it has done what it does at once."""
        for _ in range(2):
            board.commands.clear()
            until(lambda: any(f"{tmp_path}/programs " in each for each in board.commands))

    # With the controller away, the two changes that it makes in quick succession come one at a time.
    fleet.local("stop", "controller")
    status = fleet.path(kinds.PROGRAM, "stamp", "status")
    fleet.call(
        "PATCH", status, {"status": {"agent": "node-3"}}
    )  # node-1 loses the program, and keeps the host.
    until(lambda: not programs_of("node-1"))
    goes_on_looking()
    assert (board.switches(), journal.read_bytes()) == before

    board.commands.clear()
    fleet.patch(
        "board", kinds.P4NODE, spec={"ssh": {"via": "node-2"}}
    )  # node-2 gets the host, and no program.
    until(lambda: any('ls "$1/programs"' in each for each in board.commands))
    goes_on_looking()
    assert (board.switches(), journal.read_bytes()) == before

    fleet.local("start", "controller")
    fleet.ready(check=lambda program: program["status"]["agent"] == "node-2")
    until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).returncode == 0)
    assert (ports_held(fleet), board.switches()) == ([1], before[0])
    fleet.delete("stamp")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_state_goes_to_an_ssh_host_and_on_to_another_agents_node(fleet, board):
    fleet.deploy(text=sequence.SPEC, nodeName="node-1", **VIRTUAL)
    with connected(fleet, "stamp") as address:
        written = [sequence.barring(7), P4RegisterEntry("latest", index=9, data=42)]
        session(address, lambda switch: switch.write([+written[0], ~written[1]]))
    for node in ("board", "node-2"):
        fleet.patch("stamp", spec={"nodeName": node})
        on(fleet, node)
        assert sequence.held(fleet, "latest") == [{"index": 9, "value": 42}]
        assert len(sequence.held(fleet, "barred")) == 1
    until(lambda: not board.switches())
