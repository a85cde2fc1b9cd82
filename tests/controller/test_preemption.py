"""Programs and nominations. The choice among pods is compared with the real kube-scheduler's, in e2e."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from p4fleet_controller.http.extender import Call, Extender
from p4fleet_controller.ledger import Ledger
from p4fleet_controller.nominations import PodNominations
from p4fleet_controller.parsing.workloads import parse_pod
from p4fleet_controller.placement import preemption
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.workload import Placement, nomination
from p4fleet_controller.scheduler import Scheduler
from tests.controller.builders import decision, node, pod, program


def victims(workload, nodes, placed):
    cluster = Cluster(nodes, [Placement(*each) for each in placed])
    before = decide(workload, cluster)
    plan = preemption.plan(workload, cluster, before)
    assert decide(workload, cluster).summary() == before.summary()
    return plan and (plan.node, [each.workload.name for each in plan.victims])


TWO_PROGRAMS = [(program("low"), "a", ("p0", "p1")), (program("mid", priority=3), "a", ("p2", "p3"))]


@pytest.mark.parametrize(
    ("workload", "gone"),
    [
        (program(priority=5), ["low"]),
        (program(priority=5, ports=["p3"]), ["mid"]),
        (program(priority=5, portCount=3), ["mid", "low"]),
        (program(priority=5, portCount=1, resources={"cores": 2}), ["mid", "low"]),
        (program(priority=3, ports=["p3"]), None),
        (program(priority=5, portCount=5), None),
        (pod(priority=5, requests={"cpu": "9"}), ["low"]),
        (pod(priority=5, requests={"cpu": "9"}, preemptionPolicy="Never"), None),
    ],
)
def test_ports_and_cores_are_taken_from_the_least_important_program(workload, gone):
    assert victims(workload, [node("a", 4)], TWO_PROGRAMS) == (gone and ("a", gone))


@pytest.mark.parametrize(
    ("cores", "gone"), [("300m", ["s2"]), ("700m", ["s1", "s2"]), (1, ["s0", "s1", "s2"])]
)
def test_shares_are_preempted_until_there_is_room(cores, gone):
    def taking(name, cores, priority):
        return program(name, priority=priority, portCount=0, resources={"cores": cores})

    placed = [(taking("own", 1, 9), "a"), *((taking(f"s{n}", "300m", 3 - n), "a") for n in range(3))]
    assert victims(taking("new", cores, 5), [node("a", 4)], placed) == ("a", gone)


def test_a_pod_does_not_preempt_the_program_that_it_goes_with():
    wanting = pod(annotations={"p4fleet.io/with-program": "low"}, priority=5, requests={"cpu": "10"})
    assert victims(wanting, [node("a", 4)], TWO_PROGRAMS) is None


def test_the_least_important_victim_is_found_among_more_nodes_than_are_tried():
    nodes = [node(f"n{n:03}") for n in range(300)]
    placed = [(pod(f"p{n}", requests={"cpu": "10"}, priority=1 + (n != 299)), f"n{n:03}") for n in range(300)]
    assert victims(pod(priority=5, requests={"cpu": "1"}), nodes, placed) == ("n299", ["p299"])


def test_a_rejection_says_whether_evicting_could_cure_it():
    nodes = [node("full"), node("off", cordoned=True), replace(node("small"), allocatable={"pods": 1})]
    result = decision(pod(requests={"cpu": "5"}), nodes, [(pod("old", requests={"cpu": "6"}), "full")])
    assert result.curable.tolist() == [True, False, False]


def on_one_node(script):
    async def play():
        ledger = Ledger()
        ledger.set_node("a", node("a", 2))
        scheduler = Scheduler(ledger)
        loop = asyncio.create_task(scheduler.run())
        await script(ledger, lambda workload: scheduler.place(workload, lambda: None))
        loop.cancel()

    asyncio.run(play())


def test_nothing_lower_takes_the_room_that_is_being_made_but_something_higher_may():
    async def script(ledger, place):
        old = [pod(name, requests={"cpu": "5"}) for name in ("quick", "slow")]
        for each in old:
            ledger.confirm(Placement(each, "a"))
        preemptor = pod("preemptor", priority=5, requests={"cpu": "10"})
        assert len((await place(preemptor)).victims) == 2

        ledger.remove("quick")
        ledger.confirm(Placement(replace(old[1], terminating=True), "a"))
        assert (await place(preemptor))[1:] == ("a", ())
        assert "insufficient cpu" in (await place(pod("equal", priority=5, requests={"cpu": "1"}))).message
        assert (await place(pod("higher", priority=6, requests={"cpu": "1"}))).node == "a"

        ledger.remove("slow")
        assert (await place(preemptor)).nominated_node is None and not ledger.nominations

    on_one_node(script)


def test_a_victim_that_is_still_there_is_named_again_though_another_pod_is_leaving():
    async def script(ledger, place):
        ledger.confirm(Placement(pod("big", requests={"cpu": "8"}), "a"))
        ledger.confirm(Placement(replace(pod("stuck", requests={"cpu": "1"}), terminating=True), "a"))
        preemptor = pod("preemptor", priority=5, requests={"cpu": "5"})
        for _ in range(2):
            assert [each.workload.name for each in (await place(preemptor)).victims] == ["big"]

    on_one_node(script)


def test_a_program_stays_off_a_node_that_another_scheduler_clears_for_a_pod_not_yet_named():
    def seen(spec, **status):
        spec = {"containers": [{"resources": {"requests": {"cpu": "10"}}}], **spec}
        return parse_pod({"metadata": {"namespace": "x", "uid": "1"}, "spec": spec, "status": status})

    async def script(ledger, place):
        nominations = PodNominations(ledger)
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        nominations.on_pod(None, seen({"nodeName": "a"}), seen({"nodeName": "a"}, conditions=[mark]))
        assert (await place(program())).message.startswith("0/1")

        nominations.on_pod(None, None, seen({"priority": 5}, nominatedNodeName="a"))
        assert [each.workload.uid for each in ledger.nominations] == ["1"]
        assert "insufficient cpu" in (await place(program())).message

    on_one_node(script)


@pytest.mark.parametrize(
    ("name", "priority", "kept"), [("big", 5, ["a"]), ("other", 5, []), ("other", 6, ["a"])]
)
def test_the_extender_keeps_a_preemptors_room_from_others_and_never_from_itself(name, priority, kept):
    def asking(name, priority):
        spec = {"priority": priority, "containers": [{"resources": {"requests": {"cpu": "10"}}}]}
        return Call.parse(
            {"pod": {"metadata": {"name": name, "uid": name}, "spec": spec}, "nodenames": ["a"]}
        )

    ledger = Ledger()
    ledger.set_node("a", node("a", 2))
    ledger.confirm(Placement(program("victim"), "a", ("p0", "p1")))  # Its reservation pod is gone already.
    ledger.nominate(nomination(asking("big", 5).pod.workload, "a"))
    assert Extender(SimpleNamespace(ledger=ledger)).filter(asking(name, priority))["NodeNames"] == kept
