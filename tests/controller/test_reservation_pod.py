from p4fleet_api.resources.program import P4Program
from p4fleet_controller.parsing.workloads import parse_pod
from p4fleet_controller.programs.reservation_pod import next_offer

PROGRAM = P4Program.model_validate({"metadata": {"name": "guest"}, "spec": {"schedulerName": "other"}})


def seen(offer, message=""):
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}
    return parse_pod(offer | {"metadata": offer["metadata"] | {"namespace": "x"}, "status": status})


def test_another_scheduler_is_offered_a_few_nodes_at_a_time_until_it_has_seen_all():
    nodes, pods, offered = [f"n{n:03}" for n in range(100)], [], []
    while offer := next_offer(PROGRAM, "hash", "pause", nodes, pods):
        terms = seen(offer).workload.constraints.node_terms
        assert len(terms) <= 16
        offered += [term.fields[0].values[0] for term in terms]
        assert next_offer(PROGRAM, "hash", "pause", nodes, [seen(offer)]) is None
        pods = [seen(offer, "0/100 nodes are available")]
    assert offered == nodes
