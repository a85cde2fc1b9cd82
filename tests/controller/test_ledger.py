from p4fleet_controller.ledger import Ledger
from p4fleet_controller.placement.workload import Placement
from tests.controller.builders import node, pod, program

POD = pod(requests={"cpu": "1"})


def ledger_of_two():
    ledger = Ledger()
    for name in "ab":
        ledger.set_node(name, node(name, 2))
    assert used(ledger) == [0, 0]
    return ledger


def used(ledger, seen_by=""):
    with ledger.view_for(seen_by) as cluster:
        return (cluster.allocatable("cpu") - cluster.free("cpu")).tolist()


def test_a_reservation_counts_until_it_is_forgotten():
    ledger = ledger_of_two()
    ledger.reserve(Placement(POD, "a"))
    assert (used(ledger), used(ledger, seen_by=POD.uid)) == ([1000, 0], [0, 0])
    ledger.forget(POD.uid)
    assert used(ledger) == [0, 0]


def test_a_binding_counts_once_whether_the_reply_or_the_watch_comes_first():
    for steps in (("commit", "confirm"), ("confirm", "commit")):
        ledger = ledger_of_two()
        ledger.reserve(Placement(POD, "a", since=5))
        for step in steps:
            ledger.commit(POD.uid) if step == "commit" else ledger.confirm(Placement(POD, "a", since=9))
        assert (used(ledger), ledger.confirmed(POD.uid).since) == ([1000, 0], 5)


def test_a_pod_that_was_bound_elsewhere_gives_up_its_reservation():
    ledger = ledger_of_two()
    ledger.reserve(Placement(POD, "a"))
    ledger.confirm(Placement(POD, "b"))
    assert used(ledger) == [0, 1000]


def test_a_reply_after_the_deletion_leaves_nothing():
    ledger = ledger_of_two()
    ledger.reserve(Placement(POD, "a"))
    ledger.remove(POD.uid)
    ledger.commit(POD.uid)
    assert used(ledger) == [0, 0]


def test_a_moving_program_holds_both_places_until_the_move_shows():
    ledger, ports = ledger_of_two(), ("p0", "p1")
    ledger.confirm(Placement(program(), "a", ports))
    ledger.reserve(Placement(program(), "b", ports))
    ledger.confirm(Placement(program(), "a", ports))  # Some unrelated change of its status.
    assert used(ledger) == [1000, 1000]
    ledger.confirm(Placement(program(), "b", ports))
    assert used(ledger) == [0, 1000]


def test_a_pod_that_is_seen_before_its_node_counts_there():
    ledger = ledger_of_two()
    ledger.confirm(Placement(POD, "c"))
    ledger.set_node("c", node("c"))
    assert used(ledger) == [0, 0, 1000]
