"""p4fleet's own filters. Kubernetes's are compared with the real kube-scheduler's, in e2e."""

import pytest

from p4fleet_api.resources.node import P4Node
from p4fleet_controller.parsing.nodes import combine
from tests.controller.builders import decision, node, pod, program

NODES = [node("node-1"), node("kubecon-1"), node("kubecon-2")]


@pytest.mark.parametrize(
    ("regex", "feasible"),
    [("kubecon-.*", 2), ("cncf-.*", 0), ("con", 2), ("^con", 0), ("", 3), (" node-1\n", 1), ("(a*)*b$", 0)],
)
def test_the_regex_is_an_unanchored_search(regex, feasible):
    assert decision(pod(annotations={"p4fleet.io/node-regex": regex}), NODES).feasible.sum() == feasible


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("node-regex", "(?=a)", "is no RE2 expression"),
        ("node-regex", "a" * 5000, "longer than 4096"),
        ("siblings", "app", "key=value"),
        ("load-mode", "real", "none of usage, mixed"),
        ("load-resource", "disk", "none of cpu, memory, both"),
        ("weights", "load=-1", "no number from 0 to 1000"),
        ("weights", "load=nan", "no number from 0 to 1000"),
        ("weights", "speed=1", "unknown scorer speed"),
        ("with-program", "other/name", "is no name"),
    ],
)
def test_a_bad_annotation_is_named_with_its_fault(key, value, said):
    problem = pod(annotations={f"p4fleet.io/{key}": value}).problem
    assert f"p4fleet.io/{key}" in problem and said in problem


def test_each_node_is_counted_for_its_first_reason():
    nodes = [
        node("a"),
        node("b", 2, alive=False),
        node("c", 2),
        node("d", 2),
        node("e", 3),
        node("f", 2, cores=0),
    ]
    placed = [(program(name), name, ("p0", "p1")) for name in "cde"]
    assert decision(program(), nodes, placed).summary() == (
        "0/6 nodes are available: 1 has no p4fleet agent, 1 has no live agent, 2 have no free port, "
        "1 has fewer than 2 free ports, 1 has too few free cores."
    )


def test_a_named_port_must_be_there_and_free():
    placed = [(program("old", portCount=1), "b", ("p2",))]
    result = decision(program(ports=["p2"]), [node("a", 2), node("b", 4), node("c", 4)], placed)
    assert result.summary() == "1/3 nodes are available: 1 has no port p2, 1 has port p2 in use."


def test_with_program_looks_only_in_its_own_namespace():
    nodes, placed = [node("a", 2), node("b", 2)], [(program("fw"), "b", ("p0", "p1"))]
    annotations = {"p4fleet.io/with-program": "fw"}
    assert decision(pod(annotations=annotations), nodes, placed).node.name == "b"
    assert decision(pod(annotations=annotations, namespace="other"), nodes, placed).node is None


def test_an_ssh_host_takes_programs_and_no_pods():
    nodes = [node("board", 2, runs_pods=False)]
    assert decision(program(), nodes).node.name == "board"
    assert decision(pod(), nodes).summary() == "0/1 nodes are available: 1 is for programs only."


DIGEST = f"sha256:{'a' * 64}"


@pytest.mark.parametrize(
    ("toolchain", "command", "said"),
    [
        (None, "p4c-bm2-ss", "1/2 nodes are available: 1 has no compiler p4c-bm2-ss."),
        ("docker.io/p4lang/p4c:latest", "p4c-bm2-ss", "1/2 nodes are available: 1 has no toolchain"),
        (f"p4lang/p4c@{DIGEST}", "p4c-bm2-ss", "1/2 nodes are available"),
        (
            "p4lang/p4c:old",
            "p4c-bm2-ss",
            "0/2 nodes are available: 2 have no toolchain docker.io/p4lang/p4c:old.",
        ),
        ("p4lang/p4c", "p4fleet-swxc", "1 has no compiler p4fleet-swxc in docker.io/p4lang/p4c:latest"),
        ("node", "p4fleet-swxc", "2/2 nodes"),
        ("node", "p4c-bm2-ss", "0/2 nodes"),
    ],
)
def test_a_program_goes_only_where_its_toolchain_is(toolchain, command, said):
    own, bmv2 = {"p4fleet-swxc": "1"}, {"p4c-bm2-ss": "1"}
    listed = [
        {"name": "p4lang/p4c", "image": f"docker.io/p4lang/p4c@{DIGEST}", "compilers": bmv2},
        {"name": "node", "compilers": own},
    ]
    reports = {"a": {"compilers": own}, "b": {"compilers": own | bmv2, "toolchains": listed}}
    nodes = [
        combine(
            node(name),
            P4Node(metadata={"name": name}, status={"cores": 2, "ports": ["p0", "p1"], **report}),
            True,
        )
        for name, report in reports.items()
    ]
    assert said in decision(program(toolchain=toolchain, compilerCommand=command), nodes).summary()
