from dataclasses import replace

import pytest

from p4fleet_controller.placement.load import NodeUsage, Usage
from p4fleet_controller.placement.selectors import Taint
from tests.controller.builders import GIB, decision, node, pod, program, scores
from tests.controller.tables import ORDINAL_TABLE

NODES = [node("n1"), node("n2"), node("n3")]
MEMBER = {"statefulset.kubernetes.io/pod-name": "any"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


@pytest.mark.parametrize(("placing", "placed", "gaps", "winner"), ORDINAL_TABLE)
def test_the_ordinal_table(placing, placed, gaps, winner):
    siblings = [
        (pod(f"web-{n}", owner="set"), f"n{row}") for row, ordinals in enumerate(placed, 1) for n in ordinals
    ]
    strangers = [
        (pod(f"db-{placing - 1}", owner="other"), "n2"),
        (pod(f"old-{placing - 1}", owner="set", namespace="other"), "n2"),
    ]
    result = decision(pod(f"web-{placing}", labels=MEMBER, owner="set"), NODES, siblings + strangers)
    assert (result.scores["ordinal-gap"].tolist(), result.node.name) == (gaps, f"n{winner}")


def test_ordinals_do_not_apply_to_a_pod_that_merely_ends_in_a_number():
    assert "ordinal-gap" not in decision(pod("job-12", owner="job"), NODES).scores


def test_a_number_too_long_for_64_bits_is_no_ordinal():
    endless = pod("web-" + "9" * 19, labels=MEMBER, owner="set")
    newcomer = pod("web-" + "9" * 18, labels=MEMBER, owner="set")
    assert "ordinal-gap" not in decision(endless, NODES).scores
    placed = [(endless, "n1"), (pod("web-0", owner="set"), "n2")]
    assert scores("ordinal-gap", newcomer, NODES, placed) == [100, 99, 100]


def usage(*millicores, pods=None, switches=0):
    def sample(cpu):
        return NodeUsage({"cpu": cpu, "memory": GIB}, {"cpu": switches}, sampled_at=10, itemised=True)

    nodes = {f"n{n}": sample(cpu) for n, cpu in enumerate(millicores, 1) if cpu is not None}
    return Usage(nodes, {("default", name): {"cpu": cpu, "memory": 0} for name, cpu in (pods or {}).items()})


USAGE_MODE = {"p4fleet.io/load-mode": "usage"}
IDLE_BUT_RESERVED = (pod("big", requests={"cpu": "6"}), "n1")


def test_usage_mode_counts_measured_use_and_no_request():
    newcomer = pod(annotations=USAGE_MODE, requests={"cpu": "2"})
    assert scores("load", newcomer, NODES, [IDLE_BUT_RESERVED], usage(900, 2900, 4900)) == [90, 70, 50]


def test_mixed_mode_counts_requests_else_measurements_and_adds_the_rest():
    placed = [IDLE_BUT_RESERVED, (pod("bare"), "n2")]
    measured = usage(1000, 3000, 500, pods={"big": 400, "bare": 2500})
    assert scores("load", pod(requests={"cpu": "1"}), NODES, placed, measured) == [24, 60, 85]


def test_a_switch_is_counted_once():
    placed = [(program("fw"), "n1", ("p0", "p1"))]
    assert scores("load", pod(), NODES[:1], placed, usage(1200, switches=1000)) == [87]


def test_a_node_without_samples_is_judged_by_requests():
    assert scores(
        "load", pod(annotations=USAGE_MODE), NODES, [IDLE_BUT_RESERVED], usage(None, 2900, 4900)
    ) == [39, 70, 50]


def test_what_was_bound_since_the_sample_counts_as_an_estimate():
    placed = [(pod("before"), "n1", (), 9), (pod("after"), "n2", (), 11)]
    assert scores("load", pod(annotations=USAGE_MODE), NODES, placed, usage(900, 900, 900)) == [90, 89, 90]


def test_both_resources_are_averaged():
    newcomer = pod(annotations={"p4fleet.io/load-resource": "both"}, requests={"cpu": "1", "memory": "3Gi"})
    assert scores("load", newcomer, NODES[:1]) == [80]


def test_a_program_prefers_an_empty_node_to_a_cached_one_unless_weights_say_otherwise():
    nodes = [node("n1", 4, cached=[program().switch.cache_hint]), node("n2", 4)]
    placed = [(program("old"), "n1", ("p0", "p1"))]
    assert decision(program(), nodes).node.name == "n1"
    assert scores("program-spread", program(), nodes, placed) == [50, 100]
    assert decision(program(), nodes, placed).node.name == "n2"
    assert (
        decision(program(annotations={"p4fleet.io/weights": "cached = 9, load=0"}), nodes, placed).node.name
        == "n1"
    )


def test_soft_taints_and_preferred_nodes():
    tainted = [
        node(f"n{n}", taints=tuple(Taint(f"t{i}", "", "PreferNoSchedule") for i in range(n)))
        for n in range(3)
    ]
    assert scores("taints", pod(), tainted) == [100, 50, 0]

    def preference(weight, name):
        return {
            "weight": weight,
            "preference": {"matchExpressions": [{"key": "host", "operator": "In", "values": [name]}]},
        }

    affinity = {"nodeAffinity": {PREFERRED: [preference(20, "n2"), preference(80, "n3")]}}
    assert scores("node-affinity", pod(affinity=affinity), NODES) == [0, 25, 100]


def test_preferred_peers_count_both_ways():
    def term(app):
        return [
            {
                "weight": 10,
                "podAffinityTerm": {"topologyKey": "host", "labelSelector": {"matchLabels": {"app": app}}},
            }
        ]

    placed = [
        (pod("db", labels={"app": "db"}), "n1"),
        (pod("shy", affinity={"podAntiAffinity": {PREFERRED: term("web")}}), "n3"),
    ]
    newcomer = pod(labels={"app": "web"}, affinity={"podAffinity": {PREFERRED: term("db")}})
    assert scores("pod-affinity", newcomer, NODES, placed) == [100, 50, 0]


def test_soft_spread_prefers_the_emptiest_domain():
    spread = {
        "topologyKey": "host",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"a": "b"}},
    }
    placed = [(pod(f"p{n}", labels={"a": "b"}), name) for n, name in enumerate(["n1", "n1", "n2"])]
    assert scores("topology-spread", pod(topologySpreadConstraints=[spread]), NODES, placed) == [0, 33, 100]


def test_links_draw_a_workload_to_most_of_its_peers_even_against_the_spread_of_programs():
    nodes = [node(name, ports=4, cores=4) for name in ("n1", "n2", "n3")]
    placed = [(pod("h1"), "n2"), (program("s1"), "n3"), (program("s2"), "n3")]
    linked = replace(program(portCount=0, virtualPorts=4), linked=("h1", "s1", "s2", "not placed"))
    result = decision(linked, nodes, placed)
    assert (result.scores["links"].tolist(), result.node.name) == ([0, 50, 100], "n3")
    assert "links" not in decision(program(), nodes, placed).scores
