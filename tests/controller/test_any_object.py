"""Whatever the API server accepts is counted, and leaves the other nodes as they were."""

from datetime import UTC, datetime
from fractions import Fraction
from math import ceil

from hypothesis import example, given, settings
from hypothesis import strategies as st

from p4fleet_api.model import MAX_AMOUNT, amount
from p4fleet_api.resources.heartbeat import Heartbeat, lease_for
from p4fleet_api.resources.node import P4Node
from p4fleet_controller.parsing.nodes import combine, parse_node
from p4fleet_controller.parsing.unreadable import assumed_placement
from p4fleet_controller.usage import Window, samples_in
from tests.controller.builders import decision, node, pod, program

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
NOW = "2026-01-01T00:00:00Z"
SUFFIXES = {
    "": 1,
    "n": Fraction(1, 10**9),
    "m": Fraction(1, 1000),
    "k": 1000,
    "Mi": 1 << 20,
    "Ei": 1 << 60,
    "E": 10**18,
}
numbers = st.builds(str.format, st.sampled_from(["{}", "+{}.", ".{}", "{}.{}"]), *[st.integers(0, 10**9)] * 2)
exponents = st.integers(-(2**31), 2**31 - 1).map(lambda power: f"e{power}")
quantities = st.tuples(numbers, st.sampled_from(list(SUFFIXES)) | exponents).map("".join)
resources = st.dictionaries(st.sampled_from(["cpu", "memory", "pods", "example.com/gpu"]), quantities)
int64 = st.integers(-(2**63), 2**63 - 1)
leaves = (
    st.none() | st.booleans() | int64 | st.text(max_size=3) | quantities | st.sampled_from([NOW, NOW[:10]])
)
fields = st.sampled_from(["cpu", "memory", "usage", "name"])
anything = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(fields, inner), max_leaves=4
)


@seeded
@given(numbers, st.sampled_from(list(SUFFIXES)), st.sampled_from([1, 1000]))
def test_a_quantity_is_exact_up_to_the_bound(number, suffix, scale):
    assert amount(number + suffix, scale) == min(
        ceil(Fraction(number) * SUFFIXES[suffix] * scale), MAX_AMOUNT
    )


@seeded
@given(resources, st.integers(1, 300), st.sampled_from([1, 200]))
@example({"memory": "10e999999"}, 300, 200)
@example({"memory": "1e900001"}, 1, 1)
def test_no_pods_make_a_node_look_emptier_than_it_is(requests, containers, copies):
    odd = pod("odd", containers=[{"resources": {"requests": requests}}] * containers)
    nodes, usual = [node("a"), node("b")], pod(requests={"cpu": "1", "memory": "1Gi"})
    decision(odd, nodes)
    result = decision(usual, nodes, [(odd, "a")] * copies)
    assert result.node.name == "b" or result.totals[0] == result.totals[1]
    assert result.feasible[0] == all(
        copies * odd.requests.get(name, 0) + wanted <= nodes[0].allocatable[name]
        for name, wanted in usual.requests.items()
    )


@seeded
@given(resources, int64, int64, st.booleans())
def test_no_node_keeps_a_program_from_the_others(allocatable, cores, memory, over_ssh):
    ssh = {"ssh": {"via": "b", "host": "h", "keySecret": "k", "hostKey": "k"}} if over_ssh else {}
    raw = {"metadata": {"name": "a"}, "spec": ssh, "status": {"cores": cores, "memory": memory}}
    own = None if over_ssh else parse_node(raw | {"status": {"allocatable": allocatable}})
    odd = combine(own, P4Node.model_validate(raw), True)
    assert decision(program(), [odd, node("b", ports=2)]).node.name == "b"


@seeded
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "timestamp": st.just(NOW) | anything,
            "usage": resources | anything,
            "containers": anything,
        },
    )
)
@example({"timestamp": None, "usage": {"cpu": "1"}})
def test_metrics_are_read_or_refused_one_by_one(odd):
    good = {"metadata": {"name": "good"}, "timestamp": NOW, "usage": {"cpu": "1", "memory": "1"}}
    samples, faults = samples_in([{"metadata": {"name": "odd"}, **odd}, good])
    assert sorted(key.name for key in (*samples, *faults)) == ["good", "odd"]
    window = Window(60)
    window.update(samples, 0, datetime(2026, 1, 1, tzinfo=UTC))
    assert window.averages()["", "good"] == {"cpu": 1000, "memory": 1}


@seeded
@given(quantities | int64 | st.text(max_size=32), st.sampled_from(["memory", "hugepages"]))
@example("Mi", "hugepages")
def test_a_stored_program_is_placed_or_told_which_quantity_to_mend(quantity, field):
    workload = program(resources={field: quantity})
    if workload.problem:
        assert f"resources.{field}" in workload.problem
    else:
        assert all(0 < each <= MAX_AMOUNT for each in workload.requests.values())


def test_a_heartbeat_counts_though_its_reading_does_not():
    lease = lease_for("a", "a", None)
    lease["metadata"]["annotations"] = {"p4fleet.io/usage": '{"cpu": 1e999}'}
    assert (Heartbeat.from_lease(lease).node, Heartbeat.from_lease(lease).reading) == ("a", None)


def test_what_cannot_be_read_at_all_fills_its_node():
    metadata = {"name": "x", "namespace": "y", "uid": "z"}
    for raw in (
        {"spec": {"containers": 5, "nodeName": "a"}},
        {"spec": {}, "status": {"node": "a", "grant": 5}},
    ):
        placed = assumed_placement(raw | {"metadata": metadata})
        assert decision(
            pod(), [node("a"), node("b")], [(placed.workload, placed.node)]
        ).feasible.tolist() == [False, True]
