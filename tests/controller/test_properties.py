"""What must hold for any sequence of arrivals and departures, through the real loop and ledger."""

import asyncio
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from p4fleet_controller.ledger import Ledger
from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.engine import decide
from p4fleet_controller.placement.workload import Placement
from p4fleet_controller.scheduler import Scheduler
from tests.controller.builders import node, pod, program

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
nodes = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 4)), min_size=1, max_size=6).map(
    lambda sizes: [node(f"n{n}", ports, cores) for n, (ports, cores) in enumerate(sizes)]
)
requests = st.fixed_dictionaries(
    {"cpu": st.sampled_from(["0", "1500m", "4"]), "memory": st.sampled_from(["0", "3Gi"])}
)
ports = st.one_of(
    st.integers(1, 3).map(lambda count: {"portCount": count}),
    st.lists(st.sampled_from(["p0", "p1", "p2"]), min_size=1, unique=True).map(
        lambda names: {"ports": names}
    ),
)
steps = st.lists(
    st.one_of(
        requests.map(
            lambda wanted: lambda name: pod(name, {"p4fleet.io/siblings": ""}, requests=wanted, owner="set")
        ),
        st.tuples(ports, st.sampled_from([1, 2, "400m"])).map(
            lambda t: lambda name: program(name, resources={"cores": t[1]}, **t[0])
        ),
        st.none(),  # The oldest leaves.
    ),
    max_size=30,
)


async def play(listed, script):
    """Returns what is placed after each step."""
    ledger, placed, history = Ledger(), [], []
    for each in listed:
        ledger.set_node(each.name, each)
    scheduler = Scheduler(ledger)
    loop = asyncio.create_task(scheduler.run())
    for number, make in enumerate(script):
        if make is None and placed:
            ledger.remove(placed.pop(0).workload.uid)
        elif make and isinstance(
            outcome := await scheduler.place(make(f"w-{number}"), lambda: None), Placement
        ):
            placed.append(outcome)
        history.append(list(placed))
    loop.cancel()
    return history


@seeded
@given(nodes, steps)
def test_no_node_is_ever_over_its_capacity_and_no_port_is_given_twice(listed, script):
    for placed in asyncio.run(play(listed, script)):
        for each in listed:
            here = [placement for placement in placed if placement.node == each.name]
            assert sum((Counter(placement.workload.requests) for placement in here), Counter()) <= Counter(
                each.allocatable
            )
            given_out = [port for placement in here for port in placement.ports]
            assert len(given_out) == len(set(given_out)) and set(given_out) <= set(
                each.offer.ports if each.offer else ()
            )


@seeded
@given(nodes.flatmap(lambda listed: st.tuples(st.just(listed), st.permutations(listed))), steps)
def test_the_order_in_which_nodes_are_listed_changes_nothing(orders, script):
    one, other = (
        [[(p.node, p.ports) for p in placed] for placed in asyncio.run(play(order, script))]
        for order in orders
    )
    assert one == other


@seeded
@given(
    st.integers(0, 300),
    st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 300), st.integers(0, 3), st.booleans()), max_size=25
    ),
)
def test_ordinal_scores_follow_their_definition_as_siblings_come_and_go(own, arrivals):
    newcomer = pod(f"a-{own}", {"p4fleet.io/siblings": ""}, owner="set")
    cluster, ordinals = Cluster([node(f"n{row}") for row in range(4)]), [[], [], [], []]
    decide(newcomer, cluster)  # From here on, the siblings are kept current and not counted afresh.
    leaving = []
    for family, number, row, stays in [("a", own, 0, True), *arrivals]:
        cluster.add(placed := Placement(pod(f"{family}-{number}", owner="set"), f"n{row}"))
        if not stays:
            leaving.append(placed)
        elif placed.workload.name != newcomer.name:
            ordinals[row].append(number)
    for placed in leaving:
        cluster.remove(placed)

    gaps = [min((own - n for n in here if n < own), default=min(here, default=None)) for here in ordinals]
    divisor = max(gap or 0 for gap in gaps) // 100 + 1
    scores = decide(newcomer, cluster).scores
    assert scores["ordinal-gap"].tolist() == [100 if gap is None else gap // divisor for gap in gaps]
    assert scores["ordinal-neighbour"].tolist() == [
        0 if {own - 1, own + 1} & set(here) else 100 for here in ordinals
    ]


@seeded
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.booleans(), st.sampled_from("xyz"))))
def test_a_view_whose_nodes_were_replaced_decides_as_a_new_one(changes):
    def verdict(cluster):
        result = decide(newcomer, cluster)
        zones = cluster.domain_sums("zone", cluster.everywhere)
        return result.summary(), result.totals.tolist(), zones.tolist()

    newcomer = program(nodeSelector={"zone": "x"})
    kept = Cluster([node(f"n{row}", 2, labels={"zone": "x"}) for row in range(3)])
    verdict(kept)
    for row, port_count, flag, zone in changes:
        cached = [newcomer.switch.cache_hint] * flag
        kept.replace_node(node(f"n{row}", port_count, cached=cached, labels={"zone": zone}))
        assert verdict(kept) == verdict(Cluster(kept.nodes))


def test_higher_priority_goes_first_and_at_equal_priority_a_program():
    async def arrivals():
        ledger = Ledger()
        ledger.set_node("a", node("a", 2))
        scheduler = Scheduler(ledger)
        workloads = [pod("low"), program("switch"), pod("high", priority=5)]
        asked = asyncio.gather(*(scheduler.place(each, lambda: None) for each in workloads))
        loop = asyncio.create_task(scheduler.run())
        placements = await asked
        loop.cancel()
        return [each.workload.name for each in sorted(placements, key=lambda each: each.since)]

    assert asyncio.run(arrivals()) == ["high", "switch", "low"]
