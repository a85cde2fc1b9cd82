"""The controller's decisions about a move, which are pure."""

from itertools import count
from pathlib import Path

import pytest

from p4fleet_api.model import now
from p4fleet_api.resources.conditions import READY, RESERVED, SCHEDULED, Reason
from p4fleet_api.resources.link import EndReport, EndStatus, P4Link
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Leaving, Move
from p4fleet_controller.links.status import Found, resolved
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.selectors import PeerSelector
from p4fleet_controller.placement.workload import Budget, Placement
from p4fleet_controller.programs import status as statuses
from p4fleet_controller.programs.rebalancing import judge
from p4fleet_controller.scheduler import pick
from tests.controller.builders import decision, node, pod, program

STORED = P4Program.model_validate_json(
    (Path(__file__).parents[1] / "released/4815b08/p4program.json").read_text()
)
MOVE = Move(
    started_at=now(),
    generation=STORED.metadata.generation,
    node="there",
    agent="its-agent",
    ports=["p2", "p3"],
    grant=statuses.migrated(STORED).grant,
    certificate="of the destination",
)
MOVING = STORED.but(
    status=statuses.migrated(STORED).but(
        moving_to="there", move=MOVE, leaving=Leaving(cause="Asked", message=""), journal_on="here"
    )
)


def test_a_program_that_has_arrived_stays_ready_and_has_only_the_new_nodes_room():
    status = statuses.arrived(MOVING, MOVE.but(arrived=STORED.status.last_good))
    assert (status.node, status.agent, status.ports) == ("there", "its-agent", ["p2", "p3"])
    assert status.holds(READY, MOVE.generation) and status.holds(SCHEDULED, MOVE.generation)
    assert (status.last_good, status.journal_on) == (STORED.status.last_good, "there")
    assert not (status.moving_to or status.leaving or status.move.certificate or status.condition(RESERVED))


def test_a_failed_move_faults_the_program_only_if_its_spec_no_longer_fits_where_it_is():
    status = statuses.stayed(MOVING, MOVE, "why")
    assert (status.node, status.conditions) == (STORED.status.node, STORED.status.conditions)
    assert status.move.failure == "why"
    assert not (status.moving_to or status.leaving or status.move.certificate)
    edited = MOVING.but(spec=MOVING.spec.but(node_name="there"))
    assert statuses.stayed(edited, MOVE, "why").condition(SCHEDULED).reason == Reason.MOVE_FAILED


@pytest.mark.parametrize(
    ("avoid", "picked"),
    [([], "c"), (["a"], "c"), (["c"], "a"), (["a", "c"], "b"), (["b", "a", "c"], "b")],
    ids=str,
)
def test_a_node_where_a_move_has_failed_comes_after_the_others_and_before_the_one_to_leave(avoid, picked):
    nodes, workload = [node(name, ports=4) for name in "abc"], program()
    held = Placement(workload, "c")
    assert pick(decision(workload, nodes), Cluster(nodes, []), held, avoid).name == picked


def judged(load_cores, allowed=None):
    """Each core of load on its node costs that node 10 points."""
    placed = [Placement(pod(requests={"cpu": load_cores}), "here")]
    budgets = {"default": {"all": Budget(PeerSelector((), frozenset(["default"])), allowed)}}
    nodes = [node("here", ports=4), node("there", ports=4)]
    return judge(program(), Cluster(nodes, placed, budgets=None if allowed is None else budgets), "here")


def test_only_a_clear_lead_rebalances():
    assert not judged("1900m").leads
    assert judged("2100m").leads == {"there": pytest.approx(21)}


def test_a_budget_that_is_spent_holds_a_program_where_it_is():
    assert judged("5", allowed=1).leads
    assert not (verdict := judged("5", allowed=0)).leads and "PodDisruptionBudget" in verdict.why


def place(uid, number):
    return EndStatus(holds=uid, uid=uid, node=f"n{number}", address=f"192.0.2.{number}")


class Route:
    """A link from a pod on n3 to a program that starts on n1."""

    def __init__(self):
        ends = [{"pod": "web", "interface": "net1"}, {"program": "s1", "port": 0}]
        metadata = {"name": "link", "uid": "of-link", "generation": 1}
        self.link = P4Link.model_validate({"metadata": metadata, "spec": {"ends": ends}})
        self._vnis = count(70_000, 2)
        self.resolve(1)
        self.report(None, None)

    def resolve(self, on, to=None):
        found = [Found(place("web", 3)), Found(place("s1", on), coming=to and place("s1", to))]
        self.link = self.link.but(status=resolved(self.link, found, self._vnis.__next__))
        return self.link.status

    def report(self, *steps):
        status = self.link.status
        reports = (EndReport(reason=Reason.JOINED, step=each) for each in steps)
        ends = [end.but(report=each) for end, each in zip(status.ends, reports, strict=True)]
        self.link = self.link.but(status=status.but(ends=ends))


def test_a_link_stays_ready_through_a_move_and_keeps_its_old_route_until_both_ends_have_left_it():
    route = Route()
    before, during = route.resolve(1), route.resolve(1, to=2)
    assert (during.ends, during.vni) == (before.ends, before.vni) and route.resolve(1, to=2) == during
    assert len({during.vni, during.other.vni, during.other.transit}) == 3
    route.report(during.other.step, during.other.step)
    after = route.resolve(2)
    assert (after.ends[1].node, after.vni, after.lane) == ("n2", during.other.vni, 1) and route.link.is_ready
    assert (after.other.ends[1].node, after.other.vni, after.other.is_old) == ("n1", before.vni, True)
    route.report(during.other.step, after.other.step)
    assert route.resolve(2).other == after.other
    route.report(after.other.step, after.other.step)
    assert route.resolve(2).other is None and route.link.is_ready


def test_a_move_that_is_given_up_leaves_the_link_as_it_was():
    route = Route()
    before = route.resolve(1)
    assert route.resolve(1, to=2).other and route.resolve(1) == before


def test_an_end_that_turns_up_elsewhere_than_it_was_moving_to_starts_the_link_anew():
    route = Route()
    during, after = route.resolve(1, to=2), route.resolve(4)
    assert after.vni not in (during.vni, during.other.vni) and after.other is None
    assert not route.link.is_ready
