"""A program changes its node, and keeps its state and its frames."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import finsy
import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import Kube, Refused, frozen
from tests.e2e.links import VIRTUAL, between_pods, interface, interfaces_of_links, joined, link, port, wires
from tests.e2e.sequence import SPEC, TEXTS, assert_unbroken, barring, held, on_each_switch, warnings
from tests.e2e.streams import connected
from tests.e2e.test_p4runtime import session
from tests.e2e.waiting import until
from tests.e2e.wire import Traffic

_FIRST_NUMBERS = itertools.count(1, 1 << 16)


def start_on(fleet, node, name="stamp", text=SPEC, **spec):
    """Not pinned there."""
    fleet.deploy(name, text, nodeName=node, **spec)
    fleet.patch(name, spec={"nodeName": None})
    return fleet.ready(name)


def on(fleet, node, name="stamp"):
    return fleet.ready(name, lambda each: each["status"]["node"] == node and each["status"].get("cpus"))


def move(fleet, *arguments, check=True):
    return fleet.cli("move", "stamp", *arguments, "-n", fleet.namespace, check=check)


def straightened(fleet):
    until(
        lambda: not any("other" in each["status"] for each in fleet.list(kinds.LINK)),
        what=lambda: fleet.list(kinds.LINK),
    )


@contextmanager
def writing(fleet):
    """A controller that goes on inserting entries, and connects again when it must. Yields those acknowledged."""
    acknowledged, is_ending, first = [], False, next(_FIRST_NUMBERS)

    async def insert(switch):
        while not is_ending:
            number = first + len(acknowledged)
            try:
                await switch.insert([barring(number)])
            except finsy.P4ClientError as error:
                if "ALREADY_EXISTS" not in str(error):
                    raise
            acknowledged.append(number)
            await asyncio.sleep(0.05)

    def run():
        while not is_ending:
            try:
                session(address, insert)
            except (Exception, asyncio.CancelledError):
                continue

    with connected(fleet, "stamp") as address, ThreadPoolExecutor() as pool:
        pool.submit(run)
        try:
            until(lambda: acknowledged)
            yield acknowledged
            so_far = len(acknowledged)
            until(lambda: len(acknowledged) > so_far + 1)
        finally:
            is_ending = True


@on_each_switch
def test_no_frame_number_or_write_is_lost_wherever_the_far_ends_are(fleet, command):
    start_on(fleet, "node-1", text=TEXTS[command], compilerCommand=command, **VIRTUAL)
    with between_pods(fleet, nodes=("node-1", "node-2")) as sockets, Traffic(*sockets) as traffic:
        with writing(fleet) as acknowledged:
            for node in ("node-2", "node-3", "node-1"):
                assert move(fleet, "--to", node) == f"stamp is on {node}\n"
                traffic.flows()
        straightened(fleet)
        assert_unbroken(traffic)
    assert held(fleet, "frames") == [{"index": 0, "packets": traffic.sent}]
    assert len(held(fleet, "barred")) == len(acknowledged)
    assert warnings(fleet) == []
    assert "nodeName" not in fleet.get("stamp")["spec"]
    until(lambda: len(interfaces_of_links(fleet)) == 6, what=lambda: interfaces_of_links(fleet))
    until(lambda: not fleet.switches("node-2") + fleet.switches("node-3"))


def test_an_edit_of_the_placement_carries_the_state_to_other_cables(fleet):
    assert fleet.stamp_of(fleet.deploy(text=SPEC, nodeName="node-1")) == "02:00:00:00:00:01"
    with connected(fleet, "stamp") as address:
        session(address, lambda switch: switch.insert([barring(7)]))
    fleet.patch("stamp", spec={"nodeName": "node-2"})
    program = on(fleet, "node-2")
    assert fleet.stamp_of(program) == "02:00:00:00:00:02"
    assert len(held(fleet, "barred")) == 1
    assert program["status"]["latency"]["totalMs"] > 0
    assert "movingTo" not in program["status"]
    assert "from node-1 to node-2" in fleet.event("stamp", "Moved")["message"]
    assert "its nodeName is node-2" in move(fleet, check=False).stderr
    assert 'no P4Node "nowhere"' in move(fleet, "--to", "nowhere", check=False).stderr


def test_a_drain_returns_when_two_linked_programs_forward_elsewhere(fleet):
    start_on(fleet, "node-1", **VIRTUAL)
    start_on(
        fleet,
        "node-1",
        "next",
        SPEC.replace("mov h.ethernet.srcAddr", "mov h.ethernet.dstAddr").replace(
            "or h.ethernet.srcAddr", "or h.ethernet.dstAddr"
        ),
        **VIRTUAL,
    )
    for pod, end in (("left", port(0)), ("right", port(1, "next"))):
        fleet.pod(pod, nodeName="node-3")
        link(fleet, pod, interface(pod), end)
    link(fleet, "middle", port(1), port(0, "next"))
    joined(fleet, "left", "middle", "right")
    for name in ("stamp", "next"):
        fleet.reason(name, "Reserved", "PodCreated")
    with wires(fleet, "left", "right") as sockets, Traffic(*sockets) as traffic:
        fleet.kubectl("drain", "node-1", "--timeout=60s")
        assert "node-1" not in [each["status"]["node"] for each in fleet.list(kinds.PROGRAM)]
        straightened(fleet)
        assert_unbroken(traffic)


def test_a_move_that_fails_leaves_the_source_forwarding_and_no_room_held(fleet):
    program = fleet.deploy(text=SPEC, nodeName="node-1")
    with fleet.traffic(program) as traffic:
        fleet.patch("stamp", spec={"nodeName": "node-2", "source": {"inline": "nonsense"}})
        assert "cannot move to node-2: CompileError" in fleet.reason("stamp", "Scheduled", "MoveFailed")
        fleet.patch("stamp", spec={"nodeName": "node-1", "source": {"inline": SPEC}})
        on(fleet, "node-1")
        assert_unbroken(traffic)
    until(lambda: [each["spec"]["nodeName"] for each in fleet.list(kinds.POD)] == ["node-1"])
    cores = fleet.get("node-2", kinds.P4NODE)["status"]["cores"]
    fleet.deploy("other", nodeName="node-2", resources={"cores": cores})


def test_a_preempted_program_with_room_elsewhere_takes_its_state_along(fleet):
    high = fleet.create(kinds.PRIORITY_CLASS, fleet.namespace, value=100)["metadata"]["name"]
    assert fleet.stamp_of(start_on(fleet, "node-1", portCount=4)) == "02:00:00:00:00:01"
    fleet.deploy("high", nodeName="node-1", priorityClassName=high)
    program = fleet.ready(
        check=lambda each: each["status"]["node"] != "node-1" and each["status"].get("cpus")
    )
    assert fleet.stamp_of(program) == "02:00:00:00:00:02"
    assert "Preempted by" in fleet.event("stamp", "Moving")["message"]


def test_a_drain_does_not_wait_for_a_controller_that_is_away(fleet):
    start_on(fleet, "node-1")
    fleet.reason("stamp", "Reserved", "PodCreated")
    fleet.kill("controller")
    fleet.kubectl("drain", "node-1", "--timeout=30s")
    fleet.local("start", "controller")
    fleet.ready(check=lambda each: each["status"]["node"] != "node-1")


def test_a_program_that_allows_it_leaves_a_loaded_node_and_stays_away(fleet):
    def explained():
        return " ".join(fleet.cli("explain", "p4/stamp", "-n", fleet.namespace).split())

    start_on(fleet, "node-1", **VIRTUAL)
    start_on(fleet, "node-1", "other", **VIRTUAL)
    fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/rebalance": "true"}})
    fleet.pod("load", requests={"cpu": "5"}, nodeName="node-1")
    assert "has been better for 1 s" in fleet.event("stamp", "Moving")["message"]
    node = fleet.ready(check=lambda each: each["status"]["node"] != "node-1")["status"]["node"]
    until(lambda: f"not rebalanced, as no node leads {node} by" in explained(), what=explained)
    assert fleet.get("other")["status"]["node"] == "node-1"


def test_only_the_destinations_agent_may_ask_for_the_state(fleet):
    start_on(fleet, "node-1")
    status = fleet.path(kinds.PROGRAM, "stamp", "status")
    stranger, destination = (
        Kube(fleet.folder.data / f"node-{n}.kubeconfig", fleet.namespace) for n in (3, 2)
    )
    with frozen(fleet.component("agent/node-2").pid):
        fleet.patch("stamp", metadata={"annotations": {"p4fleet.io/move": "node-2"}})
        fleet.wait("stamp", lambda each: each["status"].get("movingTo") == "node-2")
        for agent, change in (
            (stranger, {"move": {"certificate": "mine"}}),
            (destination, {"node": "node-2"}),
            (destination, {"move": {"ports": ["p3"]}}),
        ):
            with pytest.raises(Refused, match="may report only on its own programs"):
                agent.call("PATCH", status, {"status": change})
    on(fleet, "node-2")
